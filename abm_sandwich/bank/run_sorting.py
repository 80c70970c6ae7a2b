"""Sort the rows of imported runs, which may come in any order, into shards on the disk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from abm_sandwich.bank.run_files import Chunk
from abm_sandwich.errors import InputError

Places = NDArray[np.intp]

_NAMED_RUNS = 5
_EXACT_FLOATS = 2**53


class Faults:
    """Gathers what is wrong with which runs, so that one message can name it all."""

    def __init__(self) -> None:
        self._named: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, fault: str, runs: Iterable[str]) -> None:
        for run in runs:
            if len(self._named[fault]) > _NAMED_RUNS:
                break
            self._named[fault][run] = None

    def sentences(self) -> list[str]:
        return [
            f"{fault}: run {', run '.join([*runs][:_NAMED_RUNS])}"
            f"{', and more' if len(runs) > _NAMED_RUNS else ''}."
            for fault, runs in self._named.items()
        ]

    def refuse(self) -> None:
        if self._named:
            raise InputError(
                "\n  ".join(["Nothing was imported. Mend or remove these runs.", *self.sentences()])
            )


class RunIndex:
    """Gives each named run its place in the bank.

    Places are shuffled, since training holds out the last runs and a user's table may be sorted by
    a parameter. They depend on the names alone, and not on the order of any rows.
    """

    def __init__(self, parameters: Iterator[Chunk], faults: Faults) -> None:
        names = pa.chunked_array([c.names.take(c.runs) for c in parameters], pa.string())
        if not len(names):
            raise InputError("The table of parameters has no rows.")
        numbers = _as_numbers(names)
        # As numbers, R's 1e+05 is the run 100000.
        self._is_numbered = bool(((numbers % 1 == 0) & (abs(numbers) < _EXACT_FLOATS)).all())
        keys = pd.Index(numbers if self._is_numbered else names.to_pandas()).sort_values()
        faults.add("Several rows of parameters", map(_name, keys[keys.duplicated()]))
        faults.refuse()
        self._keys = keys[np.random.default_rng(0).permutation(len(keys))]

    def __len__(self) -> int:
        return len(self._keys)

    def places(self, names: pa.Array) -> Places:
        """Return the place of each of `names`, or −1."""
        return self._keys.get_indexer(
            _as_numbers(names) if self._is_numbered else names.to_pandas()
        )

    def name(self, place: int) -> str:
        return _name(self._keys[place])


@dataclass(frozen=True)
class Piles:
    """Rows of `width` numbers that wait in a file for each shard, with their places in it."""

    folder: Path
    name: str
    shard_size: int
    width: int
    value_type: Any

    def add(self, places: Places, columns: Iterable[NDArray[np.float64]]) -> None:
        shards = places // self.shard_size
        order = np.argsort(shards.astype(np.min_scalar_type(shards.max(initial=0))), kind="stable")
        rows = np.empty(len(places), self._row_type)
        rows["place"] = places - shards * self.shard_size
        for number, column in enumerate(columns):
            rows["values"][:, number] = column
        rows, sizes = rows.take(order), np.bincount(shards)
        for shard, end in zip(np.flatnonzero(sizes), sizes.cumsum()[sizes > 0], strict=True):
            with self._path(int(shard)).open("ab") as file:
                file.write(rows[end - sizes[shard] : end].view(np.uint8).data)

    def take(self, shard: int, size: int) -> tuple[NDArray[Any], Places]:
        """Remove a shard's rows. Return them by place (size, width), and each place's number."""
        rows = np.empty(0, self._row_type)
        if self._path(shard).exists():
            rows = np.fromfile(self._path(shard), self._row_type)
            self._path(shard).unlink()
        values, places = (
            np.zeros((size, self.width), self.value_type),
            rows["place"].astype(np.intp),
        )
        values[places] = rows["values"]
        return values, np.bincount(places, minlength=size)

    @property
    def _row_type(self) -> np.dtype[np.void]:
        return np.dtype([("place", "u4"), ("values", self.value_type, (self.width,))])

    def _path(self, shard: int) -> Path:
        return self.folder / f"{self.name}-{shard}"


def _as_numbers(names: pa.Array | pa.ChunkedArray) -> NDArray[np.float64]:
    try:
        return names.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return pd.to_numeric(names.to_pandas(), errors="coerce").to_numpy(float)


def _name(key: float | str) -> str:
    return (key or "without a name") if isinstance(key, str) else f"{key:.0f}"
