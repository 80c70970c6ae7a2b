"""Where numbered tasks run: on threads, in processes, or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

Result = TypeVar("Result")
Task = Callable[[int], Result]
Results = Generator[Result, None, None]


def on_threads(task: Task[Result], numbers: range, threads: int) -> Results[Result]:
    """The results in order, with few tasks ahead of the reader, so that memory stays flat."""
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


def in_processes(
    task: Task[Result], numbers: range, processes: int, crashed: Task[Result]
) -> Results[Result]:
    """The results in order. `crashed` gives the result of a task that kills its process."""
    while numbers:
        try:
            with closing(through_joblib(task, numbers, n_jobs=processes)) as results:
                for result in results:
                    numbers = numbers[1:]
                    yield result
        except BrokenExecutor:
            for result in _until_crash(task, numbers, crashed):
                numbers = numbers[1:]
                yield result


def _until_crash(task: Task[Result], numbers: range, crashed: Task[Result]) -> Iterator[Result]:
    """A broken pool does not say which task broke it, so go on singly to find out."""
    for number in numbers:
        try:
            # With one job, joblib would run the task in this process.
            [result] = through_joblib(task, range(number, number + 1), n_jobs=2)
        except BrokenExecutor:
            yield crashed(number)
            return
        yield result


def through_joblib(task: Task[Result], numbers: range, **options: Any) -> Results[Result]:
    from joblib import Parallel, delayed

    return Parallel(return_as="generator", **options)(delayed(task)(number) for number in numbers)
