import datetime as dt
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import textbook
from click.testing import CliRunner
from outbreak_tools import daily, exponential, towns

import abm_sandwich as sw
from abm_sandwich.cli.main import main

PLANS = """
["=Close schools"]
contacts = { start = 2026-02-18, end = "2026-02-25", scale = 0.6 }

[campaign]
isolate = { start = 2026-02-17, share = 0.3 }
vaccinate = [{ start = 2026-02-18, share = 0.4 }, { start = 2026-02-20, share = 0.2 }]
"""


def fault(name, population):
    return sw.read_epicurves(Path(__file__).parent / "faults" / name, population=population)


@pytest.fixture
def plans(tmp_path):
    (path := tmp_path / "plans.toml").write_text(PLANS, encoding="utf-8-sig", newline="\r\n")
    return path


def test_a_file_gives_each_scenarios_interventions(plans):
    assert sw.read_scenarios(plans) == {
        "=Close schools": (
            sw.Intervention(start="2026-02-18", end="2026-02-25", contact_scale=0.6),
        ),
        "campaign": (
            sw.Isolation(start=dt.date(2026, 2, 17), share=0.3),
            sw.Vaccination(start="2026-02-18", share=0.4),
            sw.Vaccination(start="2026-02-20", share=0.2),
        ),
    }


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("isolate", "quarantine", r"\[campaign\] has the unknown key 'quarantine'"),
        ("share = 0.3", "shares = 0.3", r"\[campaign\] isolate has the unknown key 'shares'"),
        ("share = 0.4", "share = 40", r"\[campaign\] vaccinate: share must lie in 0…1"),
        (", scale = 0.6", "", "contacts needs the key 'scale'"),
        ("2026-02-17", "1.5", "start must be a date"),
        ("share = 0.3", "share = 30%", "line 6"),
        ("[campaign]", "[baseline]", "cannot be named 'baseline'"),
        (PLANS, "", "no scenario"),
    ],
)
def test_a_fault_in_the_file_is_named(plans, right, wrong, words):
    plans.write_text(PLANS.replace(right, wrong))
    with pytest.raises(sw.InputError, match=f"plans.toml: .*{words}"):
        sw.read_scenarios(plans)


def test_a_start_on_the_last_count_names_its_scenario():
    curve = daily(exponential(0.04))
    with pytest.raises(sw.InputError, match="scenario 'late', the key 'start'"):
        sw.run_sandwich(curve, 7, scenarios={"late": [sw.Isolation(start=curve.end, share=0.5)]})


def test_a_scenario_does_not_depend_on_those_beside_it():
    posterior = sw.calibrate(daily(exponential(0.04)))
    start = posterior.curve.day_at(len(posterior.curve))
    jab, apart = [sw.Vaccination(start=start, share=0.3)], [sw.Isolation(start=start, share=0.3)]
    both = sw.forecast(posterior, 14, scenarios={"apart": apart, "jab": jab}).trajectories()
    alone = sw.forecast(posterior, 14, interventions=jab).trajectories()
    assert np.array_equal(both["jab"].paths, alone["intervention"].paths)
    assert np.mean(both["jab"].totals() < both["baseline"].totals()) > 0.99


def test_unchanged_contacts_carry_growth_on_and_are_shown_only_while_cases_grow():
    counts = exponential(0.05)
    growing, falling = (daily(c, population=10**9) for c in (counts, exponential(-0.05)))
    forecast = sw.run_sandwich(growing, 42).forecasts[0]
    lower, median = forecast.trajectories()["unchanged_contacts"].quantiles([0.1, 0.5])[0, -1]
    assert median == pytest.approx(counts[-1] * np.exp(0.05 * 42), rel=0.35)
    assert lower > forecast.abm.quantiles([0.1])[0, -1, 0]
    assert "scenario" not in forecast.to_frame()
    first, second = sw.run_sandwich([replace(falling, location="Dale"), growing], 42).forecasts
    assert set(first.totals()["total"]) == {"baseline"}
    alone, beside = (f.trajectories()["unchanged_contacts"].paths for f in (forecast, second))
    assert np.array_equal(alone, beside)


@pytest.mark.parametrize(("factor", "is_shown"), [(0.3, True), (3, False)])
def test_unchanged_contacts_are_left_out_of_tables_where_the_forecast_has_more(factor, is_shown):
    own = sw.forecast(sw.calibrate(daily(exponential(0.05))), 14)
    forecast = replace(own, corrections={"sandwich": factor * own.quantiles["abm"]})
    names = [forecast.shown, forecast.totals()["total"], forecast.summary()["scenario"]]
    assert ["unchanged_contacts" in list(each) for each in names] == [is_shown] * 3
    assert np.array_equal(
        forecast.scenario_quantiles("sandwich", "unchanged_contacts"),
        own.trajectories()["unchanged_contacts"].quantiles()[0],
    )


