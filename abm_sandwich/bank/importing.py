"""Make a bank of runs that were simulated elsewhere."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.bank.bank import Bank
from abm_sandwich.bank.blocks import Block, Records, to_records
from abm_sandwich.bank.filling import software_versions
from abm_sandwich.bank.manifest import Manifest, Shard
from abm_sandwich.bank.prior_checks import departures, outside
from abm_sandwich.bank.run_files import Chunk, TableSource, chunks, tables_in
from abm_sandwich.bank.run_sorting import Faults, Piles, Places, RunIndex
from abm_sandwich.bank.shards import Folder, Memory, Store
from abm_sandwich.bank.writing import shard_runs
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, scratch_folder
from abm_sandwich.model import definitions
from abm_sandwich.model.functions import IMPORTED, FunctionModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process.function_curves import by_step, reported

# The runs on which the parameters are compared with their priors.
_CHECKED_RUNS = 20_000


class ImportedRunsWarning(UserWarning):
    """Runs were imported, but a calibrator that is trained on them may mislead."""


def import_bank(
    runs: TableSource, parameters: TableSource, model: Model | PathLike, out: PathLike | None = None
) -> Bank:
    """Make a bank of runs from any simulator, on which `train_calibrator` can train.

    Tables are CSV or Parquet files, folders of them, or DataFrames. Their rows may come in any
    order, and are streamed through the disk: only the runs' names are held in memory.

    Args:
        runs: The columns `run`, `day`, and one for each series that the model observes. Each run
            needs one row for each day from 1 to the model's `days`. Other days are left out.
        parameters: The columns `run`, and one for each parameter that has a prior.
        model: A model or its TOML file, with the priors from which the parameters were drawn. It
            needs no `dynamics`.
        out: A new or empty folder; without one the bank is held in memory.

    Raises:
        InputError: If runs have no parameters, gaps, repeated days or negative counts. The message
            names them, and nothing is written.

    Warns:
        ImportedRunsWarning: If parameters plainly were not drawn from the priors, or have no run.
    """
    model = _model_of(model)
    if out is None:
        with TemporaryDirectory() as scratch:
            return _imported(runs, parameters, model, Path(scratch), Memory())
    store = Folder(out)
    store.refuse_other_files()
    stored = store.read_manifest()
    if stored and (stored.engine, stored.model.fingerprint) != (IMPORTED, model.fingerprint):
        raise _in_the_way(store)
    with scratch_folder(store.path) as folder:
        draft = Folder(folder / "bank")
        bank = _imported(runs, parameters, model, folder, draft)
        manifest = draft.read_manifest()
        assert manifest is not None
        # The same runs may be imported again, which mends or finishes their bank.
        if stored and stored.shards not in ((), manifest.shards):
            raise _in_the_way(store)
        with store.locked():
            if store.read_manifest() != stored:
                raise InputError(f"Another process has just written to {store}. Try again.")
            store.take_over(draft, manifest)
    return replace(bank, _store=store)


def _in_the_way(store: Store) -> InputError:
    return InputError(f"{store} holds another bank, which is never overwritten. Use a new folder.")


def _model_of(source: Model | PathLike) -> Model:
    if isinstance(source, Model) or str(source) in definitions.preset_names():
        model = source if isinstance(source, Model) else Model.preset(str(source))
    else:
        # Its parameters may have the names of our ABM's, and that does not make it our ABM.
        model = Model.load(source, dynamics=IMPORTED)
    if model.present:
        raise InputError(
            f"The model {model.name} holds the hidden state of our own ABM, which other runs lack. "
            "Write a model file with only days, observe and [priors], and with surveillance = true "
            "if the counts are noisy reports."
        )
    return model


def _imported(
    runs: TableSource, parameters: TableSource, model: Model, scratch: Path, store: Store
) -> Bank:
    names = tuple(sorted(model.sample(np.random.default_rng(0), 1)))
    manifest = Manifest(
        model=model,
        seed=0,
        engine=IMPORTED,
        runs=0,
        value_names=names,
        function_sha256=None,
        versions=software_versions(),
    )
    importer = _Importer(manifest, parameters, scratch)
    importer.add_runs(chunks(tables_in(runs, but=parameters), ["day", *model.observe]))
    shards: list[Shard] = []
    for records in importer.shards():
        store.write(len(shards), records)
        shards.append(Shard.of(records))
    importer.faults.refuse()
    if not shards:
        raise InputError(f"The runs have no row for any day from 1 to {model.days}.")
    manifest = replace(manifest, runs=sum(shard.runs for shard in shards), shards=tuple(shards))
    store.write_manifest(manifest)
    bank = Bank(manifest, store)
    sample = bank.read(0, _CHECKED_RUNS).values
    unlike = departures(model.priors, {name: sample[name] for name in importer.needed})
    for doubt in (*importer.doubts.sentences(), *unlike):
        warnings.warn(doubt, ImportedRunsWarning, stacklevel=3)
    return bank


class _Importer:
    """Piles up the parameters and then the runs' days, and joins them a shard at a time."""

    def __init__(self, manifest: Manifest, parameters: TableSource, scratch: Path) -> None:
        self._manifest, self._model = manifest, (model := manifest.model)
        self.faults, self.doubts = Faults(), Faults()
        own = model.arguments if isinstance(model, FunctionModel) else tuple(model.priors)
        self.needed = [name for name in model.free if name in own]
        if not self.needed:
            raise InputError(f"The model {model.name} has no parameter with a prior to estimate.")
        tables = tables_in(parameters)
        self._index = RunIndex(chunks(tables, self.needed), self.faults)
        self._size = shard_runs(manifest)
        self._values = Piles(scratch, "values", self._size, len(self.needed), np.float64)
        self._days = Piles(
            scratch, "days", self._size * model.days, len(model.observe), model.curve_type
        )
        self._has_rows = np.zeros(len(self._index), bool)
        self._has_day_0 = False
        for chunk in chunks(tables, self.needed, [n for n in own if n not in self.needed]):
            self._add_parameters(chunk)

    def _add_parameters(self, chunk: Chunk) -> None:
        for name, values in chunk.columns.items():
            if name in self.needed:
                self.faults.add(f"No value of {name}", _names(chunk, ~np.isfinite(values)))
            prior = self._model.priors[name]
            span = " to ".join(dict.fromkeys(f"{end:g}" for end in prior.support))
            doubt = f"{name} lies outside its prior, {span}"
            self.doubts.add(doubt, _names(chunk, outside(prior, values)))
        places = self._index.places(chunk.names)[chunk.runs]
        self._values.add(places, (chunk.columns[name] for name in self.needed))

    def add_runs(self, runs: Iterator[Chunk]) -> None:
        model = self._model
        for chunk in runs:
            known = self._index.places(chunk.names)
            self._has_rows[known[known >= 0]] = True
            places, days = known[chunk.runs], chunk.columns["day"]
            self.faults.add("No parameters", _names(chunk, places < 0))
            is_odd = days != np.floor(days)
            self.faults.add("A day that is not a whole number", _names(chunk, is_odd))
            self._has_day_0 |= bool((days == 0).any())
            is_kept = (days >= 1) & (days <= model.days) & (places >= 0) & ~is_odd
            for name in model.observe:
                counts = chunk.columns[name]
                is_bad = (counts < 0) | (counts > np.iinfo(np.int32).max)
                self.faults.add(f"Negative or endless {name}", _names(chunk, is_kept & is_bad))
                is_kept &= ~np.isnan(counts)  # an empty cell is a gap
                if model.curve_type.kind == "i":
                    is_part = is_kept & (counts != np.floor(counts))
                    self.faults.add(f"Fractions of {name}", _names(chunk, is_part))
                if is_bad.any():
                    chunk.columns[name] = np.where(is_bad, 0, counts)
            rows = slice(None) if is_kept.all() else is_kept
            cells = places[rows] * model.days + days[rows].astype(np.intp) - 1
            self._days.add(cells, (chunk.columns[name][rows] for name in model.observe))

    def shards(self) -> Iterator[Records]:
        """Yield each shard's records, and note the runs with gaps or repeated days."""
        model, index = self._model, self._index
        gap = f"Gaps in days 1 to {model.days}"
        if self._has_day_0:
            gap += " (day 0 is left out, so add 1 to the days if it is your first)"
        for number, first in enumerate(range(0, len(index), self._size)):
            has_rows = self._has_rows[first : first + self._size]
            size = len(has_rows)
            values, _ = self._values.take(number, size)
            counts, seen = self._days.take(number, size * model.days)
            seen = seen.reshape(size, model.days)
            self.faults.add(gap, self._first_days(first, (seen == 0) & has_rows[:, None]))
            self.faults.add("Repeated days", self._first_days(first, seen > 1))
            self.doubts.add(
                "Parameters without a run were left out, which biases the estimates unless runs "
                "were lost by chance",
                (index.name(first + row) for row in map(int, np.flatnonzero(~has_rows))),
            )
            if has_rows.any() and not self.faults.sentences():
                daily = counts.reshape(size, model.days, -1)[has_rows].transpose(0, 2, 1)
                given = dict(zip(self.needed, values[has_rows].T, strict=True))
                yield self._records(number, daily, given)

    def _first_days(self, first: int, is_faulty: NDArray[np.bool]) -> Iterator[str]:
        for row in map(int, np.flatnonzero(is_faulty.any(axis=1))):
            yield f"{self._index.name(first + row)} (day {is_faulty[row].argmax() + 1})"

    def _records(self, number: int, daily: NDArray[Any], given: Values) -> Records:
        """Pack a shard's runs. Any model of reporting is laid over them, with its own draws."""
        model, size, rng = self._model, len(daily), np.random.default_rng(number)
        drawn = {n: model.priors[n].sample(rng, size) for n in model.free if n not in given}
        values, curves = model.complete(drawn | given, size), daily
        if isinstance(model, FunctionModel):
            streams = Streams.of_seed(number).split(size)
            curves = reported(model, by_step(model, daily), values, streams)
        return to_records(model, Block(curves, values), self._manifest.value_names)


def _names(chunk: Chunk, is_faulty: NDArray[np.bool]) -> Iterator[str]:
    """Name the runs of a chunk's faulty rows."""
    runs: Places = np.unique(chunk.runs[is_faulty]) if is_faulty.any() else np.empty(0, np.intp)
    return (chunk.names[int(run)].as_py() or "without a name" for run in runs)
