from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.model.constants import Reporting
from abm_sandwich.process.blemishes import blemished
from abm_sandwich.process.drawing import draw_parameters
from abm_sandwich.process.outbreaks import simulate_outbreaks
from abm_sandwich.process.seasons import Seasons

WEEKLY = sw.Model.preset("weekly")


def windows(size, **priors):
    model = replace(WEEKLY, priors={**WEEKLY.priors, **priors}, focus=())
    return simulate_outbreaks(model, size, np.random.default_rng(0))


@given(st.floats(0.01, 1), st.floats(-500, 500), st.floats(0, 0.5), st.floats(0, 6.28))
def test_seasons_follow_their_formula_and_survive_a_round_trip(size, peak, half, phase):
    names, days = ("seasonality", "season_peak", "half_yearly", "half_phase"), np.arange(400)
    values = dict(zip(names, np.array([[size, peak, half, phase]]).T, strict=True))
    angle = 2 * np.pi * (days - peak) / 365.2425
    expected = np.exp(size * (np.cos(angle) + half * np.cos(2 * angle + phase)))
    for seasons in (Seasons.of(values), Seasons.of(Seasons.of(values).to_values())):
        np.testing.assert_allclose(seasons.on(days[:, None])[:, 0], expected)


def test_seasonal_diseases_are_reported_most_in_the_northern_winter():
    seasonal = {"waning": 0.003, "seasonality": 0.25, "R0": 1.8, "population": 5e6}
    curves, values = windows(1_500, **seasonal, infectious_days=3, immunity=0)
    year = np.nan_to_num(curves[:, 0, -52:])
    peak_day = (values["day_of_year"] - 7 * (51 - year.argmax(axis=1))) % 365
    whole = year.all(axis=1)
    assert np.mean((peak_day[whole] > 290) | (peak_day[whole] < 47)) > 0.5


def test_an_outbreak_keeps_to_its_community():
    plain = {"waning": 0, "R0": 4, "immunity": 0, "drift": 0, "reported_share": 1}
    curves, _ = windows(200, **plain, population=1e7, community=1e-4)
    assert 900 < np.nansum(curves[:, 0, WEEKLY.earlier_weeks :], axis=1).max() <= 1_000


def test_other_causes_add_their_multiple_of_the_endemic_level():
    steady = {"waning": 0.004, "R0": 3, "immunity": 0, "drift": 0, "seasonality": 0}
    steady |= {"new_strains": 0, "population": 1e7, "reported_share": 0.01, "latent_days": 2}
    without, with_them = (
        np.nanmean(windows(300, **steady, infectious_days=5, background=b)[0]) for b in (0, 0.5)
    )
    assert with_them / without == pytest.approx(1.5, rel=0.04)


def test_each_stratum_draws_from_its_own_priors():
    values = draw_parameters(replace(WEEKLY, focus=()), 20_000, np.random.default_rng(0))
    recurs = values["waning"] > 0
    assert recurs.mean() == pytest.approx(0.48, abs=0.015)
    assert (values["seasonality"][~recurs] == 0).all()
    assert (values["seasonality"][recurs] > 0).mean() == pytest.approx(0.8, abs=0.015)
    assert (values["community"][recurs] == 1).all()


def test_a_files_own_prior_holds_for_every_disease(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "weekly"\n[priors]\nR0 = { uniform = [2, 9] }')
    values = draw_parameters(sw.Model.load(tmp_path / "mine.toml"), 8_000, np.random.default_rng(0))
    assert values["R0"][(values["waning"] > 0) & (values["focus"] < 0)].mean() == pytest.approx(
        5.5, abs=0.15
    )


@given(st.integers(0, 2**32), st.sampled_from([1, 7]))
def test_batches_delay_reports_and_lose_none(seed, step_days):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(50, (60, 8)).astype(float)
    batches = blemished(Reporting(batched_share=1), counts.copy(), step_days, rng)
    assert (batches == 0).any(axis=0).all()
    assert (batches.cumsum(axis=0) == counts.cumsum(axis=0))[batches > 0].all()


def test_only_the_newest_counts_await_revision_and_holidays_are_rare():
    counts, rng = np.full((364, 2_000), 1_000.0), np.random.default_rng(0)
    revised = blemished(Reporting(revised_share=1, revision_size=0.25), counts.copy(), 1, rng)
    assert (revised[:-4] == 1_000).all()
    assert revised[-1].mean() == pytest.approx(1_000 / 1.25, rel=0.02)
    dips = blemished(Reporting(holiday_share=1), counts.copy(), 1, rng) < 1_000
    assert dips.sum(axis=0).mean() == pytest.approx(8 * 3, rel=0.08)


@given(st.lists(st.sampled_from([0, 0, 0, 7, 300]), min_size=32, max_size=32))
def test_levelling_moves_reports_back_over_zeros_and_keeps_their_sum(counts):
    curves = np.r_[np.full(WEEKLY.earlier_weeks, np.nan), counts[:-1], 1][None, None]
    levelled = (
        encoding_for(WEEKLY)
        .windows_of(curves, {"population": np.ones(1), "focus": -np.ones(1)})
        .levelled[0, 0]
    )
    assert levelled.sum() == pytest.approx(np.nansum(curves), rel=1e-5)
    assert (levelled.cumsum() >= curves[0, 0, -32:].cumsum() - 1e-2).all()
