"""Fill a bank, or go on with one."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np

from abm_sandwich.bank.bank import Bank
from abm_sandwich.bank.blocks import Records
from abm_sandwich.bank.manifest import Manifest
from abm_sandwich.bank.recipe import Recipe, Simulator, recipe_for
from abm_sandwich.bank.shards import Folder, Memory, Store
from abm_sandwich.bank.writing import Writer, fill_by_shards, resumed
from abm_sandwich.engine.batch import checked_seed
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.model.functions import IMPORTED
from abm_sandwich.model.model import Model
from abm_sandwich.process.contact_networks import with_edges_pinned
from abm_sandwich.process.curves import engine_for
from abm_sandwich.progress import progress_bar
from abm_sandwich.workers import Results

MAX_RUNS = 10**15
# joblib runs ahead of its reader without limit, so it gets its blocks in waves.
_WAVE_BYTES = 2**26
_WAVE_BLOCKS = 10_000


def simulate_bank(
    model: Model,
    runs: int,
    *,
    seed: int | None = None,
    out: PathLike | None = None,
    engine: str | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float | None = None,
    progress: bool = False,
    label: str = "Simulating",
) -> Bank:
    """Draw parameters from the model's priors, and simulate a run for each draw.

    Args:
        model: What to simulate.
        runs: The number of runs. A larger bank begins with the runs of a smaller one.
        seed: By default that of the bank in `out`, or else a fresh one.
        out: A folder; without one the bank is held in memory. If it holds this model's bank, that
            is finished, extended or mended. Nothing else is ever overwritten.
        engine: By default that of the bank in `out`, or else the fastest for the model.
        n_jobs: The cores to use; None or -1 for all.
        scheduler: The address of a Dask scheduler, whose workers then do the simulating.
        time_limit: A function's run that takes more seconds than this counts as failed.
        progress: Show a progress bar on standard error.
        label: The text beside that bar.

    Returns:
        The finished bank, which `train_calibrator` takes.

    Raises:
        InputError: If `out` holds other files or another bank, if there is no room for the runs, or
            if a function's first runs all fail.
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model, as from Model.preset('sirconn'); got {model!r}.")
    runs = whole_number("The number of runs", runs, 1, MAX_RUNS)
    model = with_edges_pinned(model if time_limit is None else model.with_time_limit(time_limit))
    store = Memory() if out is None else Folder(out)

    # A refusal leaves no trace, so all is checked before the lock's file is made.
    store.refuse_other_files()
    stored = store.read_manifest()
    if stored:
        _refuse_other_bank(stored, store, model, runs, seed, engine)
        seed, engine = stored.seed, stored.engine
    recipe = recipe_for(model, checked_seed(seed), engine_for(model, engine))
    manifest = _manifest(recipe, runs)
    store.check_room((runs - (stored.stored_runs if stored else 0)) * manifest.record_type.itemsize)

    with _simulator(recipe, manifest, n_jobs, scheduler) as simulate, store.locked():
        if store.read_manifest() != stored:
            raise InputError(f"Another process has just written to {store}. Try again.")
        if stored:
            manifest = resumed(store, stored, manifest, simulate)
        with progress_bar(label, runs, progress) as advance:
            advance(manifest.stored_runs)
            if recipe.engine == "counts" and scheduler is None:
                manifest = fill_by_shards(store, manifest, recipe, simulate, advance, n_jobs)
            else:
                manifest = Writer(store, manifest, recipe.block_runs).fill(simulate, advance)
    return Bank(manifest, store)


def _manifest(recipe: Recipe, runs: int) -> Manifest:
    return Manifest(
        model=recipe.model,
        seed=recipe.seed,
        engine=recipe.engine,
        runs=runs,
        value_names=recipe.value_names,
        function_sha256=recipe.function_sha256,
        versions=software_versions(),
    )


def software_versions() -> dict[str, str]:
    """Return the releases that a manifest records."""
    return {
        "abm-sandwich": version("abm-sandwich"),
        "numpy": np.__version__,
        "python": platform.python_version(),
    }


def _refuse_other_bank(
    stored: Manifest, store: Store, model: Model, runs: int, seed: int | None, engine: str | None
) -> None:
    if stored.engine == IMPORTED:
        raise InputError(f"{store} holds a bank of imported runs. Use another folder.")
    if stored.model.fingerprint != model.fingerprint:
        theirs, ours = stored.model.to_dict(), model.to_dict()
        changed = ", ".join(key for key in ours if key != "name" and ours[key] != theirs.get(key))
        raise InputError(
            f"{store} holds a bank of another model, {stored.model.name}, which differs in "
            f"{changed}. Use another folder."
        )
    for name, given in (("seed", seed), ("engine", engine)):
        if given not in (None, kept := getattr(stored, name)):
            raise InputError(
                f"{store} holds a bank with the {name} {kept}, not {given}. "
                f"Leave the {name} out to go on with it, or use another folder."
            )
    if runs < stored.stored_runs:
        raise InputError(
            f"{store} already holds {stored.stored_runs:,} runs, more than the {runs:,} asked for, "
            "and a bank never shrinks. Use it as it is, or use another folder."
        )


@contextmanager
def _simulator(
    recipe: Recipe, manifest: Manifest, n_jobs: int | None, scheduler: str | None
) -> Iterator[Simulator]:
    """Yield a function from a range of runs to their records, in order and in pieces."""
    block_bytes = recipe.block_runs * manifest.record_type.itemsize
    wave = min(_WAVE_BYTES // block_bytes + 1, _WAVE_BLOCKS)
    if scheduler is None and not recipe.model.runs_user_code:
        wave = MAX_RUNS  # `in_parallel` never runs far ahead
    blocks = recipe.on_this_machine(n_jobs)
    with ExitStack() as stack:
        if scheduler is not None:
            if find_spec("distributed") is None:
                raise InputError("A scheduler needs Dask: pip install 'abm-sandwich[cluster]'.")
            from abm_sandwich.bank.cluster import connect, on_cluster

            client = stack.enter_context(connect(scheduler))
            blocks = partial(on_cluster, recipe.block, client=client)
        yield partial(_runs, recipe.surviving_crashes(blocks), recipe.block_runs, wave)


def _runs(blocks: Simulator, block_runs: int, wave: int, runs: range) -> Results[Records]:
    numbers = range(runs.start // block_runs, -(-runs.stop // block_runs)) if runs else range(0)
    for start in range(0, len(numbers), wave):
        with closing(blocks(numbers[start : start + wave])) as results:
            for number, records in enumerate(results, numbers[start]):
                first = number * block_runs
                yield records[max(runs.start - first, 0) : runs.stop - first]
