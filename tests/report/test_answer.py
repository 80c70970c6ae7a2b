import re
from dataclasses import replace

import numpy as np
import pytest

import abm_sandwich as sw
from abm_sandwich.forecasting.fit_check import FitCheck
from abm_sandwich.report.answer import Answer


def answer_for(curve, horizon=7, **options):
    posterior = sw.calibrate(curve, **options)
    return Answer(posterior, sw.forecast(posterior, horizon))


def with_draws(posterior, **values):
    draws = {name: np.resize(np.array(value, float), 1000) for name, value in values.items()}
    return replace(posterior, draws=posterior.draws | draws)


def with_paths(forecast, factors):
    """Each path stays at a factor of the last week's mean."""
    level = forecast.curve.counts[-7:].mean()
    paths = np.broadcast_to(level * np.array(factors), (14, 1, 1000)).T
    return sw.Forecast(forecast.curve, replace(forecast.abm, paths=paths))


def with_chance(forecast, chance):
    return with_paths(forecast, np.where(np.arange(1000) < 1000 * chance, 1.4, 0.7))


@pytest.mark.parametrize(
    ("chance", "verdict", "words"),
    [
        (1.0, "Very likely growing", "rise is over 99%"),
        (0.897, "Very likely growing", "rise is 90%"),
        (0.8, "Probably growing", "rise is 80%"),
        (0.7, "Possibly growing", "rise is 70%"),
        (0.3, "Possibly shrinking", "fall is 70%"),
        (0.2, "Probably shrinking", "fall is 80%"),
        (0.05, "Very likely shrinking", "fall is 95%"),
    ],
)
def test_the_verdict_follows_the_paths_and_not_rt(posterior, forecast, chance, verdict, words):
    answer = Answer(with_draws(posterior, Rt=1 - chance / 2), with_chance(forecast, chance))
    # The last counts rose, so a fall is a turn.
    assert answer.verdict == verdict + " from here" * (chance < 0.5)
    assert words in answer.sentences()[0]


@pytest.mark.parametrize("flag", ["short", "misfit"])
def test_a_flagged_series_is_never_very_likely_anything(posterior, forecast, flag):
    flagged = replace(posterior, check=FitCheck(flag))
    assert Answer(flagged, with_chance(forecast, 1)).verdict == "Probably growing"


@pytest.mark.parametrize(
    ("rt", "chance", "words"),
    [(1.3, 1, "double in"), (0.7, 1, "may have turned"), (1.3, 0, "may still be rising")],
)
def test_an_rt_that_disagrees_with_the_forecast_is_explained(
    posterior, forecast, rt, chance, words
):
    answer = Answer(with_draws(posterior, Rt=rt), with_chance(forecast, chance))
    assert words in answer.sentences()[0]


def test_delayed_reports_lead_with_the_rt_that_they_show(posterior, forecast):
    delayed = with_draws(posterior, delay_days=18, Rt=0.9)
    delayed = replace(delayed, state=with_draws(posterior, Rt=1.8).draws)
    replies = dict(Answer(delayed, forecast).replies())
    assert "On 21 Jan 2026 each case infected about 1.80" in replies["Is it growing?"]
    assert "For 8 Feb 2026 the model projects an Rt of 0.90" in replies["Is it growing?"]
    assert "much of it comes after 22 Feb 2026" in replies["What would action change?"]
    assert "comes after" not in str(Answer(posterior, forecast).replies())


def test_a_batch_among_steady_counts_is_no_peak(posterior):
    curve = replace(posterior.curve, counts=np.tile([0] * 6 + [700], 5))
    abm = replace(sw.forecast(posterior, 14).abm, paths=np.tile([135.0] * 7 + [60] * 7, (9, 1, 1)))
    replies = dict(Answer(posterior, sw.Forecast(curve, abm)).replies())
    assert "show no wave" in replies["When is the peak, and the end?"]


USUAL = {
    "contact_change": [0.3, 1, 1.1],
    "community": [0.01, 1, 1],
    "seasonality": [0, 0.3],
    "other_share": 0.1,
    "introductions": 0.1,
    "delay_days": 1,
}


@pytest.mark.parametrize(
    ("needed", "words"),
    [
        ({"contact_change": 0.07}, "a fall in contacts of about 93%"),
        ({"contact_change": 2}, "2.0 times the usual contacts"),
        ({"community": 0.02}, "a community of about 10,000 of the 500,000 people"),
        ({"seasonality": np.log(1.3)}, "about 30% above its mean"),
        ({"other_share": 0.6}, "60% of the present reported cases are a steady background"),
        ({"introductions": 120, "reported_share": 0.5}, "are imports"),
        ({"delay_days": 18}, "Rt after 21 Jan 2026 is a projection"),
    ],
)
def test_what_the_fit_needs_is_told_and_nothing_else(posterior, forecast, needed, words):
    assert Answer(with_draws(posterior, **USUAL), forecast).assumptions() == []
    [sentence] = Answer(with_draws(posterior, **USUAL | needed), forecast).assumptions()
    assert words in sentence


