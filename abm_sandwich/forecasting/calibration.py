"""Checked posteriors at any origins of a panel, in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.screening import last_reports, lengths_at
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.engine.runs import thread_count
from abm_sandwich.forecasting.checks import checker_for
from abm_sandwich.forecasting.posterior import Posteriors
from abm_sandwich.forecasting.predictive import projector_for
from abm_sandwich.workers import in_batches

Result = TypeVar("Result")

DRAWS = 1_000
MAX_DRAWS = 100_000
# Draws that are made at once. Few enough to stay in the processor's cache.
BATCH_DRAWS = 16_000


@dataclass(frozen=True, eq=False)
class Calibration:
    """The settings that decide a posterior, given the counts."""

    calibrator: Calibrator
    knowledge: Knowledge
    draws: int = DRAWS
    seed: int = 0

    def replayable(self, panel: Panel, origins: Origins, horizon: int) -> Origins:
        """Keep the `origins` from which the model can forecast `horizon` steps."""
        ends = last_reports(panel, origins, self.knowledge.incomplete or 0)
        seen, lags = lengths_at(panel, ends), origins.positions - ends.positions
        steps = horizon + int(lags.max(initial=0))
        return origins[self.calibrator.model.can_forecast(seen, steps)]

    def at(
        self, panel: Panel, origins: Origins, use: Callable[[Posteriors], Result]
    ) -> Iterator[Result]:
        """Calibrate at `origins` in batches, and yield `use(posteriors)` for each batch.

        No posterior rests on counts after its origin.
        """
        model = self.calibrator.model
        checker = checker_for(model)(panel, origins, self.calibrator, self.knowledge, self.seed)
        is_untrusted = checker.is_untrusted

        def of_batch(batch: slice) -> Result:
            windows = checker.windows[batch]
            streams = windows.streams(self.seed).split(self.draws)
            posteriors = Posteriors(
                calibrator=self.calibrator,
                knowledge=self.knowledge,
                seed=self.seed,
                origins=origins[batch],
                lags=origins.positions[batch] - checker.ends.positions[batch],
                windows=windows,
                checks=checker.checks[batch],
                values=self.calibrator.draw(windows, streams, is_untrusted[batch]),
                streams=streams,
            )
            return use(posteriors)

        threads = thread_count(None) if projector_for(model).runs_on_threads else 1
        return in_batches(of_batch, len(origins), max(BATCH_DRAWS // self.draws, 1), threads)
