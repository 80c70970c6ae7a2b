"""Worker processes that outlive a job, and the parcels in which a task travels to them."""

from __future__ import annotations

import io
import pickle
import signal
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle
from joblib.externals import loky

from abm_sandwich.cores import THREAD_VARIABLES, use_one_core


@lru_cache(maxsize=1)
def pool(processes: int, idle_seconds: float) -> Executor:
    """Return workers with one thread each. An idle one ends, and is started again when needed."""
    return loky.ProcessPoolExecutor(
        min(processes, loky.cpu_count()),  # which knows of a container's quota
        timeout=idle_seconds,
        initializer=_begin_work,
        env=dict.fromkeys(THREAD_VARIABLES, "1"),
    )


def prepare_for(task: Callable[[Any], Any], workers: Executor, count: int) -> None:
    """Have `count` workers start and import the task's module, before the task is sent."""
    for _ in range(count):
        workers.submit(_import, getattr(task, "func", task).__module__)


def _import(module: str) -> None:
    import_module(module)


def _begin_work() -> None:
    use_one_core()
    # Ctrl-C reaches the workers too, and it is for their parent to act on it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@dataclass(frozen=True)
class Parcel:
    """A task in a file, which each worker reads once however many items it is given.

    `shared` are the frozen dataclasses in the task. A result names them instead of holding copies,
    so that a calibrator or a panel does not come back with every batch.
    """

    path: Path
    shared: list[object]

    def opened(self, result: bytes) -> Any:
        """Rebuild the result that `run_parcel` gave."""
        return _Resolving(result, self.shared).load()


@contextmanager
def packed(task: Callable[[Any], Any]) -> Iterator[Parcel]:
    """Write a task, which may be a closure, to a private temporary folder."""
    with tempfile.TemporaryDirectory(prefix="abm-sandwich-", ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "task"
        with path.open("wb") as file:
            pickler = _Collecting(file)
            # The list is filled while the task before it is written.
            pickler.dump((task, pickler.frozen))
        yield Parcel(path, pickler.frozen)


def run_parcel(path: Path, item: object) -> bytes:
    """In a worker, run the task in the file `path` on one item."""
    task, numbers, _ = _unpacked(path)
    result = io.BytesIO()
    _Referring(result, numbers).dump(task(item))
    return result.getvalue()


@lru_cache(maxsize=1)
def _unpacked(path: Path) -> tuple[Callable[[Any], Any], dict[int, int], list[object]]:
    """Return the task, its shared objects' numbers by `id`, and those objects, to keep the ids."""
    with path.open("rb") as file:
        task, shared = pickle.load(file)
    return task, {id(value): number for number, value in enumerate(shared)}, shared


class _Collecting(cloudpickle.Pickler):
    def __init__(self, file: io.BufferedWriter) -> None:
        super().__init__(file)
        self.frozen: list[object] = []

    def reducer_override(self, value: object) -> Any:
        if getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
            self.frozen.append(value)
        return super().reducer_override(value)


class _Referring(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, numbers: dict[int, int]) -> None:
        super().__init__(file)
        self._numbers = numbers

    def persistent_id(self, value: object) -> int | None:
        return self._numbers.get(id(value))


class _Resolving(pickle.Unpickler):
    def __init__(self, result: bytes, shared: list[object]) -> None:
        super().__init__(io.BytesIO(result))
        self._shared = shared

    def persistent_load(self, number: int) -> object:
        return self._shared[number]
