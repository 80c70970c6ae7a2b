"""The ABM's forecasts of the training panels, on which the three heads are fitted."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
from examples import STEPS, Examples, importance, some_steps
from panels import PRESENT, READ_WEEKS

import abm_sandwich as sw
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.data.panel import Origins
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.heads.corrector import REACH, USUAL_HORIZON
from abm_sandwich.heads.inputs import HISTORY_WEEKS, Inputs
from abm_sandwich.heads.reading import reading_of
from abm_sandwich.heads.tasks import PAST_DRAWS, Mechanistic, Tasks
from abm_sandwich.weight_files import Arrays

# A batch gives so many runs of weeks in a row, which share their checks of the fit.
RUNS = 90
RUN_WEEKS = 5
# The share of panels that are forecast as far as the heads reach.
FAR_SHARE = 0.25
# Other models have no state to tell, so the heads must do without it.
STATELESS_SHARE = 0.2
# The share of panels whose calibrator is told what a user might know.
TOLD_SHARE = 0.4
KINDS = ("cases", "admissions", "deaths")


@dataclass(frozen=True, eq=False)
class Hindcasts:
    """Some `examples`, and the ABM's forecasts from their `rows` and `weeks`."""

    examples: Examples
    rows: np.ndarray
    weeks: np.ndarray
    mechanistic: Mechanistic

    def tasks(self, trunk: Arrays) -> Tasks:
        at, steps = (self.rows, self.weeks), self.mechanistic.steps
        found = reading_of(trunk, Inputs(self.examples.weeks, READ_WEEKS), *at, steps)
        found = replace(found, features=np.column_stack([found.features, self.mechanistic.state]))
        days = self.examples.days[self.rows].astype(int) + 7 * self.weeks
        return Tasks.of(found, self.mechanistic, self.examples.outcome(*at, steps), days)


def hindcasts_of(made: Examples, calibrator: sw.Calibrator, rng: np.random.Generator) -> Hindcasts:
    """Forecast from some weeks of a batch's panels."""
    inputs = Inputs(made.weeks, READ_WEEKS)
    rows, weeks = made.origins(inputs)
    is_reported = ~np.isnan(made.weeks.sums[rows, HISTORY_WEEKS + weeks])
    rows, weeks = rows[is_reported], weeks[is_reported]
    runs = rows * READ_WEEKS + weeks // RUN_WEEKS
    chances = importance(inputs, rows, weeks)
    kept = np.isin(runs, rng.choice(runs, RUNS, p=chances / chances.sum()))
    order = np.lexsort((weeks[kept], made.weeks.places[rows[kept]], made.panels[rows[kept]]))
    rows, weeks = rows[kept][order], weeks[kept][order]

    # The ABM must not see a count whole that the trunk sees before its revision.
    counts, cells = made.weeks.counts.copy(), (rows, HISTORY_WEEKS + weeks)
    counts[cells] = np.round(counts[cells] * made.weeks.first_seen[cells][:, None])
    made = replace(made, weeks=replace(made.weeks, counts=counts, first_seen=None))
    parts = [
        _forecasts(made, rows[own], weeks[own], calibrator, rng)
        for own in (made.panels[rows] == number for number in np.unique(made.panels[rows]))
    ]
    mechanistic = Mechanistic.joined(parts)
    mechanistic.state[rng.random(len(rows)) < STATELESS_SHARE] = 0
    return Hindcasts(made, rows, weeks, mechanistic)


def _forecasts(
    made: Examples,
    rows: np.ndarray,
    weeks: np.ndarray,
    calibrator: sw.Calibrator,
    rng: np.random.Generator,
) -> Mechanistic:
    """The forecasts of one panel, each at a few steps. A place's streams follow its lead."""
    week, places = made.weeks.week, made.weeks.places
    counts, step_days = made.weeks.counts.reshape(len(places), -1), 7 // week
    shown = np.isin(places, places[rows]) & (made.panels == made.panels[rows[0]])
    shown = np.flatnonzero(shown & ~np.isnan(counts).all(axis=1))
    first = int(made.days[rows[0]]) - (PRESENT * week - 1) * step_days
    # Where a source has no population, one is made up from the counts before the first forecast.
    so_far = np.nan_to_num(made.weeks.sums[:, : HISTORY_WEEKS + weeks.min() + 1]).max(axis=1)
    guess = (so_far + 50) * np.exp(rng.uniform(5, 10))
    people = np.where(np.isnan(made.populations), guess, made.populations).clip(100, 1.4e9)
    panel = sw.Panel.of(
        sw.Epicurve(
            counts[row],
            dt.date(1970, 1, 1) + dt.timedelta(first),
            step_days,
            str(places[row]),
            int(people[shown[places[shown] == places[row]]].max()),
            stream=f"{KINDS[int(made.weeks.lateness[row])]} {row}",
        )
        for row in shown
    )
    origins = Origins(np.searchsorted(shown, rows), (HISTORY_WEEKS + weeks + 1) * week - 1)
    if rng.random() < FAR_SHARE:
        horizon = REACH[step_days]
        steps = some_steps(len(rows), horizon, step_days, rng)
    else:
        horizon = USUAL_HORIZON[step_days]
        steps = 1 + rng.random((len(rows), horizon)).argsort(axis=1)[:, :STEPS]
    told = made.knowledge[made.panels[rows[0]]] if rng.random() < TOLD_SHARE else {}
    calibration = Calibration(calibrator, Knowledge(**told), PAST_DRAWS)
    return Mechanistic.of(hindcast(panel, origins, horizon, calibration)).at_steps(steps - 1)
