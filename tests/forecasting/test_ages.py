"""Forecasts and plans by age, against a simulator that shares no code with the package."""

from copy import deepcopy
from dataclasses import replace

import age_truth
import numpy as np
import pytest

import abm_sandwich as sw
from abm_sandwich.calibrating import calibration_for
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.age_groups import with_age_totals
from abm_sandwich.forecasting.ages import Ages
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.forecasting.paths import AgeGroups, Scenario, SeriesPaths
from abm_sandwich.model.age_groups import age_band
from abm_sandwich.model.mixing import Mixing
from abm_sandwich.model.plan import Plan
from abm_sandwich.process import by_age
from abm_sandwich.process.advance import advance
from abm_sandwich.process.random_numbers import RandomNumbers
from abm_sandwich.process.state import State

FLU, REPORTS = age_truth.at_a_fifth_of_the_peak("Germany", seed=2)
TODAY, DAYS, DOSES = len(REPORTS), 70, 30_000
TOTAL = sw.Epicurve(REPORTS.sum(axis=1), population=FLU.people.sum(), stream="admissions")
GROUPS = [
    replace(TOTAL, counts=counts, population=people, age_group=name)
    for name, counts, people in zip(age_truth.GROUPS, REPORTS.T, FLU.people, strict=True)
]
PERIOD = {"start": TODAY + 1, "end": TODAY + 28}
PLANS = {
    "old": [sw.Vaccination(**PERIOD, doses=DOSES, efficacy=0.6, ages="65 and over")],
    "children": [sw.Vaccination(**PERIOD, doses=DOSES, efficacy=0.6, ages=["<5", "5-19"])],
    "schools": [sw.Intervention(**PERIOD, contact_scale=0, setting="school")],
}
TRUE_PLANS = {
    "old": age_truth.Plan(28, (4,), DOSES, 0.6),
    "children": age_truth.Plan(28, (0, 1), DOSES, 0.6),
    "schools": age_truth.Plan(28, closes_schools=True),
}
QUICK = {"disease": "flu", "contacts": "Germany", "draws": 200, "adapt": False}


def shares_averted(forecast, model="abm"):
    totals = {name: paths.totals() for name, paths in forecast.trajectories(model).items()}
    baseline = np.maximum(totals["baseline"], 1)
    return {name: np.median(1 - totals[name] / baseline) for name in forecast.planned}


