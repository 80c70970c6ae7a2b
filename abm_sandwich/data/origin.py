"""Give all locations one forecast origin."""

from collections.abc import Sequence

import numpy as np

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.days import Day, day_number

STALE_WEEKS = 8


def share_origin(curves: Sequence[Epicurve]) -> tuple[list[Epicurve], list[str]]:
    """Extend the curves to the last date of any, and return them with notes on the late ones.

    A late location gets missing counts up to that date, and a note of its own too. A stale one,
    whose last report is more than eight weeks before the latest of all, is left out. A curve with
    no report at all is kept, for calibration to refuse.
    """
    origin = max((curve.end for curve in curves), key=day_number)
    lasts = [_last_report(curve) for curve in curves]
    latest = max((day_number(last) for last in lasts if last is not None), default=0)
    current, notes = [], []
    for curve, last in zip(curves, lasts, strict=True):
        behind = 0 if last is None else latest - day_number(last)
        if behind > 7 * STALE_WEEKS:
            notes.append(
                f"{curve.location} is stale and gets no forecast: its last report, of {last}, is "
                f"more than {STALE_WEEKS} weeks before the others'."
            )
            continue
        curve = curve.between(0, curve.days_to(origin) // curve.step_days + 1)
        if behind:
            notes.append(
                f"{curve.location} is late: its last report is of {last}. Its forecast starts "
                f"after {curve.end}, with the time since that report treated as missing."
            )
            curve = curve.with_note(notes[-1])
        current.append(curve)
    return current, notes


def _last_report(curve: Epicurve) -> Day | None:
    reported = np.flatnonzero(~np.isnan(curve.counts))
    return curve.day_at(reported[-1]) if reported.size else None
