"""Clusters, an independent client, a runner and a fault proxy, shared by tests, benchmark and demo."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