def test_at_a_seasons_start_nothing_slowing_it_gives_no_fewer_cases():
    result = sw.run_sandwich(fault("season_start.csv", 4_000_000), 4)
    for _, rows in result.totals().groupby("model"):
        medians = rows.set_index("total")["median"]
        assert medians.get("unchanged_contacts", np.inf) >= medians["baseline"]
    assert "unchanged_contacts" in result.forecasts[0].trajectories()


def test_vaccinating_everyone_leaves_no_more_of_the_forecast_than_of_the_abms():
    everyone = [sw.Vaccination(start="2025-10-26", share=1)]
    result = sw.run_sandwich(fault("vaccinate_all.csv", 1_000_000), 26, interventions=everyone)
    totals = result.totals().set_index(["model", "total"])["median"]
    assert totals["sandwich", "baseline"] > 10
    kept = totals.xs("intervention", level="total") / totals.xs("baseline", level="total")
    assert kept["sandwich"] <= kept["abm"] + 0.15


def test_measles_in_a_school_with_and_without_a_campaign():
    rng, covered, averted = np.random.default_rng(6), [], []
    for _ in range(10):
        school = textbook.school_measles(rng)
        truths = {"baseline": school.total(150, rng)}
        school.epidemic.vaccinate(0.7, rng)
        truths["intervention"] = school.total(150, rng)
        [forecast] = sw.run_sandwich(
            sw.Epicurve(school.reports, population=900),
            150,
            interventions=[sw.Vaccination(start=46, share=0.7)],
            disease="measles",
            immune=0.8,
            reported_share=1,
        ).forecasts
        totals = {name: paths.totals() for name, paths in forecast.trajectories().items()}
        assert max(map(np.max, totals.values())) <= 180 - school.reports.sum()
        ends = {name: np.quantile(totals[name], [0.05, 0.95]) for name in truths}
        covered.append([low <= truths[name] <= high for name, (low, high) in ends.items()])
        averted.append(1 - totals["intervention"].mean() / totals["baseline"].mean())
    assert np.mean(covered, axis=0).min() >= 0.8
    assert np.mean(averted) > 0.4


def test_the_commands_tables_are_views_of_the_same_paths(plans, tmp_path, request):
    cases, out = request.config.rootpath / "data" / "cases.csv", tmp_path / "out"
    options = "--population 100000 --horizon 14 --threshold 150 --samples 1000"
    options += " --vaccinate 2026-02-16,50% --isolate 2026-02-16,2026-02-20,0.2"
    arguments = ["forecast", str(cases), "--scenarios", str(plans), "--out", str(out)]
    done = CliRunner().invoke(main, [*arguments, *options.split()])
    assert done.exit_code == 0, done.output

    summary = pd.read_csv(out / "summary.csv").set_index(["scenario", "quantity"])
    names = ["baseline", "intervention", "'=Close schools", "campaign"]
    # Unchanged contacts are shown only where they give more than the forecast, and then everywhere.
    names += set(pd.read_csv(out / "totals.csv")["total"]) & {"unchanged_contacts"}
    assert list(summary.index.unique("scenario")) == names
    paths = pd.read_csv(out / "samples.csv").groupby("sample")["value"]
    assert summary.loc[("baseline", "threshold_chance"), "chance"] == (paths.max() > 150).mean()
    totals = pd.read_csv(out / "totals.csv").query("model == 'sandwich'").set_index("total")
    assert totals.loc["baseline", "median"] == paths.sum().quantile(0.5, "lower")
    assert totals.loc[["averted", "averted by campaign"], "lower"].min() > 0
    assert list(pd.read_csv(out / "rt.csv"))[:5] == ["location", "date", "median", "lower", "upper"]


def test_more_contacts_give_a_few_times_the_baselines_cases():
    more = [sw.Intervention(start="2025-11-23", contact_scale=1.2)]
    curves = fault("more_contacts.csv", 4_000_000)
    totals = sw.run_sandwich(curves, 26, interventions=more, draws=400, adapt=False).totals()
    totals = totals.query("model == 'sandwich'").set_index(["total", "location"])
    ratios = totals.loc["intervention", ["median", "upper"]] / totals.loc["baseline"]
    assert ratios["median"].min() > 1
    assert ratios["upper"].max() < 6


def test_a_plan_for_one_place_changes_the_total_by_as_much_in_every_model():
    places = towns(count=2)
    whole = replace(places[0], location="whole", population=1_001_000)
    curves = [*places, replace(whole, counts=places[0].counts + places[1].counts)]
    jab = sw.Vaccination(start=whole.day_at(30), doses=9_000, locations=["town 1"])
    result = sw.run_sandwich(curves, 6, interventions=[jab], draws=100, adapt=False)
    averted = result.totals().query("total == 'averted'").set_index(["location", "model"])["median"]
    assert averted["town 1"].min() > 0 == averted["town 0"].abs().max()
    assert averted["whole"].equals(averted["town 1"])
    assert result.forecasts[2].doses == result.forecasts[1].doses != {}
    assert "averted per 1,000 doses" in set(result.totals()["total"])
