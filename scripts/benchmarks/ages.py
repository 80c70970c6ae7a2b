"""Forecasts and plans by age: against a simulator that shares no code, on real counts, and timed.

`plans` scores three plans on simulated influenza. `real` needs ABM_SANDWICH_DATA. `times` needs a
quiet machine, and `engine` needs epydemix, from the `benchmark` extra.
"""

import argparse
import runpy
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from commands import measure
from real_rounds import data_folder

import abm_sandwich as sw
from abm_sandwich.forecasting.levels import LEVELS
from abm_sandwich.model.contacts.packaged import BANDS, packaged_contacts

truth = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "tests/age_truth.py")))

COUNTRIES = ["Germany", "India", "United States", "Japan", "South Africa", "Italy"]
DAYS, LAST_DAY = 91, pd.Timestamp("2026-01-03")
CAMPAIGN_DAYS, DOSES_A_PERSON, EFFICACY = 28, 0.004, 0.6
CUT_OFF = pd.Timestamp("2023-06-30")
# The file and the disease of each set, and the weeks between its forecasts.
REAL_SETS = {
    "german-flu": ("germany_respinow", "influenza", 3),
    "german-sari": ("germany_respinow", "sari", 3),
    "us-admissions": ("us_nhsn_flu", "influenza", 4),
}
WEEKS_AHEAD = 4


def three_plans(people: np.ndarray) -> dict[str, tuple[object, object]]:
    """Each plan as the truth and the package take it."""
    doses = round(DOSES_A_PERSON * people.sum())
    period = {"start": LAST_DAY + pd.Timedelta(days=1)}
    period["end"] = LAST_DAY + pd.Timedelta(days=CAMPAIGN_DAYS)
    plans = {
        name: (
            truth.Plan(CAMPAIGN_DAYS, groups, doses, EFFICACY),
            sw.Vaccination(**period, doses=doses, efficacy=EFFICACY, ages=ages),
        )
        for name, groups, ages in [("old", (4,), "65+"), ("children", (0, 1), "0-19")]
    }
    closure = sw.Intervention(**period, contact_scale=0, setting="school")
    return plans | {"schools": (truth.Plan(CAMPAIGN_DAYS, closes_schools=True), closure)}


def one_epidemic(seed: int, step_days: int, by_age: bool) -> list[dict[str, object]]:
    country = COUNTRIES[seed % len(COUNTRIES)]
    flu, reports = truth.at_a_fifth_of_the_peak(country, seed)
    counts = reports[len(reports) % step_days :].reshape(-1, step_days, 5).sum(axis=1)
    start = LAST_DAY - pd.Timedelta(days=step_days * (len(counts) - 1))
    total = sw.Epicurve(
        counts.sum(axis=1), start, step_days, population=flu.people.sum(), stream="admissions"
    )
    groups = [
        replace(total, counts=own, population=people, age_group=name)
        for name, own, people in zip(truth.GROUPS, counts.T, flu.people, strict=True)
    ]
    plans = three_plans(flu.people)
    result = sw.run_sandwich(
        [total, *groups * by_age],
        DAYS // step_days,
        scenarios={name: [action] for name, (_, action) in plans.items()},
        disease="flu",
        contacts=country,
    )
    baseline, rows = flu.future(DAYS, seed).sum(), []
    for model in ("abm", "sandwich"):
        totals = {n: t.totals()[:, 0] for n, t in result.forecasts[0].trajectories(model).items()}
        for name, (plan, _) in plans.items():
            true, averted = (
                baseline - flu.future(DAYS, seed, plan).sum(),
                totals["baseline"] - totals[name],
            )
            lower, median, upper = np.quantile(averted, [0.05, 0.5, 0.95])
            share = np.median(averted / np.maximum(totals["baseline"], 1))
            row = {"seed": seed, "model": model, "plan": name, "true": true, "median": median}
            row |= {
                "covered": lower <= true <= upper,
                "true share": true / baseline,
                "share": share,
            }
            rows.append(row | {"baseline ÷ truth": np.median(totals["baseline"]) / baseline})
    return rows


