"""How each run of a bank is made.

Runs come in blocks of a fixed size, each seeded by the bank's seed and the block's number alone.
So a bank is the same on any threads or machines, after any interruption, and when extended.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from abm_sandwich.bank.blocks import Block, Records, to_records
from abm_sandwich.cores import core_count
from abm_sandwich.engine.networks import Edges
from abm_sandwich.engine.streams import Streams
from abm_sandwich.model.functions import FunctionModel
from abm_sandwich.model.kinds import SurveillanceModel
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import functions
from abm_sandwich.process.contact_networks import network_edges
from abm_sandwich.process.curves import engine_curves
from abm_sandwich.process.function_curves import by_step, reported
from abm_sandwich.process.outbreaks import simulate_outbreaks
from abm_sandwich.workers import Results, in_parallel, in_processes, surviving

# Gives the records of a range of blocks, or of runs, in order.
Simulator = Callable[[range], Results[Records]]

# Enough to hide Python's overhead on `counts`, and little enough to stay in the cache.
_BLOCK_RUN_DAYS = 2**18
_BLOCK_RUNS = 8192
# Python steps through years for a few outbreaks with many windows each, so it needs more of them.
_RECURRENT_BLOCK_RUNS = 32_768
_AGENT_BLOCK_RUNS = 4


def recipe_for(model: Model, seed: int, engine: str) -> Recipe:
    """Choose how the runs of this kind of model are made."""
    rng = np.random.default_rng(0)
    if isinstance(model, SurveillanceModel):
        names = tuple(sorted(simulate_outbreaks(model, 1, rng)[1]))
        return SurveillanceRecipe(model, seed, engine, names)
    names = tuple(sorted(model.sample(rng, 1)))
    if isinstance(model, FunctionModel):
        return FunctionRecipe(model, seed, engine, names, functions.load_function(model))
    return CurveRecipe(model, seed, engine, names, network_edges(model))


@dataclass(frozen=True, eq=False)
class Recipe(ABC):
    """Makes the blocks of one bank. It holds all that a worker needs, and reads no file."""

    model: Model
    seed: int
    engine: str
    value_names: tuple[str, ...]

    @property
    def block_runs(self) -> int:
        return _BLOCK_RUNS if self.engine == "counts" else _AGENT_BLOCK_RUNS

    @property
    def is_compiled(self) -> bool:
        """Whether nearly all of a block's time is spent in the C++ core."""
        return self.engine == "epiworld"

    @property
    def function_sha256(self) -> str | None:
        return None

    @abstractmethod
    def block(self, number: int) -> Records:
        """Simulate the block with this `number`, and return its records."""

    def on_this_machine(self, n_jobs: int | None) -> Simulator:
        """Return a function that simulates blocks on `n_jobs` of this machine's cores."""
        return partial(
            in_parallel, self.block, n_jobs=core_count(n_jobs), is_compiled=self.is_compiled
        )

    def surviving_crashes(self, blocks: Simulator) -> Simulator:
        """Make `blocks` record a run that kills its worker as failed, if runs can fail."""
        return blocks

    def _rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))


@dataclass(frozen=True, eq=False)
class SurveillanceRecipe(Recipe):
    model: SurveillanceModel

    @property
    def block_runs(self) -> int:
        is_long = self.engine == "counts" and self.model.sampling.recurrent_weeks
        return _RECURRENT_BLOCK_RUNS if is_long else super().block_runs

    def block(self, number: int) -> Records:
        windows = simulate_outbreaks(self.model, self.block_runs, self._rng(number), self.engine)
        return to_records(self.model, Block(*windows), self.value_names)


@dataclass(frozen=True, eq=False)
class CurveRecipe(Recipe):
    edges: Edges | None

    @property
    def block_runs(self) -> int:
        return min(_BLOCK_RUN_DAYS // self.model.days, super().block_runs)

    @property
    def is_compiled(self) -> bool:
        return True

    def block(self, number: int) -> Records:
        rng = self._rng(number)
        values = self.model.sample(rng, self.block_runs)
        curves = engine_curves(
            self.model,
            values,
            self.edges,
            seed=int(rng.integers(2**63)),
            days=self.model.days,
            engine=self.engine,
            n_jobs=1,
        )
        return to_records(self.model, Block(curves, values), self.value_names)


@dataclass(frozen=True, eq=False)
class FunctionRecipe(Recipe):
    model: FunctionModel
    function: functions.Function

    @property
    def block_runs(self) -> int:
        return 1

    @property
    def function_sha256(self) -> str | None:
        return functions.source_checksum(self.function)

    def block(self, number: int) -> Records:
        rng = self._rng(number)
        values = self.model.sample(rng, 1)
        seed = int(rng.integers(functions.SEED_LIMIT))
        outcome = functions.run_function(self.function, self.model, values, 0, seed)
        return self._records(values, outcome, seed)

    def on_this_machine(self, n_jobs: int | None) -> Simulator:
        processes = core_count(self.model.jobs(n_jobs))
        return partial(in_processes, self.block, processes=processes)

    def surviving_crashes(self, blocks: Simulator) -> Simulator:
        return partial(surviving, blocks, self._crashed_block)

    def _crashed_block(self, number: int) -> Records:
        """Return the record of a run that killed its process."""
        values = self.model.sample(self._rng(number), 1)
        return self._records(values, functions.crash(self.model), 0)

    def _records(self, values: Values, outcome: functions.Outcome, seed: int) -> Records:
        daily, error = outcome
        cases = by_step(self.model, daily[np.newaxis])
        curves = reported(self.model, cases, values, Streams.of_seed(seed))
        return to_records(self.model, Block(curves, values), self.value_names, error)
