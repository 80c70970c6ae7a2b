"""The real series on which the packaged heads are trained, and variations on them."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

CUTOFF = dt.date(2023, 6, 30)
# The benchmarks score on these, so training never sees them, nor Italy in the JHU series.
HELD_OUT = ("italy_covid_daily", "hungary_chickenpox", "haiti_cholera", "puertorico_dengue")
TOLD_AS = {"influenza": "flu", "ili": "flu", "covid19": "covid"}
CLEAN_SHARE = 0.35
EPOCH = pd.Timestamp(0)


@dataclass(frozen=True)
class Source:
    """One disease's `counts` (locations, points) from `first_day` (days since 1970) on."""

    name: str
    disease: str
    counts: np.ndarray
    populations: np.ndarray
    first_day: int
    step_days: int

    def weekly(self) -> "Source":
        """Daily counts as the sums of whole weeks."""
        weeks = self.counts.shape[1] // 7
        counts = self.counts[:, : 7 * weeks].reshape(-1, weeks, 7).sum(axis=2)
        return replace(self, counts=counts, first_day=self.first_day + 6, step_days=7)


def read_sources(data: Path) -> Iterator[Source]:
    for path in sorted((data / "corpus").glob("*.parquet")):
        if path.stem not in HELD_OUT:
            table = pd.read_parquet(path)
            table = table[
                ~((path.stem == "jhu_covid_daily") & table["location"].str.contains("Italy"))
            ]
            for disease, rows in table.groupby("disease", observed=True):
                step_days = int(rows["step_days"].iloc[0])
                yield from _source(f"{path.stem}/{disease}", disease, rows, step_days)

    flusight = data / "flusight" / "auxiliary-data"
    places = pd.read_csv(flusight / "locations.csv", dtype={"location": str})
    # The oldest snapshot holds the fewest revisions from after the cut-off.
    oldest = min((flusight / "target-data-archive").glob("target-hospital-admissions_*.csv"))
    admissions = pd.read_csv(oldest, dtype={"location": str})[["date", "location", "value"]]
    admissions = admissions.merge(places[["location", "population"]]).rename(
        columns={"value": "count"}
    )
    yield from _source("flusight/influenza", "influenza", admissions, 7)

    ili = pd.read_csv(data / "ilinet_state.csv").rename(columns={"region": "location"})
    ili["population"] = ili["location"].map(places.set_index("location_name")["population"])
    # The share of visits, at each state's usual number of visits, is free of changes in coverage.
    visits = ili[ili["date"] <= str(CUTOFF)].groupby("location")["total_patients"].median()
    ili["count"] = (ili["unweighted_ili"] / 100 * ili["location"].map(visits)).round()
    yield from _source("ilinet/ili", "ili", ili[ili["total_patients"] > 0], 7)


def _source(name: str, disease: str, rows: pd.DataFrame, step_days: int) -> Iterator[Source]:
    days = (pd.to_datetime(rows["date"]) - EPOCH).dt.days
    rows = rows.assign(day=days)[days <= (pd.Timestamp(CUTOFF) - EPOCH).days]
    if rows["count"].sum() > 0:
        first = int(rows["day"].min())
        rows = rows.assign(point=(rows["day"] - first) // step_days)
        counts = rows.pivot_table("count", "location", "point", observed=True)
        counts = counts.reindex(columns=range(rows["point"].max() + 1))
        people = rows.groupby("location", observed=True)["population"].max().reindex(counts.index)
        told = TOLD_AS.get(disease.split("_")[0], disease)
        values = counts.where(counts >= 0).to_numpy()
        yield Source(name, told, values, people.to_numpy(float), first, step_days)


def varied(source: Source, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same epidemics, as another surveillance system might have seen them.

    Real data hold few independent seasons, which a network would learn by heart. So waves are made
    steeper or flatter, and are seen through fewer or more cases. A syndrome such as ILI is a
    disease on top of a background, so it is mostly made steeper.
    """
    is_syndrome = source.name.endswith(("/ili", "/ari", "/sari"))
    if rng.random() < (0.15 if is_syndrome else 0.4):
        return counts
    highs = np.nanquantile(np.nan_to_num(counts), 0.95, axis=1, keepdims=True) + 1
    power = rng.uniform(1, 2) if is_syndrome else np.exp(rng.uniform(-0.35, 0.2))
    logs = np.log((counts + 0.5) / highs)
    # Only the wave is made steeper: the noise around it stays as it was.
    span = 7 if source.step_days == 1 else 3
    wave = pd.DataFrame(logs.T).rolling(span, center=True, min_periods=1).mean().to_numpy().T
    noise = np.minimum((counts + 0.02) / highs / np.exp(wave), 50)
    # Daily counts by date of onset can be as smooth as chance allows, and few in the corpus are.
    if source.step_days == 1 and rng.random() < CLEAN_SHARE:
        wave, noise = np.log(smoothed(counts) / highs + 1e-9), np.ones_like(noise)
    expected = highs * np.exp(power * np.minimum(wave, 1.5)) * noise
    expected *= np.exp(rng.uniform(-1.5, 1 if is_syndrome else 0.3))
    return np.where(np.isnan(counts), np.nan, rng.poisson(np.nan_to_num(expected)))


def smoothed(counts: np.ndarray) -> np.ndarray:
    """The mean of the week around each day."""
    return pd.DataFrame(counts.T).rolling(7, center=True, min_periods=1).mean().to_numpy().T


def with_other_past(
    counts: np.ndarray, stop: int, week: int, rng: np.random.Generator
) -> np.ndarray:
    """The counts, with each year before `stop` earlier or later, and larger or smaller.

    The long series of the corpus are mostly regular ones. A user's earlier years may have had
    other strains, other testing or a pandemic, and the heads must learn when not to trust them.
    """
    counts, strength = counts.copy(), rng.uniform(0.3, 1.5)
    source = counts[:, : max(stop, 0)].copy()
    for end in range(stop, 0, -52 * week):
        points = np.arange(max(end - 52 * week, 0), end)
        moved = np.clip(points + week * round(rng.normal(0, 6 * strength)), 0, stop - 1)
        counts[:, points] = np.round(source[:, moved] * rng.lognormal(0, 0.6 * strength))
    return counts
