"""One source and one target cluster for the whole run, shared by all pytest-xdist workers."""

import fcntl
import signal
from contextlib import ExitStack

import pytest

from support.clusters import running_pair, shared_pair
from support.endpoints import Reach
from support.ferry import Ferry
from support.pairs import Pair
from support.proxy import Proxy


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    # Fixtures are then torn down on SIGTERM too, which ends the hbferry processes that they started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Workers start after this, and find the pair in their environment.
    if not session.config.option.collectonly:
        stack = ExitStack()
        session.config.add_cleanup(stack.close)
        stack.enter_context(shared_pair())


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """Lets a test marked `exclusive` run alone. The turnstile keeps the others from starving it."""
    folder = running_pair()[0].rig("folder")
    with open(f"{folder}/lock", "w") as lock:
        with open(f"{folder}/turnstile", "w") as turnstile:
            fcntl.flock(turnstile, fcntl.LOCK_EX)
            fcntl.flock(lock, fcntl.LOCK_EX if item.get_closest_marker("exclusive") else fcntl.LOCK_SH)
        return (yield)


@pytest.fixture(scope="session")
def source():
    return running_pair()[0]


@pytest.fixture(scope="session")
def target():
    return running_pair()[1]


@pytest.fixture
def ferry(tmp_path, target):
    with Ferry(tmp_path, target.info_port) as runner:
        yield runner


@pytest.fixture
def pair(ferry, source, target):
    return Pair.create(ferry, source, target)


@pytest.fixture
def reach(ferry):
    with Reach(ferry) as opener:
        yield opener


@pytest.fixture
def source_proxy(source):
    with Proxy(source.port) as proxy:
        yield proxy


@pytest.fixture
def target_proxy(target):
    with Proxy(target.port) as proxy:
        yield proxy
