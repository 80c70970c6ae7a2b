"""Checked posteriors at any origins of a panel, in batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.screening import last_reports, lengths_at
from abm_sandwich.data.keys import series_name
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.fit_check import Inspection
from abm_sandwich.forecasting.imports import IMPORTED, local_shares, with_imports
from abm_sandwich.forecasting.kinds import kind_of
from abm_sandwich.forecasting.posterior import Posteriors, draw_values
from abm_sandwich.workers import in_batches

Result = TypeVar("Result")

# Enough for ten draws to lie beyond each of the outermost quantiles.
DRAWS = 1_000
MAX_DRAWS = 100_000
# Draws that are made at once. Few enough to stay in the processor's cache.
BATCH_DRAWS = 32_000
_BATCH_SECONDS = 0.06
# The draws of more posteriors are not kept, but made again for any that is asked for them.
MOST_WITH_DRAWS = 100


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
        held: Sequence[object] = (),
    ) -> Iterator[Result]:
        """Calibrate at `origins` in batches, and yield `use(posteriors)` for each batch.

        No posterior rests on counts after its origin. What `use` gives may hold the panel's curves,
        and the objects that are `held`.
        """
        self._require_populations(panel, origins)
        kind = kind_of(self.calibrator.model)
        # The share of imports rests on the panel, which a posterior does not keep.
        has_imports = IMPORTED in panel.companions and bool(self.calibrator.model.present)
        keeps_draws = len(origins) <= MOST_WITH_DRAWS or has_imports

        def of_batch(batch: slice) -> Result:
            own = origins[batch]
            found = Inspection(panel, own, self.calibrator, self.knowledge, self.seed)
            kind.inspect(found)
            windows, curves = found.windows, [panel[row] for row in own.rows.tolist()]
            streams = windows.streams(self.seed).split(self.draws)
            values = draw_values(
                self.calibrator, self.knowledge, curves, windows, found.checks, streams
            )
            if has_imports:
                values = with_imports(values, local_shares(panel, found.ends, streams))
            posteriors = Posteriors(
                calibrator=self.calibrator,
                knowledge=self.knowledge,
                seed=self.seed,
                origins=own,
                lags=own.positions - found.ends.positions,
                windows=windows,
                checks=found.checks,
                values=values,
                streams=streams,
                keeps_draws=keeps_draws,
            )
            return use(posteriors)

        size = max(batch_draws // self.draws, 1)
        shared = (self.calibrator, self.knowledge, *panel, *held)
        return in_batches(
            of_batch,
            len(origins),
            size,
            kind.n_jobs,
            seconds=_BATCH_SECONDS,
            shared=shared,
        )

    def _require_populations(self, panel: Panel, origins: Origins) -> None:
        """Refuse an age group without a population, which only one that follows a total may be."""
        unknown = origins.rows[np.isnan(panel.populations[origins.rows])]
        if unknown.size and "population" in self.calibrator.model.given:
            raise InputError(
                f"The population of {series_name(panel[unknown[0]], panel.key_columns)} is not "
                "known. Give each age group's in a population column, or the location's with "
                "--population (population= in Python)."
            )