def test_an_untrusted_posterior_gives_no_number(misfit):
    answer = Answer(misfit, sw.forecast(misfit, 7))
    assert answer.verdict == "No reliable answer"
    assert not any(sign.isdigit() for sign in "".join(answer.sentences()))


@pytest.mark.parametrize("early", [[0, 0, 0, 0], [1, 3, 2, 1]])
def test_a_series_without_recent_cases_has_no_trend(early):
    answer = answer_for(sw.Epicurve([*early, *[0] * 20], population=5000))
    assert answer.verdict == "No recent cases"
    assert "chance" not in "".join(answer.sentences())


def test_expected_cases_are_the_best_models_total(posterior, forecast, rising):
    total = forecast.totals().set_index(["model", "total"]).loc["sandwich", "baseline"]
    answer = Answer(posterior, forecast)
    assert answer.expected == (total["lower"], total["median"], total["upper"])
    assert f"against {rising.counts[-14:].sum():,.0f} in the 14 days" in answer.sentences()[1]


def test_a_long_forecast_that_turns_is_pointed_out(posterior):
    medians = np.r_[np.full(14, 400.0), np.full(14, 40)]
    forecast = sw.forecast(posterior, 28)
    answer = Answer(
        posterior, replace(forecast, corrections={"sandwich": np.tile(medians, (23, 1)).T})
    )
    assert answer.trend == "growing"
    assert "falls, to about 40 a day by 8 Mar 2026" in answer.sentences()[1]


def test_incomplete_counts_are_no_yardstick_and_move_the_date_of_rt(rising):
    on_trend, on_cases = answer_for(rising, incomplete=2).sentences()
    assert "On 6 Feb 2026" in on_trend
    assert "in the last complete 7 days" in on_trend
    assert "against" not in on_cases


def test_a_model_that_runs_from_day_1_compares_with_the_last_counts_too():
    rates = {"contact_rate": 4, "transmission_rate": 0.1, "recovery_rate": 0.2}
    counts = sw.simulate(population=80_000, days=30, prevalence=0.002, seed=1, **rates).incidence[0]
    curve, model = sw.Epicurve(counts, population=80_000), sw.Model.preset("epiworld-sir")
    assert answer_for(curve, calibrator=model, draws=50).before == counts[-7:].sum()


@pytest.mark.parametrize(("days", "trend"), [(20, "growing"), (40, "shrinking")])
def test_without_rt_the_trend_is_of_the_present_whatever_the_horizon(days, trend):
    rates = {"contact_rate": 5, "transmission_rate": 0.1, "recovery_rate": 0.2}
    counts = sw.simulate(population=80_000, days=80, prevalence=2e-4, seed=1, **rates).incidence[0]
    assert 24 < counts.argmax() < 36
    curve, model = sw.Epicurve(counts[:days], population=80_000), sw.Model.preset("epiworld-sir")
    trends = {answer_for(curve, n, calibrator=model, draws=50).trend for n in (3, 60)}
    assert trends == {trend}


def test_prevalence_is_not_added_up(posterior, forecast):
    answer = Answer(posterior, replace(forecast, abm=replace(forecast.abm, series="prevalence")))
    assert answer.expected.median == forecast.quantiles["sandwich"][-1, 11]
    assert "people ill on 22 Feb 2026" in answer.sentences()[1]


@pytest.mark.parametrize(("scale", "verb"), [(0.5, "avert"), (1.5, "add")])
def test_more_contacts_add_cases_and_fewer_avert_them(posterior, scale, verb):
    change = sw.Intervention(start="2026-02-09", contact_scale=scale)
    words = Answer(
        posterior, sw.forecast(posterior, 14, interventions=[change])
    ).describe_scenario()
    assert f"would {verb} about" in words
    assert "-" not in words


@pytest.mark.parametrize("spread", [0, 30])
def test_a_peak_above_the_median_line_is_explained(posterior, forecast, spread):
    """Every path peaks at 1,000, on one day or on any of 31."""
    days = np.arange(80) - np.linspace(10, 10 + spread, 1000)[:, None]
    paths = np.maximum(1000 * np.exp(-((days / 6) ** 2)), 150 * (days < 0))[:, None].round()
    waves = sw.Forecast(forecast.curve, replace(forecast.abm, paths=paths))
    reply = dict(Answer(posterior, waves).replies())["When is the peak, and the end?"]
    assert re.search("at about (1,000|99\\d) reported cases a day", reply)
    assert ("paths peak at different times" in reply) == bool(spread)
