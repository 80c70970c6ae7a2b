"""Write runs to a bank so that it can be taken up again at any moment."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from abm_sandwich.bank.blocks import Records, error_text, failed
from abm_sandwich.bank.manifest import Manifest, Shard
from abm_sandwich.bank.recipe import Recipe, Simulator
from abm_sandwich.bank.shards import SHARD_BYTES, DamagedShard, Folder, Store
from abm_sandwich.errors import InputError
from abm_sandwich.workers import can_fork, in_parallel

SAVE_SECONDS = 2.0
_SHARD_SECONDS = 0.3
# A function whose first runs all fail is taken to be broken.
PATIENCE = 50


def shard_runs(manifest: Manifest, block_runs: int = 1) -> int:
    """Return the runs in a full shard. They are whole blocks, so that none is simulated twice."""
    return max((SHARD_BYTES // manifest.record_type.itemsize + 1) // block_runs, 1) * block_runs


def fill_by_shards(
    store: Store,
    manifest: Manifest,
    recipe: Recipe,
    simulate: Simulator,
    advance: Callable[[int], None],
    n_jobs: int | None,
) -> Manifest:
    """Simulate the quick runs that a bank still lacks, with a whole shard as each core's task.

    One writer could not keep up with many cores, so each hashes and writes its own shards.
    """
    if manifest.stored_runs == manifest.runs:
        return manifest
    capacity, shards = shard_runs(manifest, recipe.block_runs), list(manifest.shards)
    begun = np.empty(0, manifest.record_type)
    if not shards:
        # Without a manifest, a shard left by a crash would pass for someone else's file.
        store.write_manifest(manifest)
    elif shards[-1].runs < capacity:
        begun = store.read(manifest, len(shards) - 1)
    first, start = len(shards) - bool(len(begun)), manifest.stored_runs - len(begun)
    starts, total = range(start, manifest.runs, capacity), manifest.runs
    folder = store if isinstance(store, Folder) else None

    def make(index: int) -> tuple[Shard, Records | None]:
        kept = begun[: len(begun) if index == 0 else 0]
        runs = range(starts[index] + len(kept), min(starts[index] + capacity, total))
        records = _joined(chain([kept], simulate(runs)), len(kept) + len(runs), kept.dtype)
        if folder:
            folder.write(first + index, records)
        return Shard.of(records), None if folder else records

    # Even compiled runs need Python now and then, which would hold many threads back.
    stays, saved_at = recipe.is_compiled and not (folder and can_fork()), 0.0
    made = in_parallel(make, range(len(starts)), n_jobs, seconds=_SHARD_SECONDS, is_compiled=stays)
    try:
        for number, (shard, records) in enumerate(made, first):
            if records is not None:
                store.write(number, records)
            shards[number:] = [shard]
            advance(shard.runs - len(begun) * (number == first))
            if time.monotonic() - saved_at > SAVE_SECONDS:
                store.write_manifest(replace(manifest, shards=tuple(shards)))
                saved_at = time.monotonic()
    finally:
        made.close()
        if tuple(shards) != manifest.shards:
            manifest = replace(manifest, shards=tuple(shards))
            store.write_manifest(manifest)
    return manifest


def _joined(pieces: Iterable[Records], size: int, record_type: np.dtype[np.void]) -> Records:
    records, filled = np.empty(size, record_type), 0
    for piece in pieces:
        if len(piece) == size:
            return piece
        _copy(piece, records[filled : filled + len(piece)])
        filled += len(piece)
    return records


def _copy(source: Records, target: Records) -> None:
    # numpy copies bytes several times faster than it copies fields.
    target.view(np.uint8)[:] = source.view(np.uint8)


class Writer:
    """Gathers slow runs into shards, and saves the last shard every few seconds as it grows."""

    def __init__(self, store: Store, manifest: Manifest, block_runs: int) -> None:
        self._store, self._manifest = store, manifest
        capacity = shard_runs(manifest, block_runs)
        self._buffer = np.empty(min(capacity, manifest.runs), manifest.record_type)
        # The shard in the buffer, and how many runs it has: one value, which Ctrl-C cannot tear.
        self._position = (len(manifest.shards), 0)
        self._saved_at = time.monotonic()
        self._has_good_run = any(shard.failed < shard.runs for shard in manifest.shards)
        if manifest.shards and manifest.shards[-1].runs < len(self._buffer):
            self._position = (len(manifest.shards) - 1, 0)
            self._append(store.read(manifest, len(manifest.shards) - 1))

    def fill(self, simulate: Simulator, advance: Callable[[int], None]) -> Manifest:
        """Simulate the runs that the bank still lacks."""
        done, runs = self._manifest.stored_runs, self._manifest.runs
        try:
            with closing(simulate(range(done, runs))) as results:
                for records in results:
                    done += len(records)
                    self._has_good_run = self._has_good_run or not failed(records).all()
                    self._append(records)
                    if not self._has_good_run and done >= min(PATIENCE, runs):
                        raise InputError(
                            f"The first {done} runs of {self._manifest.model.name} all failed, "
                            f"the last with {error_text(records[-1])}"
                        )
                    if self._has_good_run and time.monotonic() - self._saved_at > SAVE_SECONDS:
                        self._save()
                    advance(len(records))
        except (KeyboardInterrupt, ConnectionError):
            if self._has_good_run:
                self._save()
            raise
        self._save()
        return self._manifest

    def _append(self, records: Records) -> None:
        while len(records):
            number, filled = self._position
            taken = min(len(records), len(self._buffer) - filled)
            _copy(records[:taken], self._buffer[filled : filled + taken])
            self._position, records = (number, filled + taken), records[taken:]
            if filled + taken == len(self._buffer):
                self._save()
                self._position = (number + 1, 0)

    def _save(self) -> None:
        (number, filled), manifest = self._position, self._manifest
        saved = manifest.shards[number].runs if number < len(manifest.shards) else 0
        if filled == saved:
            return
        if not manifest.shards:
            # Without a manifest, a shard left by a crash would pass for someone else's file.
            self._store.write_manifest(manifest)
        records = self._buffer[:filled]
        self._store.write(number, records)
        manifest = replace(manifest, shards=(*manifest.shards[:number], Shard.of(records)))
        self._store.write_manifest(manifest)
        self._manifest, self._saved_at = manifest, time.monotonic()


def resumed(store: Store, stored: Manifest, wanted: Manifest, simulate: Simulator) -> Manifest:
    """Take up a stored bank for the runs now wanted, and make its damaged shards again."""
    damaged = [number for number in range(len(stored.shards)) if _is_damaged(store, stored, number)]
    if damaged or wanted.runs > stored.stored_runs or stored.model.runs_user_code:
        _refuse_changed_simulator(store, stored, wanted, simulate)
    shards, starts = list(stored.shards), _starts(stored)
    for number in damaged:
        records = np.concatenate(list(simulate(range(starts[number], starts[number + 1]))))
        store.write(number, records)
        shards[number] = Shard.of(records)
    manifest = replace(stored, model=wanted.model, runs=wanted.runs, shards=tuple(shards))
    # A larger request is noted with its first runs; until then the bank stays readable.
    noted = replace(manifest, model=stored.model, runs=min(stored.runs, wanted.runs))
    if noted != stored:
        store.write_manifest(noted)
    return manifest


def _is_damaged(store: Store, manifest: Manifest, number: int) -> bool:
    try:
        store.read(manifest, number)
    except DamagedShard:
        return True
    return False


def _starts(manifest: Manifest) -> list[int]:
    return np.cumsum([0, *(shard.runs for shard in manifest.shards)]).tolist()


def _refuse_changed_simulator(
    store: Store, stored: Manifest, wanted: Manifest, simulate: Simulator
) -> None:
    sources = {stored.function_sha256, wanted.function_sha256} - {None}
    if (
        len(sources) > 1
        or stored.value_names != wanted.value_names
        or _gives_other_runs(store, stored, simulate)
    ):
        versions = ", ".join(f"{name} {version}" for name, version in stored.versions.items())
        cause = "function, or what it uses," if stored.model.runs_user_code else "simulator"
        raise InputError(
            f"The {cause} has changed since the bank in {store} was begun (with {versions}), "
            "so new runs would not match it. Use another folder."
        )


def _gives_other_runs(store: Store, stored: Manifest, simulate: Simulator) -> bool:
    """Repeat a few stored runs. This notices a change anywhere: in helpers, data or libraries."""
    for number, start in enumerate(_starts(stored)[:-1]):
        with suppress(DamagedShard):
            kept = store.read(stored, number)[:4]
            runs = range(start, start + len(kept))
            again = np.concatenate(list(simulate(runs)))
            # A function that ignores its seed differs from itself too, and that is no change.
            return not _agree(again, kept) and _agree(again, np.concatenate(list(simulate(runs))))
    return False


def _agree(first: Records, second: Records) -> bool:
    """Say whether the runs that neither lost are equal, within another machine's rounding."""
    good = ~failed(first) & ~failed(second)
    return all(
        np.allclose(first[field][good], second[field][good], rtol=1e-5, atol=0, equal_nan=True)
        for field in ("values", "curves")
    )
