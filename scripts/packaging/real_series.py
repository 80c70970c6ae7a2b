"""The real series on which the packaged heads are trained."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from abm_sandwich.heads.weeks import LATENESS
from abm_sandwich.model.streams import stream_kind

CUTOFF = dt.date(2023, 6, 30)
# The files of each collection. Those that only repeat another's series are left out.
COLLECTIONS = {
    "tycho": ["corpus/tycho_us"],
    "jhu": ["corpus/jhu_covid_daily"],
    "canada": ["corpus/canada_covid_daily"],
    "italy": ["corpus/italy_ili"],
    "outbreaks": ["corpus/outbreaks_daily", "corpus/outbreaks_weekly"],
    "us signals": ["signals/us_ili_lab", "signals/us_nssp_nhsn", "signals/us_nwss"],
    "us covid": ["signals/us_covid_daily"],
    "us admissions": ["ages/us_flusurv", "ages/us_rsvnet"],
    "us ages": ["ages/us_ilinet"],
    "france": ["signals/france_covid_daily"],
    "germany": ["signals/germany_respiratory", "signals/germany_covid_daily"],
    "germany ages": ["ages/germany_respinow", "ages/germany_covid"],
    "hong kong": ["signals/hongkong_flu"],
    "taiwan": ["ages/taiwan_ili"],
    "dengue": ["more/opendengue_weekly"],
    "colombia": ["more/colombia_zika_chik"],
    "singapore": ["more/singapore_weekly"],
    "copenhagen": ["more/copenhagen_cholera_1853"],
}
# Series are set aside by what they contain, in whichever file: a disease, and a pattern of places.
# The benchmarks score on these, or on a part of them, so nothing is trained on them.
SCORED = {
    "covid19": "IT-|Italy",
    "dengue": "Puerto Rico|United States",
    "zika": "CO-Cundinamarca$|.*Girardot",
}
# Users' series come from systems that the heads have never met. So the blend is fitted on these,
# which the trunk never sees, with heads that were fitted without them.
HELD_OUT = {"covid19": "CA-|Canada|FR|France", "ili": "IT-", "pertussis": "", "": "Singapore"}
# These do not follow new cases.
OTHER_STREAMS = "tests|all_visits|discharges|7day_sum|positives_[ab]|icu_occupancy|school"
SHARES = "share|positivity|per_|wastewater"
# A series of one of these diseases starts with its outbreak, if it starts before the last date.
EMERGING = ("ebola", "zika", "chikungunya", "cholera", "mpox", "sars", "covid19")
LAST_EMERGENCE = {"covid19": dt.date(2020, 3, 15)}
# An outbreak has begun once it has so many cases in eight weeks, after half a year of almost none.
OUTBREAK_CASES = 10
EPOCH = pd.Timestamp(0)


@dataclass(frozen=True, eq=False)
class Source:
    """One disease's `counts` (streams, places, points) from `first_day` (days since 1970) on."""

    collection: str
    disease: str
    is_held_out: bool
    counts: np.ndarray
    lateness: np.ndarray
    populations: np.ndarray
    first_day: int
    step_days: int

    @cached_property
    def weekly(self) -> "Source":
        """The same series as the sums of whole weeks."""
        if self.step_days == 7:
            return self
        weeks = self.counts.shape[2] // 7
        sums = self.counts[..., : 7 * weeks].reshape(*self.counts.shape[:2], weeks, 7).sum(axis=3)
        return replace(self, counts=sums, first_day=self.first_day + 6, step_days=7)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The mean weekly count (streams, places, weeks) of the year up to each week, or 0."""
        counts = self.weekly.counts
        table = pd.DataFrame(counts.reshape(-1, counts.shape[2]).T)
        return np.nan_to_num(table.rolling(52, min_periods=1).mean().T).reshape(counts.shape)

    @cached_property
    def onsets(self) -> np.ndarray:
        """The stream, place and week (onsets, 3) in which each outbreak has begun."""
        counts = self.weekly.counts
        starts = np.argmax(~np.isnan(counts), axis=2)[..., None]
        last = (pd.Timestamp(LAST_EMERGENCE.get(self.disease, CUTOFF)) - EPOCH).days
        is_new = (self.disease in EMERGING) & (self.first_day + 7 * starts <= last)
        padded = np.pad(np.nan_to_num(counts), ((0, 0), (0, 0), (35, 0))).cumsum(axis=2)
        recent, earlier = (
            padded[..., 35:] - padded[..., 27:-8],
            padded[..., 27:-8] - padded[..., 1:-34],
        )
        reports = np.pad(~np.isnan(counts), ((0, 0), (0, 0), (35, 0))).cumsum(axis=2)
        was_watched = reports[..., 27:-8] - reports[..., 1:-34] > 13
        was_watched |= is_new & (np.arange(counts.shape[2]) < starts + 34)
        has_begun = (recent >= OUTBREAK_CASES) & (earlier < OUTBREAK_CASES) & was_watched
        return np.argwhere(has_begun & np.diff(has_begun, axis=2, prepend=False))


def read_sources(data: Path) -> Iterator[Source]:
    """Read every collection up to the cut-off, without what the benchmarks score on."""
    for collection, files in COLLECTIONS.items():
        rows = pd.concat([_rows(data / f"{file}.parquet") for file in files], ignore_index=True)
        rows = rows[~_contain(rows, SCORED)].assign(held_out=lambda kept: _contain(kept, HELD_OUT))
        for key, part in rows.groupby(["disease", "held_out", "step_days"]):
            if part["count"].sum() > 0:
                yield _source(collection, *key, part)


def _rows(path: Path) -> pd.DataFrame:
    rows = pd.read_parquet(path).rename(columns={"value": "count"})
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), str))
    rows["day"] = (pd.to_datetime(rows["date"]) - EPOCH).dt.days
    if "stream" not in rows:
        # Such a file gives deaths and admissions as diseases of their own.
        rows["stream"] = rows["disease"].str.extract("covid19_(.*)")[0].fillna("cases")
        rows["disease"] = rows["disease"].str.replace("covid19_.*", "covid19", regex=True)
    rows["place"] = rows["location"] + " " + rows.get("age_group", "")
    is_kept = rows["day"] <= (pd.Timestamp(CUTOFF) - EPOCH).days
    return rows[is_kept & ~rows["stream"].str.contains(OTHER_STREAMS)]


def _contain(rows: pd.DataFrame, contents: dict[str, str]) -> np.ndarray:
    marks = [
        rows["disease"].str.match(d) & rows["location"].str.match(p) for d, p in contents.items()
    ]
    return np.any(marks, axis=0)


def _source(
    collection: str, disease: str, is_held_out: bool, step_days: int, rows: pd.DataFrame
) -> Source:
    (stream, streams), (place, places) = (pd.factorize(rows[key]) for key in ("stream", "place"))
    first = int(rows["day"].min())
    point = ((rows["day"] - first) / step_days).round().astype(int)
    counts = np.full((len(streams), len(places), point.max() + 1), np.nan, np.float32)
    counts[stream, place, point] = rows["count"].where(rows["count"] >= 0)
    for number in np.flatnonzero(streams.str.contains(SHARES)):
        # As in a forecast, the usual place's highest week stands for some thousands of people.
        counts[number] *= 3_000 / np.nanmedian(np.fmax.reduce(counts[number], axis=1))
    lateness = np.array([LATENESS.get(stream_kind(name), 0.0) for name in streams])
    people = rows.groupby(place)["population"].max().to_numpy(float)
    return Source(
        collection, disease, is_held_out, counts.round(), lateness, people, first, step_days
    )
