"""Which of a file's signals lead, and what each added to the forecast, in plain sentences."""

import math

import pandas as pd

from abm_sandwich.report.wording import counted, percent, stream_label

# A lead of fewer days, or a smaller change of the error, is within chance.
LEAD_DAYS, CHANGE = 2, 0.02


def describe_signals(signals: pd.DataFrame, first: str) -> list[tuple[str, str]]:
    """Pair each signal of `SandwichResult.signals` with what it does for the `first` stream."""
    return [
        (stream_label(row.signal), f"{_lead(row.lead_days, first)}{_gain(row, first)}")
        for row in signals.itertuples()
    ]


def _lead(days: float, first: str) -> str:
    if math.isnan(days):
        return ""
    if abs(days) < LEAD_DAYS:
        return f"So far it has moved together with {first}. "
    verb = "led" if days > 0 else "followed"
    return f"So far it has {verb} {first} by about {counted(round(abs(days)), 'day')}. "


def _gain(row: pd.Series, first: str) -> str:
    unused = "" if row.used else " It was not used."
    if math.isnan(row.relative_wis):
        return f"There is too little past to tell what it adds.{unused}"
    if abs(change := row.relative_wis - 1) < CHANGE:
        return f"On the file's own past, it made no difference to forecasts of {first}.{unused}"
    return (
        f"On the file's own past, forecasts of {first} erred {percent(abs(change))} "
        f"{'less' if change < 0 else 'more'} with it than without.{unused}"
    )
