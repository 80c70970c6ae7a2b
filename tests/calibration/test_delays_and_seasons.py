"""Seasons, delays, severity and blemishes, against truths that are made elsewhere."""

import datetime as dt
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import seasonal
import textbook
from click.testing import CliRunner
from outbreak_tools import daily, exponential

import abm_sandwich as sw
from abm_sandwich.cli.main import main
from abm_sandwich.model.diseases import DISEASES, SEVERITY
from abm_sandwich.model.streams import stream_kind

FAULTS = Path(__file__).parents[1] / "faults"


def fault(name, population, **knowledge):
    [curve] = sw.read_epicurves(FAULTS / f"{name}.csv", population=population)
    return sw.calibrate(curve, **knowledge)


def against_truth(make, scale, horizon, step, stream, keep=None, **knowledge):
    """By total: the median and the upper bound over the truth, and the share that is covered."""
    rng, rows = np.random.default_rng(4), []
    for _ in range(25):
        counts, people, truths = make(rng, (1, scale))
        counts = counts[-keep:] if keep else counts
        start = seasonal.AUTUMN - dt.timedelta(step * (len(counts) - 1))
        curve = sw.Epicurve(counts, start, step, population=people, stream=stream)
        change = sw.Intervention(start=curve.end + dt.timedelta(1), contact_scale=scale)
        posterior = sw.calibrate(curve, draws=200, **knowledge)
        totals = sw.forecast(posterior, horizon, interventions=[change]).view("abm").totals
        truth = {"intervention": truths[scale], "averted": truths[1] - truths[scale]}
        rows.append([totals[name] / value for name, value in truth.items()])
    median, *ends = np.transpose(rows, (2, 1, 0))
    covered = (np.minimum(*ends) <= 1) & (np.maximum(*ends) >= 1)
    return np.median(median, axis=1), np.median(ends[1], axis=1), covered.mean(axis=1)


def test_deaths_answer_a_cut_in_contacts_after_their_delay_and_without_it_too_soon():
    arguments = (seasonal.covid_deaths, 0.5, 21, 1, "deaths")
    medians, _, covered = against_truth(*arguments, disease="covid")
    assert ((medians > 0.6) & (medians < 1.6) & (covered >= 0.8)).all()
    medians, _, covered = against_truth(*arguments, disease="covid", delay_days=0)
    assert medians[0] < 0.5
    assert covered[0] < 0.3


def test_earlier_seasons_bound_a_wave_and_a_few_weeks_do_not():
    arguments = (seasonal.flu_admissions, 1.2, 16, 7)
    medians, uppers, covered = against_truth(*arguments, "admissions", disease="flu")
    assert 0.6 < medians[0] < 1.6
    assert uppers[0] < 6
    assert covered[0] >= 0.8
    assert against_truth(*arguments, "", keep=8)[1][0] > 6


def test_a_plan_changes_no_delayed_report_on_its_first_days():
    curve = replace(daily(exponential(0.04)), stream="deaths")
    stop = sw.Intervention(start=curve.day_at(len(curve)), contact_scale=0)
    paths = sw.forecast(sw.calibrate(curve, delay_days=20), 70, interventions=[stop]).trajectories()
    baseline, stopped = (paths[name].paths[:, 0] for name in ("baseline", "intervention"))
    assert np.array_equal(baseline[:, :6], stopped[:, :6])
    assert np.median(stopped[:, -7:].sum(axis=1) / (baseline[:, -7:].sum(axis=1) + 1)) < 0.05


def test_rt_is_dated_by_infection_and_is_wide_where_no_report_shows_it():
    epidemic, reports, truth = textbook.lockdown(np.random.default_rng(3), days=100)
    curve = sw.Epicurve(np.r_[np.zeros(15), reports], 0, population=epidemic.population)
    periods = {"infectious_days": epidemic.infectious_days, "latent_days": epidemic.latent_days}

    def rt(delay):
        table = sw.rt_by_date(sw.calibrate(curve, delay_days=delay, **periods)).set_index("date")
        return table.assign(width=table["upper"] - table["lower"])

    delayed, undelayed, days = rt(15), rt(0), np.arange(25, 100)
    assert np.abs(delayed["median"][days] - truth[days]).mean() < 0.1
    assert np.abs(undelayed["median"][days] - truth[days]).mean() > 0.2
    assert list(delayed.index[-20:]) == list(range(95, 115))
    assert delayed["width"][114] > 1.5 * delayed["width"][99]


