"""What the trunk and the heads are told of a date."""

from functools import cache

import numpy as np

from abm_sandwich.data.panel import Array
from abm_sandwich.process.seasons import YEAR_DAYS, harmonics

# Days from 1 January around which the holidays that end the year change contacts and reports.
HOLIDAYS = (-36, -11, -4, 3, 10, 17)


def calendar(season: Array, holidays: Array) -> list[Array]:
    """Describe days since 1970 by the seasons' waves, and by their nearness to the holidays."""
    seasons, near = _calendar_by_day()
    return [
        column
        for table, days in ((seasons, season), (near, holidays))
        for column in table[:, np.where(np.isnan(days), -1, _day_of_year(days)).astype(int)]
    ]


def _day_of_year(days: Array) -> Array:
    return days - np.floor(days / YEAR_DAYS) * YEAR_DAYS


@cache
def _calendar_by_day() -> tuple[Array, Array]:
    """Tables (inputs, days of the year), with a last column of zeros for no date."""
    days = np.arange(366)
    distances = (days - np.array(HOLIDAYS)[:, None] + YEAR_DAYS / 2) % YEAR_DAYS - YEAR_DAYS / 2
    near = 2 * np.maximum(1 - np.abs(distances) / 7, 0)
    seasons, near = (np.pad(table, ((0, 0), (0, 1))) for table in (harmonics(days), near))
    return seasons.astype(np.float32), near.astype(np.float32)
