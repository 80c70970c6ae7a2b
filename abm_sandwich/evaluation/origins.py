"""Work out each forecast's origin, the last date whose count the forecaster could know."""

import numpy as np
import pandas as pd

from abm_sandwich.errors import InputError


def with_origins(rows: pd.DataFrame, step_days: int | None, source: str) -> pd.DataFrame:
    """Fill in `origin`, `date`, `horizon` and `made`, all in day numbers.

    `rows` has `model`, a series' keys, `date` or `horizon` or both, and perhaps either `origin` or
    `made`, the day the forecast was made. `step_days` serves where they do not show their step.
    """
    anchor = rows.get("origin", rows.get("made"))
    if "date" in rows:
        step = _shown_step(rows, anchor) or step_days or 1
    elif anchor is None or "horizon" not in rows:
        raise InputError(
            f"{source} does not say which dates it forecasts. Give it a date column, or "
            "forecast_date and horizon columns."
        )
    elif step_days is None:
        raise InputError(
            f"{source} does not say whether its horizon counts days or weeks. Add a date column, "
            "or give step_days."
        )
    else:
        step = step_days
        rows = rows.assign(date=anchor + step * rows["horizon"])

    if "origin" in rows:
        origin = rows["origin"]
    elif "made" in rows:
        origin = _before_made(rows, step)
    elif "horizon" in rows:
        # Where horizon 0 is forecast too, its count was not known.
        origin = rows["date"] - step * (rows["horizon"] + (rows["horizon"].min() < 1))
    else:
        origin = rows.groupby(["model", "location", "stream"])["date"].transform("min") - step
    horizon = -((origin - rows["date"]) // step)
    origin = rows["date"] - step * horizon
    return rows.assign(origin=origin, horizon=horizon, made=origin if anchor is None else anchor)


def _shown_step(rows: pd.DataFrame, anchor: pd.Series | None) -> int | None:
    if anchor is not None and "horizon" in rows:
        for step in (1, 7):
            if rows["horizon"].any() and (rows["date"] - anchor == step * rows["horizon"]).all():
                return step
    spans = rows["date"] - rows.groupby("location")["date"].transform("min")
    if not spans.any():
        return None
    return 1 if (spans % 7).any() else 7


def _before_made(rows: pd.DataFrame, step: int) -> pd.Series:
    """Return the last date strictly before a forecast was made, whose count was then complete."""
    made = rows["made"]
    origin = made - 1 - (made - 1 - rows["date"]) % step
    # A forecast that opens with a week dated a few days ago did not know that week either:
    # weeks may be dated by their first day.
    first = rows.groupby(["model", "location", "made"])["date"].transform("min")
    origin = np.minimum(origin, (first - step).where(first > made - step, origin))
    if "horizon" not in rows:
        return origin
    # Where counts come out late, horizon 1 may be a week that was over but not yet reported.
    zero = rows["date"] - step * rows["horizon"]
    is_in_steps = zero.groupby([rows["model"], made]).transform("nunique") == 1
    return np.minimum(origin, zero.where(is_in_steps & (made - zero < 3 * step), origin))
