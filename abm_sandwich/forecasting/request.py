"""What a live forecast is asked for, once it is known to be sound."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from abm_sandwich.data.contacts import ContactSource
from abm_sandwich.data.keys import series_name
from abm_sandwich.data.origin import share_origin
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.data.scales import Scale, as_counts
from abm_sandwich.errors import InputError
from abm_sandwich.forecasting.age_groups import with_age_totals
from abm_sandwich.forecasting.ages import Ages
from abm_sandwich.forecasting.calibration import DRAWS, Calibration
from abm_sandwich.forecasting.forecast import Forecast
from abm_sandwich.forecasting.hindcast import Hindcast, check_request, hindcast
from abm_sandwich.forecasting.observed import as_rows, with_companions
from abm_sandwich.forecasting.planning import check_places
from abm_sandwich.forecasting.posterior import Posterior
from abm_sandwich.model.model import Model
from abm_sandwich.model.scenarios import Scenarios
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.progress import progress_bar

# The quantiles of this many series × steps, with one scenario, take half a gigabyte.
MAX_FORECAST_STEPS = 200_000
# The bytes that a result may keep, which leaves the rest of 3 GB to the work and the libraries.
_BYTES_TO_KEEP = 1.8e9
# Those of a series' counts and summaries, of a posterior's main draw, and of a step of a path.
_SERIES_BYTES, _POSTERIOR_BYTES, _STEP_BYTES = 60_000, 40, 4
# With fewer draws, a 90% interval would rest on the two outermost.
_FEWEST_DRAWS = 50
# Fewer series are done before a progress bar could be read.
_SERIES_FOR_PROGRESS = 200


@dataclass(frozen=True, eq=False)
class Request:
    """The series to forecast for `horizon` steps in some `scenarios`, all from one origin.

    `panel` has them as they were given, and `counted` in counts, to which `scales` convert shares
    and rates. `notes` tell of series that are late or left out.
    """

    panel: Panel
    counted: Panel
    scales: Sequence[Scale | None]
    horizon: int
    scenarios: Scenarios
    notes: Sequence[str]

    @classmethod
    def of(
        cls,
        panel: Panel,
        horizon: int,
        scenarios: Scenarios,
        model: Model,
        contacts: ContactSource = None,
    ) -> Request:
        """Check what is asked, and give every stream that is not stale a row."""
        if len({curve.is_dated for curve in panel}) != 1:
            raise InputError("Give series that all go by dates, or all by day numbers.")
        [(key, times)] = Counter(panel.keys).most_common(1)
        if times > 1:
            raise InputError(
                f"{times} series are all named {series_name(key, panel.key_columns)!r}. Each needs "
                "a location, an age group or a stream of its own."
            )
        rows = as_rows(panel, model)
        if isinstance(model, SurveillanceModel):
            rows = with_age_totals(rows, contacts)
        curves, notes = share_origin(rows)
        horizon = check_request(curves[0], horizon, scenarios)
        check_places(scenarios, rows)
        if len(curves) * horizon > (most := 2 * MAX_FORECAST_STEPS // max(len(scenarios) + 1, 2)):
            raise InputError(
                f"Series × horizon may be {most:,} at most, got {len(curves):,} × "
                f"{horizon}. Shorten the horizon, or split the file."
            )
        counted, scales = as_counts(curves)
        counted = with_companions(Panel.of(counted), model)
        return cls(Panel.of(curves), counted, scales, horizon, scenarios, notes)

    def draws(self, wanted: int | None) -> tuple[int, list[str]]:
        """Return the draws that are `wanted`, or else the usual or as many as fit, with a note."""
        places = len({curve.location for curve in self.panel})
        # Beside the scenarios there are the baseline and unchanged contacts.
        steps = len(self.panel) * self.horizon * (len(self.scenarios) + 2)
        free = _BYTES_TO_KEEP - len(self.panel) * _SERIES_BYTES
        fitting = max(int(free / (places * _POSTERIOR_BYTES + steps * _STEP_BYTES)), _FEWEST_DRAWS)
        if wanted is not None or fitting >= DRAWS:
            return DRAWS if wanted is None else wanted, []
        return fitting, [
            f"Each series has {fitting} draws and not the usual {DRAWS:,}, so that the forecast "
            "fits in 3 GB of memory. With more memory, give --draws."
        ]

    def hindcasts(
        self, expected: Panel, calibration: Calibration, progress: bool
    ) -> list[Hindcast]:
        """Run the ABM on from the `expected` counts of every series."""
        hindcasts, is_shown = [], progress and len(expected) > _SERIES_FOR_PROGRESS
        with progress_bar("Forecasting", len(expected), is_shown) as advance:
            for batch in hindcast(
                expected, expected.ends, self.horizon, calibration, self.scenarios, self.counted
            ):
                hindcasts.append(batch)
                advance(len(batch.origins))
        return hindcasts

    def assumptions(self, calibration: Calibration) -> tuple[str, ...]:
        """Say what simulating by age takes for granted."""
        model = calibration.calibrator.model
        return Ages.of(self.counted, model, calibration.knowledge, self.scenarios).assumptions

    def forecasts(
        self,
        hindcasts: Sequence[Hindcast],
        corrections: Sequence[Mapping[str, Array | None]],
        nowcast: Array,
    ) -> tuple[list[Posterior], list[Forecast]]:
        """Give each series the posterior of its lead, and its corrected forecast."""
        posteriors, forecasts = [], []
        for batch in hindcasts:
            for number, row in enumerate(batch.origins.rows.tolist()):
                posteriors.append(batch.posteriors[number])
                forecast = batch.forecast(number, self.panel[row], posteriors[-1])
                forecasts.append(
                    replace(
                        forecast,
                        corrections=corrections[row],
                        nowcast=nowcast[:, row],
                        scale=self.scales[row],
                    )
                )
        return posteriors, forecasts
