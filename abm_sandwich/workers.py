"""Run numbered tasks on threads or through joblib, and give their results in order."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing
from pickle import PicklingError
from typing import Any, TypeVar

from abm_sandwich.errors import InputError

Result = TypeVar("Result")
Task = Callable[[int], Result]
Results = Generator[Result, None, None]


class WorkerDied(ConnectionError):
    """A worker process died, perhaps of the task that it ran."""


def on_threads(task: Task[Result], numbers: range, threads: int) -> Results[Result]:
    """Run `task` for each of `numbers` on threads, and yield the results in order.

    Only a few tasks run ahead of the reader, so memory stays flat however slow that is.
    """
    executor = ThreadPoolExecutor(threads)
    try:
        ahead = [executor.submit(task, number) for number in numbers[: 2 * threads]]
        for number in numbers[2 * threads :]:
            ahead.append(executor.submit(task, number))
            yield ahead.pop(0).result()
        while ahead:
            yield ahead.pop(0).result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def in_batches(
    task: Callable[[slice], Result], size: int, most: int, threads: int
) -> Results[Result]:
    """Run `task` on equal slices of `size` items, `most` at a time, and yield in order."""
    count = -(-size // most)
    if min(threads, count) <= 1:
        yield from (task(slice(start, start + most)) for start in range(0, size, most))
        return
    from threadpoolctl import threadpool_limits

    length = -(-size // (count + -count % threads))
    # The matrices are small, and BLAS's own threads would only fight with these.
    with threadpool_limits(1, "blas"):
        starts = range(0, size, length)
        yield from on_threads(lambda start: task(slice(start, start + length)), starts, threads)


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
