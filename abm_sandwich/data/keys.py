"""Tell series apart by location, age group and stream, in tables and in messages."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.model.age_groups import ALL_AGES


def key_columns(curves: Sequence[Epicurve]) -> tuple[str, ...]:
    """Return the keys that tables show: `age_group` if there are ages, `stream` if several."""
    has_ages = any(curve.age_group != ALL_AGES for curve in curves)
    has_streams = len({curve.stream for curve in curves}) > 1
    return ("location", *["age_group"] * has_ages, *["stream"] * has_streams)


def key_table(
    curves: Sequence[Epicurve], repeats: ArrayLike = 1, columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Tabulate the key `columns`, with each curve's row `repeats` times in succession."""
    keys = pd.DataFrame([curve.key for curve in curves], columns=list(SeriesKey._fields))
    rows = np.repeat(np.arange(len(curves)), np.asarray(repeats, dtype=np.int64))
    return keys[list(columns or key_columns(curves))].iloc[rows].reset_index(drop=True)


def with_keys(
    frames: Iterable[pd.DataFrame], curves: Sequence[Epicurve], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Join one table for each curve, with the key `columns` in front in place of their own."""
    frames = list(frames)
    rest = pd.concat(frames, ignore_index=True)
    rest = rest.drop(columns=list(SeriesKey._fields), errors="ignore")
    return pd.concat([key_table(curves, [len(f) for f in frames], columns), rest], axis=1)


def rows_by(curves: Sequence[Epicurve], *fields: str) -> dict[tuple[str, ...], list[int]]:
    """Group the curves' positions by these fields of their keys, in order of appearance."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for row, curve in enumerate(curves):
        groups.setdefault(tuple(getattr(curve, name) for name in fields), []).append(row)
    return groups


def by_stream(curves: Sequence[Epicurve]) -> dict[str, list[Epicurve]]:
    """Return each stream's curves, in order of appearance."""
    groups = rows_by(curves, "stream")
    return {stream: [curves[row] for row in rows] for (stream,), rows in groups.items()}


def by_location(curves: Sequence[Epicurve]) -> list[Epicurve]:
    """Put each location's curves together, and otherwise keep their order."""
    return [curves[row] for rows in rows_by(curves, "location").values() for row in rows]


def series_name(curve: Epicurve | SeriesKey, columns: Sequence[str]) -> str:
    """Name a series in a message, as `Ohio, ages 65+, deaths`, by the panel's key `columns`."""
    ages = [f"ages {curve.age_group}"] * (curve.age_group != ALL_AGES)
    place = curve.name if isinstance(curve, Epicurve) else curve.location
    return ", ".join([place, *ages, *[curve.stream] * ("stream" in columns)])