@pytest.mark.parametrize("disease", DISEASES)
def test_deaths_stay_within_the_diseases_severity_unless_the_user_says_otherwise(disease):
    curve = replace(daily(exponential(0.03, last=5), population=10**7), stream="Deaths")
    low, high = SEVERITY[disease]["deaths"]
    shares = sw.calibrate(curve, disease=disease, draws=50).draws["reported_share"]
    assert low * 0.999 <= shares.min() <= shares.max() <= high * 1.001
    told = sw.calibrate(curve, disease=disease, reported_share=0.95, draws=50)
    assert told.draws["reported_share"] == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("header", "kind"),
    [
        ("new_deaths", "deaths"),
        ("Hospital deaths", "deaths"),
        ("wk inc flu hosp", "admissions"),
        ("newAdmissions", "admissions"),
        ("wk inc flu prop ed visits", "visits"),
        ("confirmed", "cases"),
        ("deadline", "cases"),
    ],
)
def test_a_header_tells_the_kind_of_its_stream(header, kind):
    assert stream_kind(header) == kind


@pytest.mark.parametrize(
    ("delay", "message"),
    [("cases=3", None), ("2-5", None), ("deaths=3", "the streams are 'cases'"), ("90", "0…60")],
)
def test_the_command_takes_a_delay_or_says_what_is_wrong(delay, message):
    arguments = [str(FAULTS / "holiday_dip.csv"), "--population", "2000000", "--draws", "50"]
    result = CliRunner().invoke(main, ["calibrate", *arguments, "--delay-days", delay])
    assert result.exit_code == (2 if message else 0)
    assert (message or "Rt") in result.output


@pytest.mark.parametrize("name", ["irregular_batches", "fortnightly"])
@pytest.mark.parametrize("model", ["abm", "sandwich"])
def test_batches_of_150_cases_a_day_are_no_outliers(name, model):
    posterior = fault(name, 10**6)
    assert posterior.check.flag == ""
    [forecast] = sw.run_sandwich(posterior.curve, 14).forecasts
    assert forecast.view(model).totals["baseline"][0] == pytest.approx(2_100, rel=0.2)


def test_a_holiday_dip_is_no_sure_fall():
    rt = fault("holiday_dip", 2 * 10**6, disease="covid").draws["Rt"]
    assert np.quantile(rt, 0.05) < 1 < np.quantile(rt, 0.95)


def test_steady_growth_infects_no_more_than_the_people_and_does_not_vanish():
    posterior = fault("growth_collapses", 2 * 10**6, disease="covid")
    counts = posterior.curve.counts
    assert (counts.sum() / posterior.draws["reported_share"] <= 2e6 * (1 + 1e-9)).all()
    paths = sw.forecast(posterior, 14).trajectories()["unchanged_contacts"].paths[:, 0]
    assert np.mean(paths[:, -1] < counts[-1] / 20) < 0.01


def test_local_rt_leaves_out_imported_cases():
    posterior = fault("imported_cases", 500_000, disease="covid")
    lower, upper = np.quantile(posterior.draws["Rt"], [0.05, 0.95])
    assert lower < 0.4 < upper < 0.7
    assert sw.rt_by_date(posterior)["median"].tail(20).between(0.25, 0.6).all()
    all_local = sw.calibrate(replace(posterior.curve, companions={}), disease="covid")
    assert np.median(all_local.draws["Rt"]) > 1


def test_measles_in_a_large_state_needs_no_host_of_unreported_infections():
    school = textbook.school_measles(np.random.default_rng(0))
    curve = sw.Epicurve(school.reports, population=31_000_000)
    shares = sw.calibrate(curve, disease="measles").draws["reported_share"]
    assert (school.reports.sum() / shares).max() < 500


def test_corrected_paths_keep_within_the_reported_share_in_every_stream():
    cases = replace(daily(exponential(0.08, last=300), population=100_000), stream="cases")
    admissions = replace(cases, counts=np.round(cases.counts / 10), stream="admissions")
    result = sw.run_sandwich([cases, admissions], 120, reported_share=(0.1, 0.3), draws=200)
    totals = result.trajectories().totals()
    assert np.quantile(totals[:, 0], 0.95) <= 30_000
    # Where immunity wanes fastest, a person can be infected 2.2 times in these days.
    assert totals[:, 0].max() <= 2.2 * 30_000
    assert totals[:, 1].max() < totals[:, 0].max() / 2
