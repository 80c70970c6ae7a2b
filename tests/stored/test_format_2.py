"""Files that the release with format 2 wrote, beside the numbers that it gave for them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import abm_sandwich as sw

STORED = Path(__file__).with_name("format_2")
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize(("name", "step_days"), [("daily", 1), ("weekly", 7)])
def test_a_calibrator_gives_the_same_numbers_also_when_saved_again(name, step_days, tmp_path):
    expected = EXPECTED[name]
    curve = sw.Epicurve(expected["counts"], "2026-01-03", step_days, population=500_000)
    cut = sw.Intervention(start=curve.day_at(len(curve)), contact_scale=0.5)
    sw.Calibrator.load(STORED / f"{name}.safetensors").save(tmp_path / "again")
    for path in (STORED / f"{name}.safetensors", tmp_path / "again"):
        posterior = sw.calibrate(curve, path, disease="flu", draws=200)
        means = {key: posterior.draws[key].mean() for key in expected["means"]}
        assert means == pytest.approx(expected["means"], rel=1e-4)
        totals = sw.forecast(posterior, 6, interventions=[cut]).totals()
        np.testing.assert_allclose(totals[["median", "lower", "upper"]], expected["totals"], 0.01)
        assert list(sw.rt_by_date(posterior)["median"][-5:]) == pytest.approx(expected["rt"], 1e-3)
        assert list(posterior.fit()["median"][-5:]) == pytest.approx(expected["fit"], abs=1)


def test_a_bank_opens_goes_on_and_trains(tmp_path):
    bank = sw.Bank.open(shutil.copytree(STORED / "bank", tmp_path / "bank"))
    assert np.nansum(bank.read().curves, dtype=float) == EXPECTED["bank"]["reports"]
    assert len(sw.accuracy(sw.Calibrator.load(STORED / "weekly.safetensors"), bank)) > 10
    longer = sw.simulate_bank(bank.model, 200, out=tmp_path / "bank")
    assert np.nansum(longer.read().curves, dtype=float) == EXPECTED["bank"]["reports_of_200"]
    curve = sw.Epicurve(EXPECTED["weekly"]["counts"], step_days=7, population=500_000)
    posterior = sw.calibrate(curve, sw.train_calibrator(longer, steps=2), draws=50)
    assert np.isfinite(sw.forecast(posterior, 2).samples).all()
