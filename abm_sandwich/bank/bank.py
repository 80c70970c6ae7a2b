"""A bank of simulated runs, for reading."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.bank.blocks import Block, error_text, failed, to_records
from abm_sandwich.bank.manifest import Manifest, Shard, checksum
from abm_sandwich.bank.shards import MANIFEST, Folder, Memory, Store
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike, replacing
from abm_sandwich.model.model import Model

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Failure:
    """A run of a function that gave no curves. `run` counts every run tried, from 0."""

    run: int
    parameters: dict[str, float]
    error: str


@dataclass(frozen=True, eq=False, repr=False)
class Bank:
    """Simulated curves with the parameters that made them, on which a calibrator is trained.

    `simulate_bank` fills one, and `Bank.open` opens a stored one. Failed runs are in `failures`
    alone: `len`, `read` and the exports leave them out.
    """

    _manifest: Manifest
    _store: Store = field(repr=False)
    _was_opened: bool = False

    @classmethod
    def open(cls, folder: PathLike) -> Bank:
        """Open the bank in a folder. This runs no code of its model.

        Raises:
            InputError: If the folder holds no bank, or one that is unfinished or damaged.
        """
        store = Folder(folder)
        manifest = store.read_manifest()
        if manifest is None:
            raise InputError(
                f"{folder} is not a bank: it is not a folder with a {MANIFEST}. "
                "Make one with `abm-sandwich simulate` or `import`."
            )
        if (stored := manifest.stored_runs) < manifest.runs:
            stop_here = f", or give that command -n {stored} to stop there" if stored else ""
            raise InputError(
                f"The bank in {folder} is unfinished, with {stored:,} of {manifest.runs:,} runs. "
                f"Repeat the command that began it{stop_here}."
            )
        return cls(manifest, store, _was_opened=True)

    @property
    def model(self) -> Model:
        """The model that was simulated."""
        return self._manifest.model

    @property
    def trusted_model(self) -> Model:
        """The model, without its function if only a stored manifest names that."""
        return self.model.without_code() if self._was_opened else self.model

    @property
    def seed(self) -> int:
        """The seed from which every run follows."""
        return self._manifest.seed

    @property
    def engine(self) -> str:
        """What made the runs: "counts", "epiworld", "python" for a function, or "imported"."""
        return self._manifest.engine

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model and of every run, the same in memory as on disk."""
        return checksum(
            [self.model.fingerprint, *(shard.sha256 for shard in self._manifest.shards)]
        )

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def __repr__(self) -> str:
        lost = self._manifest.runs - len(self)
        runs = f"{len(self):,} runs" + (f" and {lost:,} failed" if lost else "")
        return f"Bank({self.model.name!r}: {runs}, seed {self.seed}, in {self._store})"

    def read(self, start: int = 0, stop: int | None = None) -> Block:
        """Copy the runs `[start:stop]` into memory.

        Returns:
            A block with the `curves` (runs, series, points), and the `values` (runs,) of each
            parameter by its name.
        """
        start = whole_number("start", start, -sys.maxsize, sys.maxsize)
        stop = None if stop is None else whole_number("stop", stop, -sys.maxsize, sys.maxsize)
        start, stop, _ = slice(start, stop).indices(len(self))
        size, model, names = max(stop - start, 0), self.model, self._manifest.value_names
        curves = np.empty((size, *self._manifest.record_type["curves"].shape), model.curve_type)
        values = np.empty((len(names), size))
        while start < stop:
            number = int(np.searchsorted(self._bounds, start, side="right")) - 1
            records = self._store.read(self._manifest, number)
            first, end = self._bounds[number], min(stop, self._bounds[number + 1])
            rows: Any = slice(start - first, end - first)
            if self._manifest.shards[number].failed:
                rows = np.flatnonzero(~failed(records))[rows]
            target = slice(size - (stop - start), size - (stop - end))
            curves[target] = records["curves"][rows]
            values[:, target] = records["values"][rows].T
            start = end
        return Block(curves, dict(zip(names, values, strict=True)))

    def holding(self, runs: Block) -> Bank:
        """Make a bank in memory that is like this one, but holds other `runs` of its model."""
        records, store = to_records(self.model, runs, self._manifest.value_names), Memory()
        store.write(0, records)
        manifest = replace(self._manifest, runs=len(runs), shards=(Shard.of(records),))
        return replace(self, _manifest=manifest, _store=store)

    def verify(self) -> None:
        """Check every shard now, and not only when it is first read."""
        for number in range(len(self._manifest.shards)):
            self._store.read(self._manifest, number)

    @cached_property
    def failures(self) -> tuple[Failure, ...]:
        """The runs of a function that gave no curves, each with its parameters and error."""
        failures, first = [], 0
        for number, shard in enumerate(self._manifest.shards):
            if shard.failed:
                records = self._store.read(self._manifest, number)
                for row in np.flatnonzero(failed(records)).tolist():
                    values = records["values"][row].tolist()
                    parameters = dict(zip(self._manifest.value_names, values, strict=True))
                    failures.append(Failure(first + row, parameters, error_text(records[row])))
            first += shard.runs
        return tuple(failures)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each run's values, and then its curves as `incidence_1`, `incidence_2`, …

        The sums of any earlier weeks come before those, and end with `incidence_1_weeks_before`.
        """
        import pandas as pd

        return pd.DataFrame(self._columns(0, len(self)))

    def to_parquet(self, path: PathLike) -> None:
        """Write the table of `to_frame`, a shard at a time."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        schema = pa.table(self._columns(0, 0)).schema
        with replacing(path) as scratch, pq.ParquetWriter(scratch, schema) as writer:
            for start, stop in zip(self._bounds[:-1], self._bounds[1:], strict=True):
                writer.write_table(pa.table(self._columns(start, stop)))

    @cached_property
    def _bounds(self) -> NDArray[np.int64]:
        """Where each shard's good runs start, and where the last ones end."""
        return np.cumsum([0, *(shard.runs - shard.failed for shard in self._manifest.shards)])

    def _columns(self, start: int, stop: int) -> dict[str, NDArray[Any]]:
        block = self.read(start, stop)
        labels = [f"{weeks}_weeks_before" for weeks in range(self.model.earlier_points, 0, -1)]
        labels += map(str, range(1, self.model.points + 1))
        points = {
            f"{name}_{label}": block.curves[:, series, point]
            for series, name in enumerate(self.model.observe)
            for point, label in enumerate(labels)
        }
        if shared := sorted(points.keys() & block.values.keys()):
            raise InputError(
                f"The parameter {shared[0]} has the name of a curve's column. Use Bank.read."
            )
        return block.values | points
