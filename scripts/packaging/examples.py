"""From panels to examples: what a user would have seen of them, and the forecasts to be made."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from panels import (
    FIRST,
    PRESENT,
    READ_WEEKS,
    WEEKS,
    RealPanels,
    Series,
    SimulatedPanels,
    with_other_past,
    with_stream,
)
from simulated_series import law

from abm_sandwich.calibration.windows import latest_reports
from abm_sandwich.heads.corrector import REACH, USUAL_HORIZON
from abm_sandwich.heads.inputs import HISTORY_WEEKS, Inputs
from abm_sandwich.heads.reading import MOST_POINTS_EARLY
from abm_sandwich.heads.weeks import Weeks
from abm_sandwich.model.constants import Reporting
from abm_sandwich.process import schedules
from abm_sandwich.process.blemishes import blemished
from abm_sandwich.process.seasons import YEAR_DAYS
from abm_sandwich.training.trunk import Batch

# A batch has so many real panels, as many simulated ones, and two of new outbreaks.
PANELS = 4
SERIES = 20
# Simulated outbreaks are the prior that early growth goes on. Many real ones look alike, and stall.
# These are their shares of the panels of new outbreaks, by the days in a step.
SIMULATED_OUTBREAKS = {1: 0.5, 7: 0.33}
# The share of panels in which two places have no epidemic, and of weekly streams that are revised.
STEADY_PANELS = 0.15
REVISED_STREAMS = 0.35
# The shares of real and of simulated panels whose earlier years are moved. Worlds vary anyway.
IRREGULAR_REAL, IRREGULAR_SIMULATED = 0.85, 0.4
FORECASTS = 5_000
STEPS = 4
# The most steps ahead, by the days in a step.
LONGEST = {1: REACH[1] + MOST_POINTS_EARLY, 7: REACH[7]}
# Larger counts weigh more in scores, and tell more of the epidemic, up to about this many a week.
AMPLE_COUNT = 3_000
YOUNG_WEEKS = 16


@dataclass(frozen=True, eq=False)
class Examples:
    """What was seen of some panels, and the `truth` (series, points) of all their `WEEKS`.

    Each series has the name of its source, a population, a `first` week to forecast from, the
    day of its last point seen (`days`), and the number of its panel (`panels`). Each panel has
    the `knowledge` that its user might have.
    """

    weeks: Weeks
    truth: np.ndarray
    names: np.ndarray
    populations: np.ndarray
    first: np.ndarray
    days: np.ndarray
    panels: np.ndarray
    knowledge: list[dict[str, Any]]

    def origins(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the weeks from which a forecast might be asked for."""
        week = self.weeks.week
        is_followed = ~np.isnan(self.truth[:, (HISTORY_WEEKS + 1) * week :: week][:, :READ_WEEKS])
        is_begun = np.arange(HISTORY_WEEKS, PRESENT) >= self.first[:, None]
        return np.nonzero(~np.isnan(inputs.present) & is_begun & is_followed)

    def outcome(self, rows: np.ndarray, weeks: np.ndarray, steps: np.ndarray) -> np.ndarray:
        last = (HISTORY_WEEKS + weeks + 1) * self.weeks.week - 1
        return self.truth[rows[:, None], last[:, None] + steps]


def batches(
    real: RealPanels, simulated: SimulatedPanels | None, rng: np.random.Generator
) -> Iterator[Batch]:
    """Yield batches for the trunk without end. Every third is of daily counts."""
    while True:
        for step_days in (7, 7, 1):
            made = examples(real, simulated, step_days, rng)
            inputs = Inputs(made.weeks, READ_WEEKS)
            rows, weeks = made.origins(inputs)
            chances = importance(inputs, rows, weeks)
            chosen = np.sort(rng.choice(len(rows), FORECASTS, p=chances / chances.sum()))
            rows, weeks = rows[chosen], weeks[chosen]
            steps = some_steps(FORECASTS, LONGEST[step_days], step_days, rng)
            yield Batch(inputs, rows, weeks, steps, made.outcome(rows, weeks, steps))


