import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# Test processes run side by side, and torch's threads would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A job started in the background ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ABM_SANDWICH_DATA")
    if not folder:
        pytest.skip("needs real data: set ABM_SANDWICH_DATA to its folder")
    return Path(folder)


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ABM_SANDWICH_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def large_jobs(monkeypatch):
    """Send every job to fresh worker processes, however small it is."""
    monkeypatch.setattr("abm_sandwich.workers._start_method", lambda *_: "spawn")
