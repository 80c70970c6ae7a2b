"""Turn an ABM's runs from day 1 into the forecasts that they imply from later dates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.matching import observed_counts, series_rows
from abm_sandwich.evaluation.reforecasts import as_they_stood
from abm_sandwich.evaluation.samples import sample_quantiles
from abm_sandwich.evaluation.units import log_offset
from abm_sandwich.forecasting.table import day_numbers, is_dated, series_columns, table_columns
from abm_sandwich.model.days import day_number

# The runs' record is taken from origins a week apart, this far back: older days tell little
# of how far the runs have strayed by now.
PAST_WEEKS = 8


def starts_with_the_counts(table: pd.DataFrame, curves: Sequence[Epicurve]) -> bool:
    """Tell whether no count precedes any of these forecasts, while some lie within them."""
    first = min(day_number(curve.start) for curve in curves)
    last = max(day_number(curve.end) for curve in curves)
    dates = day_numbers(table["date"])
    return bool(day_numbers(table["origin"]).max() < first and dates.min() <= last)


def from_later_origins(
    table: pd.DataFrame,
    samples: pd.DataFrame,
    observed: Sequence[Epicurve],
    snapshots: Snapshots | None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Make forecast tables from the last count and the weeks before it, and the latest samples.

    The first table is the runs as they are. In the second and in the samples, each run is scaled
    to meet the counts of the week up to the origin.
    """
    curves = [observed[row] for row in np.unique(series_rows(table, observed)) if row >= 0]
    last = max(day_number(curve.end) for curve in curves)
    step, dates = curves[0].step_days, day_numbers(table["date"])
    if dates.max() <= last:
        raise InputError(
            "The runs end no later than the counts, so they forecast nothing. Run the model for "
            "longer, or cut the counts with --until."
        )
    paths = samples if len(samples) else table.assign(run="")
    origins = [o for o in range(last - 7 * PAST_WEEKS, last, 7) if o - 6 >= dates.min()]
    plain, scaled = [], []
    for origin in [*origins, last]:
        known = as_they_stood(observed, snapshots, origin)[0]
        ratios = _ratios(paths, known, origin)
        ahead = day_numbers(paths["date"]) - origin
        is_kept = (ahead > 0) & ((ahead <= last - origin) | (origin == last))
        day = np.datetime64(origin, "D") if is_dated(table["date"]) else origin
        later = paths[is_kept].assign(origin=day, horizon=ahead[is_kept] // step)
        joined = later.assign(value=later["value"] * ratios[is_kept])
        plain.append(later)
        scaled.append(joined)

    def as_table(parts: list[pd.DataFrame]) -> pd.DataFrame:
        rows = pd.concat(parts, ignore_index=True)
        rows = sample_quantiles(rows) if len(samples) else rows
        return rows[table_columns(rows)].reset_index(drop=True)

    return as_table(plain), as_table(scaled), joined if len(samples) else samples


def _ratios(paths: pd.DataFrame, known: Sequence[Epicurve], origin: int) -> pd.Series:
    """For each row, the last week's counts ÷ its run's, or without runs ÷ the median's."""
    days, run = day_numbers(paths["date"]), [*series_columns(paths), "run"]
    week = paths[(days > origin - 7) & (days <= origin)]
    if not known or week.empty:
        return pd.Series(1.0, paths.index)
    rows = series_rows(week, known)
    counts = observed_counts(day_numbers(week["date"]), rows, known)
    # What keeps a ratio finite is one case, or for a share the smallest that was seen.
    least = np.array([*(log_offset(c.counts[day_numbers(c.dates) <= origin]) for c in known), 1])
    week = week.assign(count=counts, least=least[rows])
    week = week.groupby([*run, "date"])[["count", "value", "least"]].median().dropna()
    sums = week.groupby(run).agg({"count": "sum", "value": "sum", "least": "max"})
    ratio = (sums["count"] + sums["least"]) / (sums["value"].clip(lower=0) + sums["least"])
    return paths.join(ratio.rename("ratio"), on=run)["ratio"].fillna(1.0)
