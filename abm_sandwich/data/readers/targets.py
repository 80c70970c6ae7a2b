"""Pick one target from a hub's file of observed data."""

import pandas as pd

from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import source_of
from abm_sandwich.data.readers.strata import choice
from abm_sandwich.errors import InputError

ORACLE_VALUE = "oracle_value"
_OUTPUT_COLUMNS = ["horizon", "output_type", "output_type_id"]


def is_count_target(target: str) -> bool:
    """Tell whether a target's name or unit is that of a count, and not of a share or rate."""
    return named_measure(target) == "count"


def one_target(table: pd.DataFrame, stream_column: str | None = None) -> pd.DataFrame:
    """Reduce a hub's `time-series` or `oracle-output` to its only target, or its only count.

    Any other table stays as it is, and so do targets that are to be streams.
    """
    if ORACLE_VALUE in table:
        table = _observations(table)
    is_hubs = {"target", "observation"} <= set(table) and not stream_column
    if not is_hubs or len(targets := table["target"].unique()) == 1:
        return table
    if len(counts := list(filter(is_count_target, targets))) != 1:
        raise choice(table["target"])
    table = table[table["target"] == counts[0]]
    note = f"Read the target {counts[0]!r}. For another, give --where target=NAME."
    table.attrs["notes"] += (note,)
    return table


def _observations(rows: pd.DataFrame) -> pd.DataFrame:
    """Without categories, peaks, or the repeats for each horizon and output type."""
    if "output_type" in rows:
        rows = rows[~rows["output_type"].isin(["pmf", "cdf"])]
    if "target_end_date" in rows:
        rows = rows[~rows["target_end_date"].isin(["", "NA"])]
    if rows.empty:
        raise InputError(f"{source_of(rows)} has no weekly values there, only categories.")
    rows = rows.drop(columns=_OUTPUT_COLUMNS, errors="ignore").drop_duplicates()
    return rows.rename(columns={ORACLE_VALUE: "observation"})
