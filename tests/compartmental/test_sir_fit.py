import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from abm_sandwich import Epicurve, InputError
from abm_sandwich.compartmental import fit_sir, profile_gamma, simulate_sir

TRUTH = {"beta": 0.6, "gamma": 0.25, "initial_infectious": 12}


def incidence(steps, **changes):
    return simulate_sir(population=50_000, steps=steps, **{**TRUTH, **changes})


def estimates(fit):
    return {name: getattr(fit, name) for name in TRUTH}


@given(st.floats(0.15, 0.95), st.floats(1.3, 5), st.floats(0.5, 1000), st.integers(40, 120))
def test_exact_reports_give_back_the_parameters(beta, ratio, initial_infectious, steps):
    truth = {"beta": beta, "gamma": beta / ratio, "initial_infectious": initial_infectious}
    fit = fit_sir(incidence(steps, **truth), population=50_000)
    assert estimates(fit) == pytest.approx(truth, rel=1e-3)
    assert fit.at_bounds == ()


def test_an_epicurve_brings_its_population_and_its_gaps_are_skipped():
    reports = incidence(50)
    reports[[0, 7, 8, 30, 49]] = np.nan
    fit = fit_sir(Epicurve(reports, start="2026-01-03", step_days=7, population=50_000))
    assert estimates(fit) == pytest.approx(TRUTH)
    np.testing.assert_allclose(fit.fitted, incidence(50), rtol=1e-6)


def test_a_long_tail_of_zeros_does_not_bend_the_fit():
    reports = incidence(200).round()
    assert (reports == 0).sum() > 100
    assert estimates(fit_sir(reports, population=50_000)) == pytest.approx(TRUTH, rel=0.05)


def test_the_forecast_starts_after_the_last_report():
    fit = fit_sir(incidence(30), population=50_000)
    expected = incidence(40, contact_multiplier=[1] * 30 + [0.3] * 10)[30:]
    np.testing.assert_allclose(fit.forecast(10, contact_multiplier=0.3), expected, rtol=1e-6)


def test_growth_too_fast_for_the_model_shows_as_a_bound():
    assert "beta" in fit_sir(3.0 ** np.arange(8), population=1e6).at_bounds


def test_the_profile_of_a_whole_epidemic_is_lowest_at_the_true_gamma():
    fits = profile_gamma(incidence(60), [0, 0.1, 0.25, 0.4], population=50_000)
    assert [fit.gamma for fit in fits] == [0, 0.1, 0.25, 0.4]
    assert [fit.log_rmse < 0.05 for fit in fits] == [False, False, True, False]
    assert np.isnan(fits[0].R0)


@pytest.mark.parametrize(
    ("reports", "options", "message"),
    [
        ([1, 2, 3, 4], {}, "needs the population"),
        ([0, 0, 0, 4, np.nan], {"population": 100}, "at least 4 reports"),
        ([1, 2, 3, 400], {"population": 100}, "exceeds the population"),
        ([1, 2, -3, 4], {"population": 100}, "at least 0"),
        ([1, 2, 3, 4], {"population": 100, "gamma": 2}, "gamma"),
    ],
)
def test_reports_that_cannot_be_fitted_are_refused(reports, options, message):
    with pytest.raises(InputError, match=message):
        fit_sir(reports, **options)