def importance(inputs: Inputs, rows: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """The fourth root of the year's highest count, and more where a series has only just begun.

    Few weeks are a series' first, but that is when many forecasts are asked for.
    """
    highest = np.expm1(inputs.highest[rows, weeks], dtype=float) * inputs.weeks.week
    age = (~np.isnan(inputs.weeks.sums)).cumsum(axis=1)[rows, HISTORY_WEEKS + weeks]
    return np.clip(highest, 0.1, AMPLE_COUNT) ** 0.25 * (1 + YOUNG_WEEKS / (age + 4))


def some_steps(forecasts: int, reach: int, step_days: int, rng: np.random.Generator) -> np.ndarray:
    """All steps but one are within the usual horizon. The last is even in logs up to `reach`."""
    usual = USUAL_HORIZON[step_days]
    near = rng.integers(1, usual + 1, (forecasts, STEPS - 1))
    far = usual * ((reach + 1) / usual) ** rng.random(forecasts)
    return np.column_stack([near, far.astype(int)])


def examples(
    real: RealPanels, simulated: SimulatedPanels | None, step_days: int, rng: np.random.Generator
) -> Examples:
    """Draw the panels of one batch. Without `simulated`, all are real."""
    parts = [
        _seen(_ongoing(source, step_days, rng), step_days, rng)
        for source in (real, simulated or real) * PANELS
    ]
    for _ in range(2):
        source = simulated if simulated and rng.random() < SIMULATED_OUTBREAKS[step_days] else real
        parts.append(_seen(source.outbreaks(SERIES, step_days), step_days, rng))
    weeks = Weeks.joined([part.weeks for part in parts])
    # Some series get the company of strangers, as a place or as a stream.
    is_alone = np.bincount(weeks.streams)[weeks.streams] == 1
    for groups, share in ((weeks.streams, 0.05 + 0.2 * is_alone), (weeks.places, 0.08 * is_alone)):
        moved = np.flatnonzero(rng.random(len(weeks)) < share)
        chances = 1 / np.bincount(groups)[groups]
        groups[moved] = rng.choice(groups, len(moved), p=chances / chances.sum())
    names = ("truth", "names", "populations", "first", "days")
    panels = np.repeat(np.arange(len(parts)), [len(part.weeks) for part in parts])
    return Examples(
        weeks,
        *(np.concatenate([getattr(p, name) for p in parts]) for name in names),
        panels,
        [part.knowledge[0] for part in parts],
    )


def _ongoing(
    source: RealPanels | SimulatedPanels, step_days: int, rng: np.random.Generator
) -> Series:
    """One to three streams, which may be cut short, start late, or have a useless one beside."""
    streams, week = int(rng.choice((1, 2, 3), p=(0.4, 0.45, 0.15))), 7 // step_days
    series = source.ongoing(streams, SERIES if streams == 1 else 26 // streams, step_days)
    if rng.random() < (IRREGULAR_REAL if isinstance(source, RealPanels) else IRREGULAR_SIMULATED):
        series = replace(series, counts=with_other_past(series.counts, week, rng))
    shape, luck = series.counts.shape[1:], rng.random()
    if luck < 0.06:
        series = with_stream(series, source.ongoing(1, shape[0], step_days).counts[0], rng)
    elif luck < 0.12:
        series = with_stream(series, _steady(shape, rng), rng)

    counts = series.counts
    if rng.random() < STEADY_PANELS:
        # The epidemic passes some places by, and their cases have other causes.
        for place in rng.integers(shape[0], size=2):
            counts[:, place] = _steady(counts[:, place].shape, rng)
    if rng.random() < 0.6:
        counts[
            ..., : (FIRST + 24 - int(np.exp(rng.uniform(2, 5.3)))) * week + rng.integers(week)
        ] = np.nan
    if len(counts) > 1 and rng.random() < 0.3:
        counts[rng.integers(len(counts)), :, : (FIRST + rng.integers(-26, 36)) * week] = np.nan
    if len(counts) > 1 and rng.random() < 0.2:
        counts[rng.integers(len(counts)), rng.random(shape[0]) < 0.3] = np.nan
    return series


def _steady(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Counts that scatter around one level for ever."""
    size, mean = np.exp(rng.uniform(0, 8, 2))
    return rng.poisson(rng.gamma(size, mean / size, shape))


def _seen(series: Series, step_days: int, rng: np.random.Generator) -> Examples:
    """Blemish the reports, hide the calendar, and part the places into files."""
    streams, places, _ = series.counts.shape
    week, counts = 7 // step_days, series.counts.reshape(streams * places, -1)
    stream, place = np.divmod(np.arange(len(counts)), places)
    seen = _blemished(counts[:, : PRESENT * week], step_days, rng)
    for number in np.flatnonzero(rng.random(streams) < 0.15):
        # A whole stream is now and then a week or two behind.
        is_late = np.convolve(rng.random(PRESENT) < 0.06, np.ones(rng.integers(1, 3)), "same") > 0
        seen[np.ix_(stream == number, is_late.repeat(week))] = np.nan
    file_size = series.file_size or rng.choice((1, 3, places), p=(0.18, 0.1, 0.72))

    days = series.last_days[place] - 7 * (WEEKS - PRESENT)
    # Seasons come early or late, and in the south half a year later.
    season = days + rng.normal(0, 14) + YEAR_DAYS / 2 * (series.has_holidays and rng.random() < 0.1)
    # In some streams the newest counts fall short, and in some weeks they do so in all places.
    is_revised = rng.random((streams, 1)) < REVISED_STREAMS * (week == 1)
    size = is_revised * rng.gamma(3, law().reporting.revision_size / 3, (streams, PRESENT))
    shortfall = rng.exponential(size[stream])
    weeks = Weeks(
        counts=seen.reshape(len(seen), PRESENT, week),
        streams=stream * places + place // file_size,
        places=place,
        lateness=series.lateness[stream] * (rng.random() < 0.7),
        season=season if rng.random() < 0.45 else days * np.nan,
        holidays=days if series.has_holidays and rng.random() < 0.8 else days * np.nan,
        first_seen=np.exp(-shortfall, dtype=np.float32),
    )
    truth = _unbatched(counts, week) if series.has_holidays else counts
    names, first = (np.full(len(counts), value) for value in (series.name, series.first))
    return Examples(
        weeks, truth, names, series.populations[place], first, days, 0 * place, [series.knowledge]
    )


def _blemished(counts: np.ndarray, step_days: int, rng: np.random.Generator) -> np.ndarray:
    """The reports with holidays, batches and gaps in their last two years."""
    seen, reporting = counts.copy(), _reporting(step_days)
    recent = seen[:, -104 * 7 // step_days :]
    is_missing = np.isnan(recent) | schedules.gaps(reporting, None, *recent.T.shape, rng).T
    recent[:] = blemished(reporting, np.nan_to_num(recent.T).astype(float), step_days, rng).T
    recent[is_missing] = np.nan
    return seen


@cache
def _reporting(step_days: int) -> Reporting:
    """Weekly counts come in batches less often."""
    daily = law().reporting
    return replace(daily, batched_share=daily.batched_share / (6 if step_days == 7 else 1))


def _unbatched(counts: np.ndarray, week: int) -> np.ndarray:
    """Spread each real batch back over the zeros before it. Weekends stay as they are."""
    truth = counts.copy()
    part = truth[:, HISTORY_WEEKS * week :]
    marks, position = np.where(part == 0, np.nan, 0), np.arange(part.shape[1])
    before = latest_reports(marks)
    after = position[-1] - latest_reports(marks[:, ::-1])[:, ::-1]
    after = np.minimum(after, position[-1])
    previous = np.take_along_axis(before, np.maximum(after - 1, 0), axis=1)
    points = np.maximum(after - previous, 1)
    mean = np.take_along_axis(part, after, axis=1) / points
    was_active = np.take_along_axis(part, np.maximum(previous, 0), axis=1) >= 5
    is_batch = was_active & (points > 1 + week // 3) & (points <= 4 * week) & (mean >= 5)
    part[is_batch] = mean[is_batch].round()
    return truth
