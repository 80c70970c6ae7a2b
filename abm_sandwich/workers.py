"""Share tasks among the cores, and give their results in order."""

from __future__ import annotations

import multiprocessing
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pickle import PicklingError
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from abm_sandwich.cores import core_count, use_one_core
from abm_sandwich.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[int], Result]
Results = Generator[Result, None, None]

# Python runs on one thread at a time. Two give about this speed-up, and more often lose.
THREADS, THREAD_GAIN = 2, 1.3
# The seconds that a job loses by starting workers. Spawned ones must import the package.
STARTING_SECONDS = {"fork": 0.15, "spawn": 1.0}
# About the time of a batch that is small enough for the processor's cache.
BATCH_SECONDS = 0.025


class WorkerDied(ConnectionError):
    """A worker process died, perhaps of the task that it ran."""


def in_parallel(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    *,
    seconds: float = BATCH_SECONDS,
    is_compiled: bool = False,
    shared: Sequence[object] = (),
) -> Results[Result]:
    """Yield `task(item)` for each of `items`, in order, using up to `n_jobs` cores.

    A small job runs on threads, and a large one in worker processes. So the task must return all
    that it makes, and change no object outside itself. It may be a closure. Within it, further
    calls use one core. Only a few tasks run ahead of the reader, so memory stays flat.

    Args:
        seconds: About how long one task takes, which tells a small job from a large one.
        is_compiled: The task hardly needs the interpreter's lock, and gets a thread a core.
        shared: Objects that results may hold, and that come back as themselves, not as copies.
    """
    cores = min(core_count(n_jobs), len(items))
    if cores <= 1:
        yield from map(task, items)
        return
    method = None if is_compiled else _start_method(seconds * len(items), cores)
    # The matrices are small, and BLAS's own threads would only fight with these.
    with threadpool_limits(1, "blas"):
        if method is None:
            yield from on_threads(task, items, cores if is_compiled else THREADS)
            return
        from abm_sandwich.worker_pool import Job, run_item

        job = Job(task, items, shared)
        try:
            with (
                job.workers(method, cores) as workers,
                closing(_in_order(workers, run_item, range(len(items)), 3 * cores)) as results,
            ):
                yield from map(job.opened, results)
        except BrokenExecutor as error:
            raise WorkerDied(
                "A worker process died, perhaps for lack of memory. Use fewer cores, with --jobs."
            ) from error


def in_batches(
    task: Callable[[slice], Result], size: int, most: int, n_jobs: int | None = None, **options: Any
) -> Results[Result]:
    """Run `task` on equal slices of `size` items, at most `most` long, as `in_parallel` does.

    The slices do not depend on the cores, so neither does a result's rounding.
    """
    count = max(-(-size // most), 1)
    length = max(-(-size // count), 1)
    batches = [slice(start, start + length) for start in range(0, size, length)]
    return in_parallel(task, batches, n_jobs, **options)


def on_threads(
    task: Callable[[Item], Result], items: Sequence[Item], threads: int, ahead: int | None = None
) -> Results[Result]:
    """Yield `task(item)` in order, while `threads` prepare up to `ahead` of the next results."""
    with ThreadPoolExecutor(threads, initializer=use_one_core) as executor:
        yield from _in_order(executor, task, items, ahead or 2 * threads - 1)


def _in_order(
    executor: Executor, task: Callable[[Item], Result], items: Sequence[Item], ahead: int
) -> Results[Result]:
    futures = (executor.submit(task, item) for item in items)
    begun = deque(islice(futures, ahead))
    try:
        while begun:
            begun[0].result()
            begun.extend(islice(futures, 1))
            yield begun.popleft().result()
    finally:
        for future in begun:
            future.cancel()


def can_fork() -> bool:
    """Say whether workers may be forked, which takes milliseconds and shares the task's memory.

    macOS's libraries and torch do not survive a fork, and a lock that another thread holds would
    stay locked in the worker.
    """
    return sys.platform == "linux" and threading.active_count() == 1 and "torch" not in sys.modules


def _start_method(seconds: float, cores: int) -> str | None:
    """Choose how to start workers for so much work: "fork", "spawn", or None for no workers."""
    if multiprocessing.current_process().daemon:  # which may have no children
        return None
    method = "fork" if can_fork() else "spawn"
    return method if seconds * (1 / THREAD_GAIN - 1 / cores) > STARTING_SECONDS[method] else None


def in_processes(task: Task[Result], numbers: range, processes: int) -> Results[Result]:
    """Run `task` for each of `numbers` in worker processes, or in this one if given 1."""
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    try:
        yield from through_joblib(task, numbers, n_jobs=processes)
    except TerminatedWorkerError as error:
        raise WorkerDied("A worker process died.") from error
    except (BrokenExecutor, PicklingError) as error:
        raise InputError(
            "The model's function cannot be sent to other processes. Name it as "
            "'file.py:function', or use one job: n_jobs=1 in the Model."
        ) from error


def through_joblib(task: Task[Result], numbers: range, **options: Any) -> Results[Result]:
    """Run `task` for each of `numbers` with `joblib.Parallel(**options)`, and yield in order."""
    from joblib import Parallel, delayed

    calls = (delayed(task)(number) for number in numbers)
    results = Parallel(return_as="generator", **options)(calls)
    try:
        for result in results:  # noqa: UP028 - `yield from` would close it before the filter is set
            yield result
    finally:
        # joblib warns of unused results, which every early stop leaves.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            results.close()


def surviving(
    run: Callable[[range], Results[Result]], crashed: Task[Result], numbers: range
) -> Results[Result]:
    """Yield the results of `run`, and `crashed(number)` for a task that kills its worker."""
    singly = False
    while numbers:
        try:
            with closing(run(numbers[:1] if singly else numbers)) as results:
                for result in results:
                    numbers = numbers[1:]
                    yield result
        except WorkerDied:
            # A broken pool does not say which task broke it, so go on singly until one does.
            if singly:
                yield crashed(numbers[0])
                numbers = numbers[1:]
            singly = not singly
