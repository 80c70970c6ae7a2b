"""How many cores a piece of work may use."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from threadpoolctl import ThreadpoolController

from abm_sandwich.errors import whole_number

MAX_JOBS = 4096
# What numpy, scipy, pyarrow and torch read when they are imported.
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_CGROUP = Path("/sys/fs/cgroup")


class _Limit(threading.local):
    cores = MAX_JOBS


_limit = _Limit()


def core_count(n_jobs: float | None = None) -> int:
    """Turn `n_jobs` into cores, within any `limit_cores`. None and -1 mean all of this process."""
    if n_jobs is not None and n_jobs != -1:
        cores = whole_number("n_jobs, unless -1 for all cores,", n_jobs, 1, MAX_JOBS)
    elif hasattr(os, "sched_getaffinity"):
        cores = min(len(os.sched_getaffinity(0)), _container_cores())
    else:
        cores = os.cpu_count() or 1
    return min(cores, _limit.cores)


@cache
def _container_cores() -> int:
    """Read the quota of a Linux container, whose processes see all the cores of its host."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        # Without a quota the first number is "max", or -1 in the older layout.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((_CGROUP / n).read_text() for n in names).split())
            if quota > 0:
                return -(-quota // period)
    return MAX_JOBS


@contextmanager
def limit_cores(n_jobs: int | None) -> Iterator[int]:
    """Within this `with` block, let the package use at most `n_jobs` cores.

    That holds for its threads and processes, and for those of numpy and torch. It changes no
    simulation, forecast or score.
    """
    before, _limit.cores = _limit.cores, core_count(n_jobs)
    try:
        pools = ThreadpoolController()
        larger = [
            pool["num_threads"] for pool in pools.info() if pool["num_threads"] > _limit.cores
        ]
        with pools.select(num_threads=larger).limit(limits=_limit.cores):
            yield _limit.cores
    finally:
        _limit.cores = before


def use_one_core() -> None:
    """Keep this thread, which is one of several at work, from sharing out its own tasks."""
    _limit.cores = 1


def reuse_freed_memory() -> None:
    """Keep glibc from handing each batch's arrays back to the system, only to ask for them again.

    It keeps up to twice the largest block that was ever freed, among those under 32 MiB.
    """
    bytes(31 * 2**20)
