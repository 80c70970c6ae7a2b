"""Worker processes that last for one job."""

from __future__ import annotations

import gc
import io
import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from abm_sandwich.cores import THREAD_VARIABLES, reuse_freed_memory, use_one_core

_ONE_THREAD = dict.fromkeys(THREAD_VARIABLES, "1")
# Windows does not tell a process that its parent has died, so there an idle worker ends by itself.
_ORPHAN_SECONDS, _IDLE_SECONDS = 0.2, 30.0

_job: Job  # in a worker, the one that it serves


@dataclass(frozen=True, eq=False)
class Job:
    """A `task` for some `items`. Results name the `shared` objects instead of holding copies."""

    task: Callable[[Any], Any]
    items: Sequence[Any]
    shared: Sequence[object]

    def workers(self, method: str, count: int) -> AbstractContextManager[Executor]:
        """Start processes that know this job. Leaving the context waits for their running tasks."""
        return self._forked(count) if method == "fork" else self._spawned(count)

    def opened(self, result: bytes) -> Any:
        """Rebuild a result that `run_item` gave."""
        return _Resolving(result, self.shared).load()

    @cached_property
    def numbers(self) -> dict[int, int]:
        """The place of each shared object, by its `id` in this worker."""
        return {id(value): number for number, value in enumerate(self.shared)}

    @contextmanager
    def _forked(self, count: int) -> Iterator[Executor]:
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(count, context, _begin, (self,)) as workers:
            # Python warns of any thread, but those of BLAS and Arrow are made to survive a fork.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                workers.submit(int)  # which forks them all
            yield workers

    @contextmanager
    def _spawned(self, count: int) -> Iterator[Executor]:
        """Send the job in a file, since a pipe would make the workers start one after another."""
        import cloudpickle
        from joblib.externals import loky

        with tempfile.TemporaryDirectory(prefix="abm-sandwich-") as folder:
            path = Path(folder) / "job"
            with path.open("wb") as file:
                cloudpickle.dump(self, file)
            with loky.ProcessPoolExecutor(
                count, timeout=_IDLE_SECONDS, initializer=_begin, initargs=(path,), env=_ONE_THREAD
            ) as workers:
                yield workers


def run_item(number: int) -> bytes:
    """In a worker, run its job's task on the item with this `number`."""
    result = io.BytesIO()
    _Referring(result, _job.numbers).dump(_job.task(_job.items[number]))
    return result.getvalue()


def _begin(job: Job | Path) -> None:
    global _job
    # Ctrl-C reaches the workers too, and it is for their parent to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    use_one_core()
    reuse_freed_memory()
    gc.freeze()  # or a collection would copy every page that a fork shares
    os.environ.update(_ONE_THREAD)
    _job = pickle.loads(job.read_bytes()) if isinstance(job, Path) else job


def _end_with(parent: int) -> None:
    """End this worker if its parent is killed, or it would wait for ever and hold its locks."""
    while os.getppid() == parent:
        time.sleep(_ORPHAN_SECONDS)
    os._exit(1)


class _Referring(pickle.Pickler):
    def __init__(self, file: io.BytesIO, numbers: dict[int, int]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._numbers = numbers

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))


class _Resolving(pickle.Unpickler):
    def __init__(self, result: bytes, shared: Sequence[object]) -> None:
        super().__init__(io.BytesIO(result))
        self._shared = shared

    def persistent_load(self, number: int) -> object:
        return self._shared[number]
