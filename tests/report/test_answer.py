from dataclasses import replace

import numpy as np
import pytest

import abm_sandwich as sw
from abm_sandwich.forecasting.fit_check import FitCheck
from abm_sandwich.report.answer import Answer


def answer_for(curve, horizon=7, **options):
    posterior = sw.calibrate(curve, **options)
    return Answer(posterior, sw.forecast(posterior, horizon))


def with_chance(posterior, chance):
    rt = np.where(np.arange(1000) < 1000 * chance, 1.2, 0.8)
    return replace(posterior, draws=posterior.draws | {"Rt": rt})


@pytest.mark.parametrize(
    ("chance", "verdict", "words"),
    [
        (1.0, "Very likely growing", "rising on 8 Feb 2026 is over 99%"),
        (0.897, "Very likely growing", "rising on 8 Feb 2026 is 90%"),
        (0.8, "Probably growing", "rising on 8 Feb 2026 is 80%"),
        (0.7, "No clear trend", "rising on 8 Feb 2026 is 70%"),
        (0.3, "No clear trend", "rising on 8 Feb 2026 is 30%"),
        (0.2, "Probably shrinking", "falling on 8 Feb 2026 is 80%"),
        (0.05, "Very likely shrinking", "falling on 8 Feb 2026 is 95%"),
    ],
)
def test_the_verdict_follows_the_draws_of_rt(posterior, forecast, chance, verdict, words):
    answer = Answer(with_chance(posterior, chance), forecast)
    assert answer.verdict == verdict
    assert words in answer.sentences()[0]


@pytest.mark.parametrize("flag", ["short", "misfit"])
def test_a_flagged_series_is_never_very_likely_anything(posterior, forecast, flag):
    flagged = replace(with_chance(posterior, 1), check=FitCheck(flag))
    assert Answer(flagged, forecast).verdict == "Probably growing"


def test_an_untrusted_posterior_gives_no_number(misfit):
    answer = Answer(with_chance(misfit, 1), sw.forecast(misfit, 7))
    assert answer.verdict == "No reliable answer"
    assert not any(sign.isdigit() for sign in "".join(answer.sentences()))


@pytest.mark.parametrize("early", [[0, 0, 0, 0], [1, 3, 2, 1]])
def test_a_series_without_recent_cases_has_no_trend(early):
    quiet = answer_for(sw.Epicurve([*early, *[0] * 20], population=5000))
    answer = replace(quiet, posterior=with_chance(quiet.posterior, 1))
    assert answer.verdict == "No recent cases"
    assert "chance" not in "".join(answer.sentences())


def test_expected_cases_are_the_best_models_total(posterior, forecast, rising):
    total = forecast.totals().set_index(["model", "total"]).loc["sandwich", "baseline"]
    answer = Answer(posterior, forecast)
    assert answer.expected == (total["lower"], total["median"], total["upper"])
    assert f"against {rising.counts[-14:].sum():,.0f} in the 14 days" in answer.sentences()[1]


def test_a_forecast_that_goes_against_the_trend_is_pointed_out(posterior, forecast):
    falling = replace(forecast, corrections={"sandwich": np.tile(np.arange(14.0)[::-1, None], 23)})
    assert "despite" in Answer(with_chance(posterior, 1), falling).sentences()[1]
    assert "despite" not in Answer(with_chance(posterior, 0), falling).sentences()[1]


def test_incomplete_counts_are_no_yardstick_and_move_the_date_of_rt(rising):
    on_trend, on_cases = answer_for(rising, incomplete=2).sentences()
    assert "on 6 Feb 2026" in on_trend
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
    calibrator = replace(posterior.calibrator, model=sw.Model.preset("daily-prevalence"))
    answer = Answer(replace(posterior, calibrator=calibrator), forecast)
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