def plans(epidemics: int, first: int) -> None:
    for step_days, by_age in [(1, True), (7, True), (1, False)]:
        seeds = range(first, first + epidemics)
        table = pd.DataFrame([r for seed in seeds for r in one_epidemic(seed, step_days, by_age)])
        table["error"] = (table["share"] - table["true share"]).abs()
        print(f"\nSteps of {step_days} day(s), {'by age' if by_age else 'totals only'}")
        means = ["covered", "true share", "share", "error", "baseline ÷ truth"]
        print(table.groupby(["model", "plan"])[means].mean().round(3).to_string())
        for model, own in table.groupby("model"):
            by_seed = own.groupby("seed")
            chosen = own.loc[by_seed["median"].idxmax()].set_index("seed")["true"]
            is_good = chosen >= 0.85 * by_seed["true"].max()
            print(f"{model}: the first plan averts 85% of the best one's in {is_good.mean():.0%}")


def real_curves(file: str, disease: str) -> list[sw.Epicurve]:
    table = pd.read_parquet(data_folder() / "ages" / f"{file}.parquet")
    table = table[table["disease"] == disease].astype({"date": "datetime64[s]"})
    table = table[table.groupby("location")["population"].transform("count") > 0]
    dates, curves = pd.date_range(table["date"].min(), table["date"].max(), freq="7D"), []
    for (location, ages, stream), own in table.groupby(["location", "age_group", "stream"]):
        people = own["population"].max()
        curves.append(
            sw.Epicurve(
                own.set_index("date")["count"].reindex(dates[dates >= own["date"].min()]),
                own["date"].min(),
                step_days=7,
                location=location,
                population=None if np.isnan(people) else round(people),
                age_group=ages,
                stream=stream,
            )
        )
    return curves


def scored(curves: list[sw.Epicurve], known: dict, ages: str | None = None) -> list[dict]:
    """Score the age groups of a call. Given `ages`, its curves are those, passed off as totals."""
    rows = []
    given = [replace(curve, age_group="all") for curve in curves] if ages else curves
    for forecast in sw.run_sandwich(given, WEEKS_AHEAD).forecasts:
        key = forecast.curve.key._replace(age_group=ages or forecast.curve.age_group)
        if key.age_group == "all" or key not in known:
            continue
        outcomes = known[key].reindex(forecast.dates).to_numpy()
        for model in ("abm", "sandwich"):
            quantiles = forecast.quantiles[model]
            misses = outcomes[:, None] - quantiles
            scores = 2 * np.maximum(LEVELS * misses, np.subtract(LEVELS, 1) * misses).mean(axis=1)
            is_covered = (misses[:, 1] >= 0) & (misses[:, -2] <= 0)
            rows += [
                {"way": "alone" if ages else "together", "model": model, "wis": score}
                | {"task": (*key, curves[0].end, week), "covered": float(covered)}
                for week, (score, covered) in enumerate(zip(scores, is_covered, strict=True))
            ]
    return rows


def real(names: list[str]) -> None:
    """Compare the groups' forecasts together with those of each group in a call of its own."""
    for name in names:
        file, disease, every = REAL_SETS[name]
        curves = real_curves(file, disease)
        known = {curve.key: pd.Series(curve.counts, curve.dates) for curve in curves}
        reported = known[curves[0].key].dropna().index
        rows = []
        for date in reported[reported > CUT_OFF][WEEKS_AHEAD:-WEEKS_AHEAD:every]:
            seen = [c.until(date) for c in curves if known[c.key].notna().get(date, False)]
            rows += scored(seen, known)
            for ages in sorted({curve.age_group for curve in seen} - {"all"}):
                rows += scored([curve for curve in seen if curve.age_group == ages], known, ages)
        for model, own in pd.DataFrame(rows).groupby("model"):
            means = (
                own.pivot(index="task", columns="way", values=["wis", "covered"]).dropna().mean()
            )
            print(
                f"{name}, {model}: WIS together ÷ alone "
                f"{means['wis', 'together'] / means['wis', 'alone']:.3f}; 95% coverage "
                f"{means['covered', 'together']:.0%} and {means['covered', 'alone']:.0%}"
            )


