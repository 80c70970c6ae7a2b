"""Correcting the forecasts of any other model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.foreign import ForeignForecasts
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.forecasting.table import COLUMNS, check_table, day_numbers
from abm_sandwich.pipeline import learning
from abm_sandwich.pipeline.rounds import Round, next_round
from abm_sandwich.progress import progress_bar

MAX_ROUNDS = 8
# A smaller gain is as likely to be chance.
LEAST_GAIN = 0.02
SUFFIX = "-corrected"


@dataclass(frozen=True, eq=False, repr=False)
class Correction:
    """`forecasts` are the latest ones: corrected if `is_corrected`, and else the input.

    `backtest` holds past forecasts before and after a correction that had not seen their outcomes,
    and `scores` compare the two. All but `scores` are forecast tables.
    """

    forecasts: pd.DataFrame
    backtest: pd.DataFrame
    scores: pd.DataFrame
    is_corrected: bool
    verdict: str
    observed: Sequence[Epicurve]
    seed: int = 0

    def __repr__(self) -> str:
        return f"Correction({self.verdict})"

    def to_frame(self) -> pd.DataFrame:
        return self.forecasts


def correct(
    forecasts: pd.DataFrame,
    observed: Sequence[Epicurve],
    *,
    snapshots: Snapshots | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Correction:
    """Learn from the past forecasts in one model's forecast table, and correct its latest.

    With `snapshots`, each correction sees the counts as they stood at its date.
    """
    check_table(forecasts)
    forecasts = forecasts.reset_index(drop=True)
    model, *others = forecasts["model"].unique()
    if others:
        raise InputError(f"Correct one model at a time; these are {model}, {', '.join(others)}.")
    foreign = ForeignForecasts.of(forecasts, observed, snapshots)
    today = int(day_numbers(forecasts["origin"]).max())
    latest = forecasts.loc[day_numbers(forecasts["origin"]) == today, COLUMNS].reset_index(
        drop=True
    )

    rounds = _walk_forward(foreign, today, seed, progress)
    after = forecasts.iloc[:0][COLUMNS]
    if rounds:
        quantiles = np.concatenate([done.quantiles["sandwich"] for done in rounds])
        rows = np.concatenate([done.tasks.features.index for done in rounds])
        after = foreign.table_with(rows, quantiles)
    before = forecasts.loc[after.index, COLUMNS]
    both = pd.concat([before, after.assign(model=model + SUFFIX)], ignore_index=True)

    # The decision is part of today's forecast, so it rests on outcomes known today.
    judged = both[day_numbers(both["date"]) <= today]
    if not any(done.tasks.is_known_by(today).any() for done in rounds):
        verdict = f"{learning.TOO_LITTLE_HISTORY} and test them, so the input is returned."
        return Correction(latest, both, pd.DataFrame(), False, verdict, observed, seed)
    ratio = score(judged, foreign.counts_on(today), baseline=model).set_index("model")[
        "relative_wis"
    ][model + SUFFIX]
    is_corrected = bool(ratio < 1 - LEAST_GAIN)
    verdict = f"In the backtest, correction gives {ratio:.3f} of the input's error (WIS)"
    if is_corrected:
        chosen = day_numbers(forecasts["origin"]) == today
        latest["value"] = (
            after["value"].reindex(forecasts.index[chosen]).fillna(forecasts["value"]).to_numpy()
        )
        verdict += ", so the forecasts are corrected."
    else:
        verdict += ". That is no clear gain, so the input is returned."
    scores = score(both, observed, baseline=model)
    return Correction(latest, both, scores, is_corrected, verdict, observed, seed)


def _walk_forward(foreign: ForeignForecasts, today: int, seed: int, progress: bool) -> list[Round]:
    """Refit at a few dates; each fit serves the forecasts up to the next."""
    origins = np.unique(foreign.tasks.origin)
    first = next(
        (
            i
            for i, day in enumerate(origins)
            if learning.is_enough(foreign.as_of(day).known_by(day))
        ),
        None,
    )
    if first is None:
        return []
    cutoffs = np.unique(
        origins[np.linspace(first, len(origins) - 1, MAX_ROUNDS).round().astype(int)]
    )
    rounds: list[Round] = []
    with progress_bar("Correcting", len(cutoffs), progress) as advance:
        for cutoff, stop in zip(cutoffs, [*cutoffs[1:], today + 1], strict=True):
            tasks = foreign.as_of(cutoff)
            rounds = [
                replace(done, tasks=tasks[done.tasks.features.index.to_numpy()]) for done in rounds
            ]
            wanted = tasks[(tasks.origin >= cutoff) & (tasks.origin < stop)]
            rounds.append(next_round(tasks.known_by(cutoff), wanted, cutoff, rounds, seed))
            advance(1)
    return rounds
