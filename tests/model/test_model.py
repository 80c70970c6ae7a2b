from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.model.constants import TABLES
from abm_sandwich.model.definitions import preset_names
from abm_sandwich.model.parameters import growth_from, rt_from


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return sw.Model.load(tmp_path / "mine.toml")


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_survives_storage(name):
    model = sw.Model.preset(name)
    assert sw.Model.from_dict(model.to_dict()) == model


def test_sirconn_has_the_published_priors():
    values = sw.Model.preset("sirconn").sample(np.random.default_rng(0), 50_000)
    means = [
        values[name].mean()
        for name in ("prevalence", "contact_rate", "transmission_rate", "recovery_rate")
    ]
    assert means == pytest.approx([0.021, 5, 0.3, 0.5], rel=0.01)
    assert values["R0"] == pytest.approx(
        values["contact_rate"] * values["transmission_rate"] / values["recovery_rate"]
    )


def test_transmission_that_follows_from_r0_is_capped():
    values = sw.Model.preset("bilstm").sample(np.random.default_rng(0), 50_000)
    assert values["transmission_rate"].max() == 1
    assert values["R0"].max() <= 5


def test_a_prior_takes_the_place_of_its_alternative(tmp_path):
    model = load(tmp_path, 'extends = "daily"\n[priors]\ncontact_rate = 4\nrecovery_rate = 0.2')
    assert {"R0", "infectious_days"}.isdisjoint(model.priors)
    assert model.priors["noise"] == sw.Model.preset("daily").priors["noise"]


def test_every_constant_of_the_law_is_in_the_fingerprint():
    model = sw.Model.preset("worlds")
    for table in TABLES:
        constants = getattr(model, table)
        for name, value in vars(constants).items():
            other = type(value)(value * 0.9 or 1) if np.isscalar(value) else value[::-1]
            if other == value:  # a list that is empty, or the same from either end
                other = (*value[:-1], 1)
            changed = replace(model, **{table: replace(constants, **{name: other})})
            assert changed.fingerprint != model.fingerprint, name


def test_the_fingerprint_follows_the_content_alone():
    model = sw.Model.preset("sirconn")
    assert replace(model, name="other").fingerprint == model.fingerprint
    assert replace(model, days=51).fingerprint != model.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "daily"\n[priors]\nrecovry_rate = 0.2', "no parameter 'recovry_rate'"),
        ('extends = "daily"\n[priors]\nrecovery_rate = { gamma = [2, 9] }', "must lie in 0…1"),
        ('extends = "daily"\ndays = 30', "whole weeks"),
        ('extends = "daily"\nobserve = ["deaths"]', "observe takes"),
        ('extends = "daily"\nwindow = 3', "no key 'window'"),
        ('extends = "yearly"', "no preset 'yearly'"),
        ("days = 50\n[priors]\npopulation = 100", "exactly 2 of"),
        ("days = ", "not TOML"),
        ('extends = "daily"\n[priors]\ncaution_ahead = 0', "no parameter 'caution_ahead'"),
        ('extends = "daily"\n[behaviour]\njump = 1', "no key 'jump'"),
        ('extends = "daily"\n[reporting]\noutlier_share = 2', "outlier_share must be a number"),
        ('extends = "daily"\n[priors]\nR0 = { piecewise = [[0, 2], [1, 1]] }', "never fall"),
        ('extends = "daily"\nfocus = [{ disease = "plague" }]', "disease must be one of"),
        ('extends = "sirconn"\n[behaviour]\njump_size = 1', "no key 'behaviour'"),
    ],
)
def test_a_bad_model_file_is_explained(tmp_path, text, message):
    with pytest.raises(sw.InputError, match=f"mine.toml.*{message}"):
        load(tmp_path, text)


@given(st.floats(0.05, 10), st.floats(1, 21), st.sampled_from([0.0, 1.0, 6.0]))
def test_growth_and_rt_are_inverse(rt, infectious, incubation):
    values = {"infectious_days": infectious, "latent_days": incubation}
    assert rt_from(growth_from(np.array(rt), values), values) == pytest.approx(rt)


@pytest.mark.parametrize(
    "fields",
    [
        {"start": "2026-02-01", "contact_scale": -1},
        {"start": "2026-02-01", "contact_scale": 70},
        {"start": "2026-02-01", "contact_scale": float("nan")},
        {"start": "01/02/2026", "contact_scale": 0.5},
        {"start": "2026-02-01", "end": "2026-01-31", "contact_scale": 0.5},
        {"start": "2026-02-01", "end": 40, "contact_scale": 0.5},
    ],
)
def test_a_bad_intervention_is_refused(fields):
    with pytest.raises(sw.InputError):
        sw.Intervention(**fields)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('surveillance = "no"', "surveillance must be true or false"),
        ("step_days = 7.5", "step_days must be 1 or 7"),
        ("observe = 3", "observe must be a list of names"),
        ('focus = { disease = "flu" }', "focus must be a list of tables"),
        ('focus = ["flu"]', "focus takes tables"),
        ('focus = [{ R0 = ["1", "2"] }]', r"focus takes a disease, or \[low, high\]"),
        ('dynamics = "abm.py"', "'abm.py:function'"),
        ('[network]\nedges = "absent.csv"', "no file of edges"),
        ("[reporting]\nclosed_days = [0, 0, 0, 0, 0, 0]", "backlog_share = 0"),
    ],
)
def test_a_value_of_the_wrong_type_is_named(lines, message, tmp_path):
    (tmp_path / "own.toml").write_text(f'extends = "daily"\n{lines}')
    with pytest.raises(sw.InputError, match=message):
        sw.Model.load(tmp_path / "own.toml")
