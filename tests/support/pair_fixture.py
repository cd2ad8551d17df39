"""The pytest plugin that gives a test a new Pair."""

import pytest

from support.pairs import Pair


@pytest.fixture
def pair(ferry, source, target):
    return Pair.create(ferry, source, target)
