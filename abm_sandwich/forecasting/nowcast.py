"""A nowcast of some curves, and its table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import key_table
from abm_sandwich.data.nowcast.draws import eventual_counts_and_notes
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.data.vintages import Floats, last_days, on_days
from abm_sandwich.engine.batch import checked_seed
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.forecasting.levels import LEVELS

DRAWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Nowcast:
    """Joint `draws` (draws, series, steps) of the eventual counts of the curves' last steps."""

    curves: Sequence[Epicurve]
    draws: Floats
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        _, series, steps = self.draws.shape
        return f"Nowcast({series} series, the last {steps} {self.curves[0].unit}s)"

    @property
    def dates(self) -> pd.Index:
        """The date, or the day number, of each step that is nowcast."""
        days = last_days(self.curves, self.draws.shape[2])
        return pd.Index(days.astype("datetime64[D]") if self.curves[0].is_dated else days)

    @property
    def reported(self) -> Floats:
        """The counts (series, steps) as they have been reported so far."""
        return _reported(self.curves, self.draws.shape[2])

    def quantiles(self, levels: ArrayLike = LEVELS) -> Floats:
        """Return the quantiles (series, steps, levels), NaN where nothing was reported."""
        quantiles = np.quantile(
            self.draws, np.asarray(levels, float), axis=0, method="inverted_cdf"
        )
        return np.moveaxis(quantiles, 0, -1)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate `location, date, quantile, value`, with any `age_group` and `stream`."""
        labels = [range(len(self.curves)), self.dates, LEVELS]
        rows = pd.MultiIndex.from_product(labels, names=[None, "date", "quantile"])
        values = pd.Series(self.quantiles().ravel(), rows, name="value").dropna()
        keys = key_table(self.curves).iloc[values.index.get_level_values(0)]
        return keys.reset_index(drop=True).join(values.droplevel(0).reset_index())


def nowcast(snapshots: Snapshots, *, draws: int = DRAWS, seed: int = 0) -> Nowcast:
    """Estimate what the newest counts of the `snapshots` will be once late reports are in.

    It covers the dates that are still being revised, and at least the last four weeks.
    """
    if len(snapshots) < 2:
        raise InputError(
            "A nowcast learns from how earlier counts were revised, and there is only one version "
            "of them. Give a table with an 'as_of' or 'report_date' column, or a folder of "
            "snapshots."
        )
    curves, draws = snapshots[-1], whole_number("draws", draws, 1, 10**6)
    revised, notes = eventual_counts_and_notes(curves, snapshots[:-1], draws, checked_seed(seed))
    month = min(28 // curves[0].step_days, max(map(len, curves)))
    if revised.shape[2] >= month:
        return Nowcast(curves, revised, notes)
    eventual = np.tile(_reported(curves, month), (draws, 1, 1))
    eventual[..., month - revised.shape[2] :] = revised
    return Nowcast(curves, eventual, notes)


def _reported(curves: Sequence[Epicurve], steps: int) -> Floats:
    return on_days(curves, last_days(curves, steps))
