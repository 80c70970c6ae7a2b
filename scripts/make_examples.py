"""Write the synthetic example inputs: the tables under data/, and the demo's towns."""

import argparse
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

TOWNS = "Alder Birch Cedar Elm Fir Hazel Larch Maple Oak Pine Rowan Willow".split()  # noqa: SIM905
WEEKS = 126


def one_outbreak(rng: np.random.Generator) -> pd.DataFrame:
    """Six weeks of a rising outbreak in 100,000 people, with a fifth reported and slow weekends."""
    runs = sw.simulate(
        population=100_000,
        days=42,
        infectious=40,
        contact_rate=3.5,
        transmission_rate=0.1,
        recovery_rate=0.25,
        seed=int(rng.integers(2**32)),
    )
    dates = pd.date_range("2026-01-05", periods=42)
    expected = 0.2 * runs.incidence[0] * np.where(dates.day_of_week < 5, 1.12, 0.7)
    return pd.DataFrame({"date": dates, "cases": rng.negative_binomial(60, 60 / (60 + expected))})


def with_admissions(cases: pd.DataFrame) -> pd.DataFrame:
    """A third of those cases are admitted to hospital, on average six days after their onset."""
    rng = np.random.default_rng(2)
    onsets = np.repeat(np.arange(len(cases)), rng.binomial(cases["cases"], 1 / 3))
    days = onsets + rng.gamma(3, 2, len(onsets)).round().astype(int)
    return cases.assign(admissions=np.bincount(days, minlength=len(cases))[: len(cases)])


def towns(rng: np.random.Generator) -> pd.DataFrame:
    """Three winters with what the ABM lacks: waning immunity, weather, and a holiday's dip."""
    dates = pd.date_range("2022-09-03", periods=WEEKS, freq="7D")
    season = np.cos(2 * np.pi * (dates.day_of_year.to_numpy() - 15) / 365)
    is_holiday = (dates.day_of_year >= 359) | (dates.day_of_year <= 1)
    population = np.round(np.geomspace(80_000, 2e6, len(TOWNS)), -3).astype(int)
    infectious, recovered = population // 2_000, (0.3 * population).astype(int)
    cold_spells = [np.zeros(len(TOWNS))] * 2
    weeks = []
    for week, date in enumerate(dates):
        weather = rng.normal(0, 1.5) + rng.normal(0, 1.5, len(TOWNS))
        cold_spells.append(0.5 * cold_spells[-1] + weather)
        runs = sw.simulate(
            population=population,
            days=7,
            infectious=infectious,
            recovered=recovered,
            contact_rate=3.6 * np.exp(0.15 * season[week] + 0.025 * cold_spells[-3]),
            transmission_rate=0.1,
            recovery_rate=0.25,
            importation=2e-5,
            seed=int(rng.integers(2**32)),
        )
        infectious = runs.infectious[:, -1]
        recovered = rng.binomial(recovered + runs.recoveries.sum(axis=1), 0.975)
        expected = 0.02 * runs.incidence.sum(axis=1) * (0.6 if is_holiday[week] else 1)
        columns = {
            "town": TOWNS,
            "date": date,
            "cases": rng.negative_binomial(150, 150 / (150 + expected)),
            "population": population,
            "temperature": (11 - 8 * season[week] - cold_spells[-1]).round(1),
        }
        weeks.append(pd.DataFrame(columns))
    return pd.concat(weeks).rename(columns={"town": "location"})


def other_forecasts(cases: pd.DataFrame) -> pd.DataFrame:
    """Point forecasts of a model that overshoots: it always expects 25% more each week."""
    last_year = cases[cases["date"] >= cases["date"].max() - pd.Timedelta(weeks=51)]
    tables = [
        pd.DataFrame(
            {
                "location": last_year["location"],
                "origin": last_year["date"],
                "date": last_year["date"] + pd.Timedelta(weeks=ahead),
                "value": (last_year["cases"] * 1.25**ahead).round().astype(int),
            }
        )
        for ahead in (1, 2)
    ]
    return pd.concat(tables).sort_values(["location", "origin", "date"])


def vintages(rng: np.random.Generator, cases: pd.DataFrame) -> pd.DataFrame:
    """Three towns' last half year as each week's release showed it. Reports take up to 3 weeks."""
    last = cases["date"].max()
    final = cases[
        cases["location"].isin(TOWNS[-3:]) & (cases["date"] > last - pd.Timedelta(weeks=26))
    ]
    pace = rng.dirichlet([36, 15, 6, 3], len(final))
    known = rng.multinomial(final["cases"], pace).cumsum(axis=1)
    releases = pd.concat(
        final.assign(as_of=final["date"] + pd.Timedelta(weeks=weeks, days=4), cases=known[:, weeks])
        for weeks in range(4)
    )
    releases = releases[releases["as_of"] < last + pd.Timedelta(weeks=1)]
    columns = ["location", "date", "as_of", "cases", "population"]
    return releases[columns].sort_values(columns[:3])


def hub_tables(cases: pd.DataFrame, releases: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The towns of the `releases`, and their total, as a forecast hub publishes its data."""
    is_earlier = cases["location"].isin(TOWNS[-3:]) & (cases["date"] < releases["date"].min())
    parts = pd.concat([cases[is_earlier].assign(as_of=releases["as_of"].min()), releases])
    total = parts.groupby(["as_of", "date"], as_index=False)[["cases", "population"]].sum()
    rows = pd.concat([total.assign(location="All"), parts]).assign(target="wk inc flu hosp")
    rows = rows.rename(columns={"date": "target_end_date", "cases": "observation"})
    columns = ["as_of", "target", "target_end_date", "location", "observation"]
    return {
        "data/hub/target-data/time-series.csv": rows[columns].sort_values(columns[:4]),
        "data/hub/auxiliary-data/locations.csv": rows[["location", "population"]].drop_duplicates(),
    }


def admissions_by_age() -> pd.DataFrame:
    """Daily influenza admissions in five age groups, up to a fifth of their peak."""
    truth = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "age_truth.py"))
    flu, reports = truth["at_a_fifth_of_the_peak"]("Germany", seed=1)
    keys = [pd.date_range(end="2026-01-11", periods=len(reports)), truth["GROUPS"]]
    table = pd.MultiIndex.from_product(keys, names=["date", "age_group"]).to_frame()
    return table.assign(admissions=reports.ravel(), population=np.tile(flu.people, len(reports)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).parents[1])
    root, rng = parser.parse_args().root, np.random.default_rng(1)
    cases = towns(rng)
    last_years = cases[cases["date"] >= "2023-09-01"].drop(columns="temperature")
    tables = {
        "abm_sandwich/cli/demo.csv": cases,
        "data/ages.csv": admissions_by_age(),
        "data/cases.csv": one_outbreak(rng),
        "data/towns.csv": last_years,
        "data/other_forecasts.csv": other_forecasts(cases),
        "data/vintages.csv": vintages(rng, cases),
    }
    tables["data/hospital.csv"] = with_admissions(tables["data/cases.csv"])
    tables |= hub_tables(last_years, tables["data/vintages.csv"])
    for name, table in tables.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(root / name, index=False)


if __name__ == "__main__":
    main()
