"""Share tasks among the cores, and give their results in order."""

from __future__ import annotations

import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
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
# The seconds that it takes to start processes, and to send a task to those that still run.
STARTING_SECONDS, SENDING_SECONDS = 0.8, 0.1
IDLE_SECONDS = 30.0
# Caches are cold at first, so a job's size is judged only after this much work.
_TRIAL_SECONDS = 0.15
_POLL_SECONDS = 0.02


@dataclass
class _Recent:
    """What the latest jobs did. A command has several, which may repay processes only together."""

    ended_at: float = -IDLE_SECONDS
    has_workers: bool = False
    seconds_on_threads: float = 0.0

    def forget_if_idle(self) -> None:
        if time.monotonic() - self.ended_at > IDLE_SECONDS:
            self.has_workers, self.seconds_on_threads = False, 0.0


_recent = _Recent()


class WorkerDied(ConnectionError):
    """A worker process died, perhaps of the task that it ran."""


def in_parallel(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = None,
    is_compiled: bool = False,
) -> Results[Result]:
    """Yield `task(item)` for each of `items`, in order, using up to `n_jobs` cores.

    The job begins on threads, and moves to worker processes if it proves large. So the task must
    return all that it makes, and change no object outside itself. It may be a closure. Within it,
    further calls use one core. Only a few tasks run ahead of the reader, so memory stays flat
    however slow that is.

    A task that `is_compiled` hardly needs the interpreter's lock, and stays on a thread a core.
    """
    cores = core_count(n_jobs)
    if min(cores, len(items)) <= 1:
        yield from map(task, items)
        return
    threads = cores if is_compiled else THREADS
    executor = ThreadPoolExecutor(threads, initializer=use_one_core)
    ahead: deque[Future[Result]] = deque()
    submitted, began = 0, time.process_time()
    _recent.forget_if_idle()
    try:
        # The matrices are small, and BLAS's own threads would only fight with these.
        with threadpool_limits(1, "blas"):
            while ahead or submitted < len(items):
                while submitted < len(items) and len(ahead) < 2 * threads:
                    ahead.append(executor.submit(task, items[submitted]))
                    submitted += 1
                begun = submitted - sum(not (f.running() or f.done()) for f in ahead)
                spent = time.process_time() - began
                if not is_compiled and _is_large(spent, begun, len(items) - begun, cores):
                    while ahead and ahead[-1].cancel():
                        ahead.pop()
                        submitted -= 1
                    yield from _in_workers(task, items[submitted:], cores, ahead)
                    return
                if wait([ahead[0]], _POLL_SECONDS).done:
                    yield ahead.popleft().result()
        _recent.seconds_on_threads += (time.process_time() - began) * (not is_compiled)
    finally:
        executor.shutdown(cancel_futures=True)
        _recent.ended_at = time.monotonic()


def in_batches(
    task: Callable[[slice], Result], size: int, most: int, n_jobs: int | None = None
) -> Results[Result]:
    """Run `task` on equal slices of `size` items, at most `most` long, as `in_parallel` does.

    The slices do not depend on the cores, so neither does a result's rounding.
    """
    count = max(-(-size // most), 1)
    length = max(-(-size // count), 1)
    starts = range(0, size, length)
    return in_parallel(task, [slice(start, start + length) for start in starts], n_jobs)


def ahead_of_reader(task: Task[Result], numbers: range, threads: int) -> Results[Result]:
    """Yield `task(number)` in order, with the next ones prepared on `threads` threads, if any."""
    if not threads:
        yield from map(task, numbers)
        return
    executor = ThreadPoolExecutor(threads, initializer=use_one_core)
    try:
        ahead = deque(executor.submit(task, number) for number in numbers[:threads])
        for following in range(threads, threads + len(numbers)):
            wait([ahead[0]])
            ahead.extend(executor.submit(task, n) for n in numbers[following : following + 1])
            yield ahead.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


def _is_large(seconds: float, begun: int, left: int, cores: int) -> bool:
    """Say whether the tasks `left` repay processes, given the work so far on those `begun`."""
    work, saving = seconds * left / max(begun, 1), 1 / THREAD_GAIN - 1 / cores
    if seconds < _TRIAL_SECONDS or work * saving < SENDING_SECONDS:
        return False
    return _recent.has_workers or (work + _recent.seconds_on_threads) * saving > STARTING_SECONDS


def _in_workers(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    processes: int,
    earlier: Sequence[Future[Result]],
) -> Results[Result]:
    """Start `items` in worker processes, and yield the `earlier` results and then theirs."""
    from abm_sandwich.worker_pool import packed, pool, prepare_for, run_parcel

    workers = pool(processes, IDLE_SECONDS)
    ahead: deque[Future[bytes]] = deque()

    def submit(parcel: Path, some: Sequence[Item]) -> None:
        ahead.extend(workers.submit(run_parcel, parcel, item) for item in some)

    try:
        prepare_for(task, workers, min(processes, len(items)))
        # Running tasks fill the caches of what they share, which cannot be pickled meanwhile.
        wait(earlier)
        with packed(task) as parcel:
            try:
                submit(parcel.path, items[: 2 * processes])
                yield from (future.result() for future in earlier)
                for following in range(len(ahead), len(ahead) + len(items)):
                    submit(parcel.path, items[following : following + 1])
                    yield parcel.opened(ahead.popleft().result())
            finally:
                # No task may outlive its job, since it may write files.
                wait([future for future in ahead if not future.cancel()])
        _recent.has_workers = True
    except BrokenExecutor as error:
        pool.cache_clear()
        raise WorkerDied(
            "A worker process died, perhaps for lack of memory. Use fewer cores, with --jobs."
        ) from error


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
