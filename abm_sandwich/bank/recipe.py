"""How each run of a bank is made.

Runs come in blocks of a fixed size, each seeded by the bank's seed and the block's number alone.
So a bank is the same on any threads or machines, after any interruption, and when extended.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from abm_sandwich.bank.blocks import Block, Records, to_records
from abm_sandwich.engine.networks import Edges
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.process import functions
from abm_sandwich.process.curves import engine_curves, network_edges
from abm_sandwich.process.outbreaks import simulate_outbreaks

# Enough to hide Python's overhead on `counts`, and little enough to stay in the cache.
_BLOCK_RUN_DAYS = 2**18
_AGENT_BLOCK_RUNS = 4


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a worker needs; it reads no file."""

    model: Model
    seed: int
    engine: str
    value_names: tuple[str, ...]
    edges: Edges | None
    function: functions.Function | None

    @classmethod
    def of(cls, model: Model, seed: int, engine: str) -> Recipe:
        function = functions.load_function(model) if model.is_function else None
        return cls(model, seed, engine, _value_names(model), network_edges(model), function)

    @property
    def block_runs(self) -> int:
        if self.engine == "counts":
            return min(_BLOCK_RUN_DAYS // self.model.days, 8192)
        return 1 if self.function else _AGENT_BLOCK_RUNS

    def block(self, number: int) -> Records:
        rng = self._rng(number)
        if self.model.surveillance:
            outbreaks = simulate_outbreaks(self.model, self.block_runs, rng, self.engine)
            return self._records(Block(*outbreaks))
        values = self.model.sample(rng, self.block_runs)
        if self.function:
            parameters = {name: column.item() for name, column in values.items()}
            seed = int(rng.integers(functions.SEED_LIMIT))
            outcome = functions.run_function(self.function, self.model, parameters, seed)
            return self._function_records(values, outcome)
        curves = engine_curves(
            self.model,
            values,
            self.edges,
            seed=int(rng.integers(2**63)),
            days=self.model.days,
            engine=self.engine,
            n_jobs=1,
        )
        return self._records(Block(curves, values))

    def crashed_block(self, number: int) -> Records:
        """The record of a function's run that killed its process."""
        values = self.model.sample(self._rng(number), self.block_runs)
        return self._function_records(values, functions.failure(self.model, functions.CRASHED))

    def _rng(self, number: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))

    def _function_records(self, values: Values, outcome: functions.Outcome) -> Records:
        curves, error = outcome
        return self._records(Block(curves[np.newaxis], values), error)

    def _records(self, block: Block, error: str = "") -> Records:
        return to_records(self.model, block, self.value_names, error)


def _value_names(model: Model) -> tuple[str, ...]:
    rng = np.random.default_rng(0)
    if model.surveillance:
        _, values = simulate_outbreaks(model, 16, rng, "counts")
    else:
        values = model.sample(rng, 1)
    return tuple(sorted(values))
