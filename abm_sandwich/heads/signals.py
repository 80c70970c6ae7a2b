"""What further streams, covariates and a history add to the forecasts of a file's own past."""

from dataclasses import dataclass, replace

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import rows_by
from abm_sandwich.data.panel import Array, Panel
from abm_sandwich.heads.adaptation import PAST_WEEKS, mean_wis, past_origins
from abm_sandwich.heads.corrector import USUAL_HORIZON, Corrector
from abm_sandwich.heads.network import ML_ALONE
from abm_sandwich.heads.tasks import Mechanistic
from abm_sandwich.heads.weeks import Weeks

# Fewer weeks of past forecasts than this tell nothing of a signal's worth.
FEWEST_WEEKS = 8
# Chance alone moves a score by about this share.
NOTABLE_GAIN = 0.02
# So many of the largest places are looked at, which bounds the time.
MOST_PLACES = 24
_MOST_LEAD_WEEKS = 5
_LEAD_HISTORY_WEEKS = 156
# Two streams whose changes never correlate by this much have no lead over each other.
_RELATED = 0.4


@dataclass(frozen=True)
class Signal:
    """A further "stream", a "covariate" or a "history", as its `role` says.

    It moves `lead_days` before the first stream. `relative_wis` is the first stream's score with it
    over that without it. Either is NaN where the file cannot tell.
    """

    signal: str
    role: str
    lead_days: float
    relative_wis: float
    used: bool

    @property
    def note(self) -> str:
        """Whether it helped, in words."""
        subject = "The history" if self.role == "history" else f"The {self.role} {self.signal}"
        if np.isnan(self.relative_wis):
            fate = "is used, but there is" if self.used else "is not used: there is"
            return f"{subject} {fate} too little past to tell whether it helps."
        verdict = "helped, and is used" if self.used else "did not help, and is not used"
        return (
            f"{subject} {verdict}. With it, forecasts of the file's own past had "
            f"{self.relative_wis:.2f} of the error (WIS) without it."
        )


def stream_signals(corrector: Corrector, panel: Panel, incomplete: int | None) -> list[Signal]:
    """Measure each further stream, by forecasting the last year again without it.

    The head that needs no ABM does that, so one pass of the trunk gives the whole year.
    """
    first, *others = dict.fromkeys(curve.stream for curve in panel)
    if not others:
        return []
    places = [rows for rows in rows_by(panel, "location", "age_group").values() if len(rows) > 1]
    places = [rows for rows in places if panel[rows[0]].stream == first]
    places.sort(key=lambda rows: -np.nansum(panel.counts[rows[0]]))
    curves = [panel[row] for rows in places[:MOST_PLACES] for row in rows]
    if not curves or not corrector.trunk:
        return [Signal(name, "stream", np.nan, np.nan, bool(corrector.trunk)) for name in others]
    whole = Panel.of(curves)
    origins = past_origins(whole, PAST_WEEKS, len(whole) * PAST_WEEKS, incomplete)

    def wis(without: str | None) -> float:
        if len(np.unique(origins.positions)) < FEWEST_WEEKS:
            return np.nan
        shown = Panel.of(_blank(c) if c.stream == without else c for c in whole)
        tasks = corrector.tasks(shown, Mechanistic.absent(origins, USUAL_HORIZON[panel.step_days]))
        return mean_wis(tasks, corrector.changes(tasks, [ML_ALONE])[ML_ALONE]) + 1e-9

    with_all = wis(None)
    return [Signal(n, "stream", lead_days(whole, n), with_all / wis(n), True) for n in others]


def lead_days(panel: Panel, stream: str) -> float:
    """Find by how many days a stream's changes come before the first stream's; NaN if unrelated.

    It is the lag at which the changes over two weeks correlate best, in all places together. A
    parabola through the three best weeks gives the days.
    """
    rows = {key: row for row, key in enumerate(panel.keys)}
    pairs = [
        (rows[own], row)
        for key, row in rows.items()
        if key.stream == stream and (own := key._replace(stream=panel[0].stream)) in rows
    ]
    sums = Weeks.of(panel, len(panel.days) - 1, _LEAD_HISTORY_WEEKS).sums
    # Roots let the waves count for more than the chance among the few cases between them.
    roots = np.sqrt(sums / (np.fmax.reduce(sums, axis=1, keepdims=True) + 1))
    ours, theirs = (roots[:, 2:] - roots[:, :-2])[np.array(pairs, int).reshape(-1, 2).T]
    most = _MOST_LEAD_WEEKS
    theirs = np.pad(theirs, ((0, 0), (most, most)), constant_values=np.nan)
    fits = [_correlation(ours, theirs[:, lag : lag + ours.shape[1]]) for lag in range(2 * most + 1)]
    best = int(np.argmax(fits))
    if fits[best] < _RELATED or best in (0, 2 * most):
        return np.nan
    before, top, after = fits[best - 1 : best + 2]
    return float(
        round(7 * (most - best - (before - after) / (2 * (before - 2 * top + after) - 1e-9)))
    )


def _correlation(first: Array, second: Array) -> float:
    is_known = ~np.isnan(first + second)
    if is_known.any(axis=0).sum() < FEWEST_WEEKS:
        return 0.0
    first, second = first[is_known], second[is_known]
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _blank(curve: Epicurve) -> Epicurve:
    return replace(curve, counts=curve.counts * np.nan)
