"""The real forecasting tasks on which skill is measured, from the folder in ABM_SANDWICH_DATA."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

WEEK = pd.Timedelta(weeks=1)
# Roughly the people in one of a set's places, where the corpus does not say.
PEOPLE = {"hungary_chickenpox": 500_000, "haiti_cholera": 1_000_000}
OUTBREAKS = {
    "Girardot": ("zika_girardot_2015.csv", {"population": 102_225}),
    "Yap": ("zika_yap_2007.csv", {"population": 7_391}),
    "Kikwit": ("ebola_kikwit_1995.csv", {"population": 200_000, "reported_column": "reporting"}),
}


@dataclass(frozen=True)
class Round:
    """The `curves` as they stood, and for (curves, horizon) the `truth` and the `baseline`'s WIS.

    The truth is NaN for a task that is not scored. `ensemble` is the WIS of a hub's ensemble.
    """

    curves: list[sw.Epicurve]
    truth: np.ndarray
    baseline: np.ndarray
    ensemble: np.ndarray | None = None

    @property
    def horizon(self) -> int:
        return self.truth.shape[1]


def data_folder() -> Path:
    if "ABM_SANDWICH_DATA" not in os.environ:
        raise SystemExit("Set ABM_SANDWICH_DATA to the folder of real data.")
    return Path(os.environ["ABM_SANDWICH_DATA"])


def flusight(season: int, weeks: int | None = None, every: int = 1) -> Iterator[Round]:
    """The season that starts in this year, with all of each snapshot or its last `weeks`."""
    hub = data_folder() / "flusight"
    read = partial(pd.read_csv, dtype={"location": str}, parse_dates=["date"])
    final = read(hub / "target-data" / "target-hospital-admissions.csv")
    archive = hub / "auxiliary-data" / "target-data-archive"
    paths = {
        day: archive / f"target-hospital-admissions_{day - WEEK:%Y-%m-%d}.csv"
        for day in _reference_dates(hub, "FluSight")
        if f"{season}-08" < str(day) < f"{season + 1}-08"
    }
    for day in [day for day, path in paths.items() if path.exists()][::every]:
        then = read(paths[day])
        then = then[then["date"] >= day - (weeks or 1_000) * WEEK]
        yield _hub_round(hub, "FluSight", day, then, final)


def covid_hub() -> Iterator[Round]:
    hub = data_folder() / "covid"
    series = pd.read_parquet(hub / "target-data" / "time-series.parquet")
    series = series[series["target"] == "wk inc covid hosp"].rename(
        columns={"observation": "value"}
    )
    series["date"] = pd.to_datetime(series["target_end_date"])
    vintages = [rows for _, rows in series.groupby("as_of")]
    by_end = {rows["date"].max(): rows for rows in reversed(vintages)}
    for day in _reference_dates(hub, "CovidHub"):
        if day - WEEK in by_end:
            yield _hub_round(hub, "CovidHub", day, by_end[day - WEEK], vintages[-1])


def corpus(name: str, disease: str, horizon: int, first_week: int) -> Iterator[Round]:
    """Forecasts of a set's places, without their total, from every fourth week."""
    rows = pd.read_parquet(data_folder() / "corpus" / f"{name}.parquet")
    rows = rows[(rows["disease"] == disease) & ~rows["location"].str.endswith("Total")]
    step = int(rows["step_days"].iloc[0])
    people = rows.groupby("location", observed=True)["population"].max().fillna(PEOPLE.get(name, 0))
    curves = _curves(
        rows.assign(date=pd.to_datetime(rows["date"]), value=rows["count"]), people, step
    )
    for end in range(first_week * 7 // step, len(curves[0]) - horizon, 28 // step):
        yield _round_at(curves, end, horizon)


def outbreak(name: str) -> Iterator[Round]:
    """Forecasts from every date at which the calibrators have enough reports."""
    file, options = OUTBREAKS[name]
    [curve] = sw.read_epicurves(data_folder() / "outbreaks" / file, **options)
    least, horizon = {1: (10, 14), 7: (4, 4)}[curve.step_days]
    for end in range(np.flatnonzero(~np.isnan(curve.counts))[least - 1], len(curve) - 1):
        yield _round_at([curve], end, horizon)


SETS: dict[str, Callable[[], Iterator[Round]]] = {
    "flu-2023": partial(flusight, 2023),
    "flu-2024": partial(flusight, 2024),
    "flu-2023-short": partial(flusight, 2023, weeks=30, every=2),
    "flu-2024-short": partial(flusight, 2024, weeks=30, every=2),
    "covid-2024": covid_hub,
    "italy": partial(corpus, "italy_covid_daily", "covid19", 14, 4),
    "chickenpox": partial(corpus, "hungary_chickenpox", "chickenpox", 4, 52),
    "cholera": partial(corpus, "haiti_cholera", "cholera", 4, 52),
    "dengue": partial(corpus, "puertorico_dengue", "dengue", 4, 52),
    **{name.lower(): partial(outbreak, name) for name in OUTBREAKS},
}


def _curves(rows: pd.DataFrame, people: pd.Series, step: int) -> list[sw.Epicurve]:
    wide = rows.pivot(index="date", columns="location", values="value").asfreq(f"{step}D")
    return [
        sw.Epicurve(counts.where(counts >= 0), wide.index[0], step, name, int(people[name]))
        for name, counts in wide.items()
        if counts.notna().any()
    ]


def _round_at(curves: list[sw.Epicurve], end: int, horizon: int) -> Round:
    then = [curve.between(0, end + 1) for curve in curves]
    truth = np.array([curve.between(end + 1, end + 1 + horizon).counts for curve in curves])
    flat = [sw.flat_baseline(curve, horizon) for curve in then]
    return Round(then, truth, sw.weighted_interval_score(truth, flat))


def _reference_dates(hub: Path, team: str) -> list[pd.Timestamp]:
    paths = sorted((hub / "model-output" / f"{team}-baseline").iterdir())
    return [pd.Timestamp(path.name[:10]) for path in paths]


def _hub_round(
    hub: Path, team: str, day: pd.Timestamp, then: pd.DataFrame, final: pd.DataFrame
) -> Round:
    """As the hubs do, score the states, and only on the tasks that the baseline answered."""
    places = pd.read_csv(hub / "auxiliary-data" / "locations.csv", dtype={"location": str})
    curves = _curves(then[then["date"] < day], places.set_index("location")["population"], 7)
    names, dates = [curve.location for curve in curves], day + WEEK * np.arange(4)
    truth = final.pivot(index="location", columns="date", values="value")
    truth = truth.drop(index="US").reindex(index=names, columns=dates).to_numpy()

    def wis(model: str) -> np.ndarray:
        [path] = (hub / "model-output" / model).glob(f"{day:%Y-%m-%d}-*")
        rows = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, dtype=str)
        rows = rows[
            (rows["output_type"] == "quantile") & rows["target"].str.match("wk inc .* hosp")
        ]
        rows = rows.astype({"horizon": int, "output_type_id": float, "value": float})
        wide = rows.pivot(index=["location", "horizon"], columns="output_type_id", values="value")
        quantiles = wide.reindex(pd.MultiIndex.from_product([names, range(4)])).to_numpy()
        return sw.weighted_interval_score(truth, quantiles.reshape(len(names), 4, -1))

    done = Round(curves, truth, wis(f"{team}-baseline"), wis(f"{team}-ensemble"))
    return replace(done, truth=np.where(np.isnan(done.baseline), np.nan, truth))