def write_counts(path: Path, places: int, bands: list[str], step_days: int, steps: int) -> None:
    """Write a seasonal wave that is rising on the last day."""
    rng, days = np.random.default_rng(1), step_days * np.arange(1 - steps, 1)
    keys = [[f"place {n}" for n in range(places)], bands, LAST_DAY + pd.to_timedelta(days, "D")]
    table = pd.MultiIndex.from_product(keys, names=["location", "age_group", "date"]).to_frame()
    wave = step_days * np.exp(2.5 * np.cos(2 * np.pi * (days - 50) / 365))
    table["admissions"] = rng.poisson(
        np.outer(rng.lognormal(0, 0.7, places * len(bands)), wave)
    ).ravel()
    table.assign(population=5_000_000 // len(bands)).to_csv(path, index=False)


def times() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        out, plans_file = folder / "out", folder / "plans.toml"
        write_counts(folder / "places.csv", 53, truth.GROUPS, 7, 156)
        write_counts(folder / "bands.csv", 1, [band.name for band in BANDS], 1, 120)
        campaign = "start = 2026-01-04, doses = 20000, efficacy = 0.6"
        plans_file.write_text(
            f'[old]\nvaccinate = {{ {campaign}, ages = "65+" }}\n'
            f'[children]\nvaccinate = {{ {campaign}, ages = "0-19" }}\n'
            '[schools]\ncontacts = { start = 2026-01-04, scale = 0, setting = "school" }\n'
        )
        command = ["-m", "abm_sandwich", "forecast", "--out", out, "--contacts", "Germany"]
        jobs = {
            "import pandas and matplotlib": ["-c", "import pandas, matplotlib.pyplot"],
            "53 places × 5 groups": [*command, folder / "places.csv"],
            "16 groups, three plans, 180 days": [
                *command,
                folder / "bands.csv",
                *["--horizon", 180, "--scenarios", plans_file],
            ],
        }
        found = {job: min(measure(out, *words) for _ in range(2)) for job, words in jobs.items()}
    for job, (seconds, gigabytes) in found.items():
        ratio = seconds / found["import pandas and matplotlib"][0]
        print(f"{job}: {seconds:.2f} s, {ratio:.1f} × the import, {gigabytes:.2f} GB")


def engine() -> None:
    """Run one SEIR model of 16 groups for 180 days on one core, here and in epydemix."""
    from epydemix import EpiModel
    from epydemix.population import Population

    germany = packaged_contacts("Germany")
    people, matrix = np.round(5e6 * germany.ages.shares), germany.by_setting.sum(axis=0)
    seeds, rates = np.full(16, 20), {"transmission_rate": 0.04, "recovery_rate": 0.33}
    population = Population()
    population.add_population(people)
    population.add_contact_matrix(matrix)
    peer = EpiModel(compartments=list("SEIR"))
    peer.set_population(population)
    peer.add_transition("S", "E", "mediated", (rates["transmission_rate"], "I"))
    # epydemix takes rates, where the engines take daily probabilities.
    peer.add_transition("E", "I", "spontaneous", -np.log1p(-1 / 2))
    peer.add_transition("I", "R", "spontaneous", -np.log1p(-rates["recovery_rate"]))
    start = {"S": people - seeds, "E": 0 * seeds, "I": seeds, "R": 0 * seeds}

    def ours(runs: int) -> float:
        options = {"incubation_days": 2, "days": 180, "runs": runs, "seed": 1, "n_jobs": 1}
        done = sw.simulate(
            population=people, infectious=seeds, contact_matrix=matrix, **rates, **options
        )
        return done.infections.sum() / runs

    def theirs(runs: int) -> float:
        done = peer.run_simulations("2026-01-01", "2026-06-29", start, Nsim=runs, rng=1)
        return np.mean([run.transitions["S_to_E_total"].sum() for run in done.trajectories])

    speeds = []
    for name, job, runs in [("counts", ours, 2_000), ("epydemix", theirs, 20)]:
        job(2)
        started = time.process_time()
        infected = job(runs) / people.sum()
        speeds.append(runs / (time.process_time() - started))
        print(f"{name}: {speeds[-1]:,.0f} runs a second, which infect {infected:.1%}")
    print(f"Ratio: {speeds[0] / speeds[1]:,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["plans", "real", "times", "engine"])
    parser.add_argument("--epidemics", type=int, default=48)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--sets", nargs="+", choices=REAL_SETS, default=list(REAL_SETS))
    options = parser.parse_args()
    if options.part == "plans":
        plans(options.epidemics, options.first_seed)
    elif options.part == "real":
        real(options.sets)
    else:
        {"times": times, "engine": engine}[options.part]()


if __name__ == "__main__":
    main()
