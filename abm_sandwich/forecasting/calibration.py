"""Checked posteriors at any origins of a panel, in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.screening import last_reports, lengths_at
from abm_sandwich.data.keys import series_name
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.engine.streams import Streams
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.fit_check import Inspection
from abm_sandwich.forecasting.imports import IMPORTED, local_shares, with_imports
from abm_sandwich.forecasting.kinds import kind_of
from abm_sandwich.forecasting.posterior import Posteriors
from abm_sandwich.model.parameters import Values
from abm_sandwich.workers import in_batches

Result = TypeVar("Result")

# Enough for ten draws to lie beyond each of the outermost quantiles.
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
        self,
        panel: Panel,
        origins: Origins,
        use: Callable[[Posteriors], Result],
        batch_draws: int = BATCH_DRAWS,
    ) -> Iterator[Result]:
        """Calibrate at `origins` in batches, and yield `use(posteriors)` for each batch.

        No posterior rests on counts after its origin.
        """
        self._require_populations(panel, origins)
        kind = kind_of(self.calibrator.model)
        found = Inspection(panel, origins, self.calibrator, self.knowledge, self.seed)
        kind.inspect(found)
        is_untrusted = found.is_untrusted

        def of_batch(batch: slice) -> Result:
            windows, ends = found.windows[batch], found.ends[batch]
            streams = windows.streams(self.seed).split(self.draws)
            values = self.calibrator.draw(windows, streams, is_untrusted[batch])
            if self.calibrator.model.present:
                values = self._with_what_is_known(values, panel, ends, streams)
            posteriors = Posteriors(
                calibrator=self.calibrator,
                knowledge=self.knowledge,
                seed=self.seed,
                origins=origins[batch],
                lags=origins.positions[batch] - ends.positions,
                windows=windows,
                checks=found.checks[batch],
                values=values,
                streams=streams,
            )
            return use(posteriors)

        return in_batches(of_batch, len(origins), max(batch_draws // self.draws, 1), kind.n_jobs)

    def _require_populations(self, panel: Panel, origins: Origins) -> None:
        """Refuse an age group without a population, which only one that follows a total may be."""
        unknown = origins.rows[np.isnan(panel.populations[origins.rows])]
        if unknown.size and "population" in self.calibrator.model.given:
            raise InputError(
                f"The population of {series_name(panel[unknown[0]], panel.key_columns)} is not "
                "known. Give each age group's in a population column, or the location's with "
                "--population (population= in Python)."
            )

    def _with_what_is_known(
        self, values: Values, panel: Panel, ends: Origins, streams: Streams
    ) -> Values:
        """Add what the network is not asked for: each series' delay, and its imported cases."""
        delays = [self.knowledge.delay_of(panel[row]) for row in ends.rows.tolist()]
        low, high = np.array(delays, float).repeat(self.draws, axis=0).T
        values = values | {"delay_days": low + (high - low) * streams["delay"].uniform(1)[0]}
        if IMPORTED in panel.companions:
            return with_imports(values, local_shares(panel, ends, streams))
        return values