@pytest.fixture(scope="module")
def result():
    unknown = replace(TOTAL, counts=TOTAL.counts // 10, population=None, age_group="unknown")
    return sw.run_sandwich([*GROUPS, unknown], DAYS, scenarios=PLANS, **QUICK)


@pytest.mark.parametrize("name", PLANS)
def test_from_the_true_state_a_plan_averts_what_it_does_in_the_truth(name):
    model, runs, wave = sw.Model.preset("daily"), 8, np.sum(FLU.onsets, axis=0)
    susceptible, exposed, *stages = FLU.stages.sum(axis=1)
    offspring = FLU.stages[0][:, None] * FLU.contacts.sum(axis=0) / FLU.people
    rt = np.linalg.eigvals(offspring).real.max() * FLU.infectious_days
    # One stage of this length gives the generation time of the truth's two.
    days = 0.75 * FLU.infectious_days + 0.5
    values = dict.fromkeys(model.priors, 0) | {"population": TOTAL.population, "community": 1}
    values |= {"R0": rt * TOTAL.population / susceptible, "transmission_rate": 0.1}
    values |= {"infectious_days": days, "latent_days": FLU.latent_days, "susceptible": susceptible}
    values |= {"exposed": exposed, "infectious": round(sum(stages) * days / FLU.infectious_days)}
    values |= {"swing": 0, "reports_per_case": 1}
    values = {n: np.full(runs, float(value)) for n, value in values.items()}
    values |= model.complete(values, runs)
    state = State.of(values | {"present_contact_rate": values["contact_rate"]})
    contacts = FLU.contacts * ((FLU.stages[0] + wave) / FLU.people)[:, None]
    streams = Streams.of_seed(1).split(runs)

    def ours(contacts):
        settings = ("home", "school", "work", "other")
        mixing = Mixing(tuple(map(age_band, age_truth.GROUPS)), settings, contacts)
        shares, alike = FLU.people / TOTAL.population, np.ones((5, runs))
        ages = by_age.ByAge.of(state, mixing, shares, wave.sum(), alike, streams)
        cases = []
        for actions in ((), tuple(PLANS[name])):
            plan = Plan(actions, np.full(runs, TODAY + 1)).by_age(mixing)
            flows = advance(model, state, 12, RandomNumbers(streams), plan=plan, ages=ages)
            cases.append(flows.incidence.reshape(84, 5, runs).sum(axis=(0, 2)))
        return 1 - cases[1] / cases[0]

    def true(plan):
        flu = deepcopy(FLU)
        flu.run(84, np.random.default_rng(0), plan)
        return np.sum(flu.onsets[-84:], axis=0)

    # The two laws differ in their infectious periods, which moves a share by a few points.
    averted = 1 - true(TRUE_PLANS[name]) / true(None)
    assert ours(contacts) == pytest.approx(averted, rel=0.15, abs=0.01)
    assert ours(contacts[[1, 0, 2, 3], ::-1, ::-1]) != pytest.approx(averted, rel=0.15, abs=0.01)


def test_groups_and_unknown_ages_add_up_on_every_path(result):
    assert [f.curve.age_group for f in result.forecasts] == ["all", *age_truth.GROUPS, "unknown"]
    for model in ("abm", "sandwich"):
        total, *groups = (forecast.trajectories(model) for forecast in result.forecasts)
        for name in ("baseline", *PLANS):
            assert np.array_equal(sum(group[name].paths for group in groups), total[name].paths)


def test_a_plan_helps_its_own_ages_most(result):
    _, _, pupils, _, _, old, _ = map(shares_averted, result.forecasts)
    baseline = FLU.future(DAYS, 0)[:, 4].sum()
    true = 1 - FLU.future(DAYS, 0, TRUE_PLANS["old"])[:, 4].sum() / baseline
    assert old["old"] == pytest.approx(true, abs=0.08)
    assert pupils["old"] < old["old"] / 3
    assert pupils["children"] > old["children"] > 0.03


def test_what_a_total_averts_beyond_its_groups_goes_to_those_that_the_plan_is_for(result):
    abm = result.forecasts[0].abm

    def steady(curve, baseline, planned):
        paths = [replace(abm, paths=np.full(abm.paths.shape, n)) for n in (baseline, planned)]
        return SeriesPaths(curve, paths[0], {"old": Scenario(tuple(PLANS["old"]), paths[1])})

    groups = steady(GROUPS[1], 50, 50), steady(GROUPS[4], 50, 40)
    [by_age] = AgeGroups(steady(TOTAL, 200, 150), groups).counted(["abm"])
    assert (by_age["5-19"]["old"].paths == 100).all()
    assert (by_age["65+"]["old"].paths == 50).all()


def test_children_who_are_counted_more_than_is_usual_are_taken_to_spread_more():
    def averted(factor):
        groups = [
            replace(c, counts=c.counts * (factor if n < 2 else 1)) for n, c in enumerate(GROUPS)
        ]
        total = sum(curve.counts for curve in groups)
        # The total stays the same, and with it the posterior.
        groups = [replace(c, counts=c.counts * TOTAL.counts / total.clip(1)) for c in groups]
        result = sw.run_sandwich(
            [TOTAL, *groups], 42, scenarios={"schools": PLANS["schools"]}, **QUICK
        )
        return shares_averted(result.forecasts[-1])["schools"]

    assert averted(4) > 1.3 * averted(0.25)


@pytest.mark.parametrize(("disease", "least", "most"), [(None, 0.35, 0.7), ("ebola", 0, 0.3)])
def test_without_counts_by_age_most_deaths_are_of_the_old_unless_the_disease_says_otherwise(
    disease, least, most
):
    deaths = sw.Epicurve(
        np.exp(0.08 * np.arange(60)).round(), population=5_000_000, stream="deaths"
    )
    plan = {"old": [sw.Vaccination(start=61, share=0.8, efficacy=1, ages="65+")]}
    options = QUICK | {"disease": disease, "delay_days": 0, "latent_days": 1, "infectious_days": 3}
    [forecast] = sw.run_sandwich(deaths, 14, scenarios=plan, **options).forecasts
    assert least < shares_averted(forecast)["old"] < most


def test_doses_are_counted(result):
    assert result.forecasts[0].doses == {"old": 28 * DOSES, "children": 28 * DOSES}
    totals = result.forecasts[0].totals().query("model == 'abm'").set_index("total")["median"]
    expected = 1_000 * totals["averted by old"] / (28 * DOSES)
    assert totals["averted per 1,000 doses by old"] == pytest.approx(expected, abs=1e-3)


def test_each_stream_counts_its_own_ages():
    def cases(curve, share):
        return replace(curve, stream="cases", counts=np.round(share * 20 * TOTAL.counts))

    shares = [0.1, 0.45, 0.3, 0.1, 0.05]
    curves = [TOTAL, *GROUPS, cases(TOTAL, 1), *map(cases, GROUPS, shares)]
    done = sw.run_sandwich(curves, DAYS, scenarios={"old": PLANS["old"]}, **QUICK)
    admitted, ill = (shares_averted(done.forecasts[row])["old"] for row in (0, 6))
    assert admitted > 2 * ill > 0


def test_totals_alone_can_plan_by_age_and_say_who_is_counted():
    def planned(stream):
        done = sw.run_sandwich(replace(TOTAL, stream=stream), DAYS, scenarios=PLANS, **QUICK)
        return shares_averted(done.forecasts[0])["old"], " ".join(done.assumptions)

    (admitted, of_admissions), (ill, of_cases) = planned("admissions"), planned("cases")
    assert admitted > 1.5 * ill > 0
    assert "FluSurv-NET" in of_admissions
    assert "equally often at every age" in of_cases


def test_the_mean_matrix_is_announced():
    done = sw.run_sandwich(GROUPS, 7, draws=100, adapt=False)
    assert "the mean of 34 countries" in done.assumptions[0]


def test_a_place_depends_on_neither_later_counts_nor_other_places():
    def paths(curves, position):
        panel = sw.Panel.of(curves)
        origins = replace(panel.ends, positions=np.full(len(panel), position))
        calibration = calibration_for(panel, None, draws=100, contacts="Germany")
        return np.hstack([h.trajectories.paths for h in hindcast(panel, origins, 7, calibration)])

    elsewhere = replace(TOTAL, location="elsewhere")
    cut = [curve.until(TODAY - 5) for curve in (TOTAL, *GROUPS)]
    beside = paths([TOTAL, *GROUPS, elsewhere], TODAY - 6)
    assert np.array_equal(beside[:, :6], paths(cut, TODAY - 6))
    assert np.array_equal(beside[:, 6:], paths([elsewhere], TODAY - 6))


def test_a_plan_for_one_place_changes_no_other():
    places = [replace(TOTAL, location="049", label="Utah"), replace(TOTAL, location="Ohio")]
    action = sw.Vaccination(**PERIOD, doses=DOSES, locations="utah")
    utah, ohio = sw.run_sandwich(places, 35, interventions=[action], **QUICK).forecasts
    assert shares_averted(utah)["intervention"] > 0.05
    assert np.array_equal(*(ohio.trajectories()[n].paths for n in ("baseline", "intervention")))
    assert (utah.doses, ohio.doses) == ({"intervention": 28 * DOSES}, {})


@pytest.mark.parametrize(
    ("curves", "plan", "options", "message"),
    [
        (GROUPS, {"ages": "60+"}, {}, r"0-4, 5-19, 20-49, 50-64 and 65\+"),
        (GROUPS, {"ages": "children"}, {}, r"'children'.*0-4, 5-19"),
        (GROUPS, {"locations": "Utah"}, {}, "'Utah'. Choose from all"),
        ([TOTAL], {"ages": "65+"}, {"contacts": None}, "--contacts"),
        ([TOTAL], {}, {"contacts": "Atlantis"}, "Australia"),
        ([replace(TOTAL, population=None)], {}, {}, "--population"),
        ([*GROUPS, replace(TOTAL, age_group="60-69")], {}, {}, "overlap"),
        ([*GROUPS, replace(TOTAL, age_group="old")], {}, {}, "age_group must be a band"),
    ],
)
def test_a_name_that_matches_nothing_is_refused(curves, plan, options, message):
    action = sw.Vaccination(**PERIOD, doses=10, **plan)
    with pytest.raises(sw.InputError, match=message):
        sw.run_sandwich(curves, 7, interventions=[action], **QUICK | options)


def test_a_setting_needs_a_matrix_by_setting(tmp_path):
    (path := tmp_path / "survey.csv").write_text("age,<20,20+\n<20,9,4\n20+,1,7\n")
    with pytest.raises(sw.InputError, match=r"'school', and survey\.csv has no column setting"):
        sw.run_sandwich(GROUPS, 7, scenarios=PLANS, **QUICK | {"contacts": path})


def test_a_total_gives_its_groups_their_people_and_its_rest_to_unknown_ages():
    groups = [replace(curve, population=None) for curve in GROUPS]
    more = replace(TOTAL, counts=TOTAL.counts + 3)
    _, *groups, unknown = with_age_totals(sw.Panel.of([more, *groups]), "Germany")
    assert [curve.population for curve in groups] == pytest.approx(FLU.people, rel=1e-4)
    assert unknown.age_group == "unknown"
    assert (unknown.counts == 3).all()


def test_a_file_of_some_ages_simulates_the_people_that_its_total_has():
    def shares(*curves):
        panel = with_age_totals(sw.Panel.of(curves))
        ages = Ages.of(panel, sw.Model.preset("daily"), Knowledge(), None)
        return ages.places["all"].shares

    adults = FLU.people[2:]
    assert shares(*GROUPS[2:]) == pytest.approx(adults / adults.sum())
    assert shares(TOTAL, *GROUPS[2:])[1:] == pytest.approx(adults / TOTAL.population)


def test_worker_processes_give_the_same_paths(result, large_jobs):
    curves = [forecast.curve for forecast in result.forecasts]
    again = sw.run_sandwich(curves, DAYS, scenarios=PLANS, **QUICK)
    for ours, theirs in zip(result.forecasts, again.forecasts, strict=True):
        assert np.array_equal(*(f.trajectories()["schools"].paths for f in (ours, theirs)))


def test_ages_that_never_meet_do_not_protect_each_other(tmp_path):
    (path := tmp_path / "apart.csv").write_text("age,<20,20+\n<20,9,0\n20+,0,7\n")
    plan = {"children": PLANS["children"]}
    done = sw.run_sandwich(GROUPS, DAYS, scenarios=plan, **QUICK | {"contacts": path})
    _, _, pupils, _, _, old = done.forecasts
    assert shares_averted(pupils)["children"] > 0.1
    assert shares_averted(old)["children"] == pytest.approx(0, abs=0.01)
    assert np.median(old.abm.paths[:, 0, :3]) > GROUPS[4].counts[-7:].mean() / 2
