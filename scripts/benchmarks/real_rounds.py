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

    The truth is NaN for a task that is not scored. `ensemble` is the WIS of a hub's ensemble. The
    forecaster is also given the series `beside`, which are not scored.
    """

    curves: list[sw.Epicurve]
    truth: np.ndarray
    baseline: np.ndarray
    ensemble: np.ndarray | None = None
    beside: tuple[sw.Epicurve, ...] = ()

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


def covid_hub(skipped: int = 0) -> Iterator[Round]:
    """The season of 2024–25, without so many of its first rounds."""
    hub = data_folder() / "covid"
    series = pd.read_parquet(hub / "target-data" / "time-series.parquet")
    series = series[series["target"] == "wk inc covid hosp"].rename(
        columns={"observation": "value"}
    )
    series["date"] = pd.to_datetime(series["target_end_date"])
    vintages = [rows for _, rows in series.groupby("as_of")]
    by_end = {rows["date"].max(): rows for rows in reversed(vintages)}
    for day in _reference_dates(hub, "CovidHub")[skipped:]:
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


def with_visits(rounds: Callable[[], Iterator[Round]], disease: str) -> Iterator[Round]:
    """A hub's rounds, with the revised share of emergency visits beside the admissions."""
    rows = pd.read_parquet(data_folder() / "signals" / "us_nssp_nhsn.parquet")
    rows = rows.query("disease == @disease and stream == 'ed_share'")
    rows = rows.assign(date=pd.to_datetime(rows["date"]))
    for done in rounds():
        people = pd.Series({curve.location: curve.population for curve in done.curves})
        known = rows[
            (rows["date"] <= str(done.curves[0].end)) & rows["location"].isin(people.index)
        ]
        visits = (replace(c, stream="visits", measure="share") for c in _curves(known, people, 7))
        yield replace(done, curves=_named(done.curves, "admissions"), beside=tuple(visits))


def italy_deaths(has_cases: bool) -> Iterator[Round]:
    """Deaths 21 days ahead, alone or with the cases beside them."""
    cases = next(corpus("italy_covid_daily", "covid19", 1, 250)).curves
    for done in corpus("italy_covid_daily", "covid19_deaths", 21, 4):
        beside = _named([curve.until(done.curves[0].end) for curve in cases], "cases") * has_cases
        yield replace(done, curves=_named(done.curves, "deaths"), beside=tuple(beside))


def with_random_numbers(rounds: Callable[[], Iterator[Round]]) -> Iterator[Round]:
    """The same rounds, with a stream of random numbers in every place."""
    rng = np.random.default_rng(0)
    for done in rounds():
        noise = (replace(c, counts=rng.integers(200, size=len(c)), stream="x") for c in done.curves)
        yield replace(done, beside=tuple(noise))


def with_unrelated_place(rounds: Callable[[], Iterator[Round]]) -> Iterator[Round]:
    """The same rounds, with Hungary's chickenpox as a further place."""
    rows = pd.read_parquet(data_folder() / "corpus" / "hungary_chickenpox.parquet")
    counts = rows.query("location == 'HU-Budapest'")["count"].to_numpy()
    for done in rounds():
        own = done.curves[0]
        yield replace(
            done, beside=(replace(own, counts=np.resize(counts, len(own)), location="x"),)
        )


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
    "covid-2024-later": partial(covid_hub, skipped=1),
    "italy-deaths": partial(italy_deaths, False),
    "italy-deaths-cases": partial(italy_deaths, True),
}
SETS |= {
    "flu-2023-visits": partial(with_visits, SETS["flu-2023"], "influenza"),
    "flu-2024-visits": partial(with_visits, SETS["flu-2024"], "influenza"),
    "covid-2024-later-visits": partial(with_visits, SETS["covid-2024-later"], "covid19"),
    "flu-2024-random": partial(with_random_numbers, SETS["flu-2024"]),
    "dengue-unrelated": partial(with_unrelated_place, SETS["dengue"]),
}


def _named(curves: list[sw.Epicurve], stream: str) -> list[sw.Epicurve]:
    return [replace(curve, stream=stream) for curve in curves]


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
