"""The ABM's forecast of a stream that follows another, beside its forecast of that stream alone."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from real_rounds import data_folder

import abm_sandwich as sw
from abm_sandwich.calibrating import calibration_for
from abm_sandwich.data.panel import Origins
from abm_sandwich.data.scales import as_counts
from abm_sandwich.forecasting.hindcast import hindcast

# The file, the disease, the lead and its follower.
SETS = [
    ("italy_covid_daily", "covid19", "cases", "deaths"),
    ("us_covid_daily", "covid19", "cases", "deaths"),
    ("france_covid_daily", "covid19", "admissions", "deaths"),
    ("us_nssp_nhsn", "influenza", "admissions", "ed_share"),
]
WEEKS_AHEAD, WEEKS_APART, FIRST_WEEK = 3, 3, 12
# The population of a place whose file gives none.
PEOPLE = 1_000_000


def curves_of(name: str, disease: str, streams: list[str], places: int) -> list[sw.Epicurve]:
    table = pd.read_parquet(data_folder() / "signals" / f"{name}.parquet")
    table = table[(table["disease"] == disease) & table["stream"].isin(streams)]
    complete = table.groupby("location")["stream"].nunique().eq(len(streams))
    chosen = complete.index[complete][:: max(complete.sum() // places, 1)][:places]
    curves = []
    for (place, stream), rows in table[table["location"].isin(chosen)].groupby(
        ["location", "stream"]
    ):
        step = int(rows["step_days"].iloc[0])
        values = rows.set_index(pd.to_datetime(rows["date"]))["value"].asfreq(f"{step}D")
        people = int(rows["population"].fillna(PEOPLE).max())
        measure = "share" if stream.endswith("share") else "count"
        series = values.where(values >= 0).to_numpy(), values.index[0].date(), step, place, people
        curves.append(sw.Epicurve(*series, stream=stream, measure=measure))
    return list(as_counts(curves)[0])


def third_week(panel: sw.Panel, origins: Origins) -> np.ndarray:
    """Quantiles of log(1 + the reports) of the last week ahead."""
    made = hindcast(panel, origins, WEEKS_AHEAD * panel.week, calibration_for(panel, draws=200))
    paths = sw.Trajectories.joined([batch.trajectories for batch in made]).paths
    return np.quantile(np.log1p(paths[..., -panel.week :].sum(axis=2)), sw.LEVELS, axis=0).T


def compare(name: str, disease: str, lead: str, follower: str, places: int) -> None:
    panel = sw.Panel.of(curves_of(name, disease, [lead, follower], places))
    rows, week = np.flatnonzero([curve.stream == follower for curve in panel]), panel.week
    positions = np.arange(FIRST_WEEK * week, len(panel.days), WEEKS_APART * week)
    origins = Origins(rows.repeat(len(positions)), np.tile(positions, len(rows)))
    truth = np.log1p(panel.after(origins, WEEKS_AHEAD * week)[:, -week:].sum(axis=1))
    is_known = ~np.isnan(truth + panel.before(origins, week).sum(axis=1))
    origins, truth = origins[is_known], truth[is_known]
    # Under another location's name, the lead leaves its follower alone.
    apart = [c if c.stream == follower else replace(c, location=f"{c.location}*") for c in panel]
    scores = []
    for quantiles in (third_week(sw.Panel.of(apart), origins), third_week(panel, origins)):
        covered = np.mean((quantiles[:, 2] <= truth) & (truth <= quantiles[:, -3]))
        scores.append(f"{sw.weighted_interval_score(truth, quantiles).mean():.3f} ({covered:.0%})")
    print(f"{name}, {follower}, {len(truth)} forecasts: alone {scores[0]}, with {lead} {scores[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--places", type=int, default=10)
    places = parser.parse_args().places
    print("Log WIS of the third week ahead, and 90% coverage")
    for each in SETS:
        compare(*each, places)


if __name__ == "__main__":
    main()
