"""The guide for R runs as it is written, in R."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

GUIDE = (Path(__file__).parents[1] / "docs" / "guides" / "r.md").read_text(encoding="utf-8")
AFTER_THE_GUIDE = """
stopifnot(is.data.frame(own), is.data.frame(packaged), inherits(corrected$date, "Date"))
write.csv(own, "own.csv")
write.csv(data.frame(date = dates, truth = truth), "truth.csv")

bank <- sw$import_bank(run_all(parameters[1:120, ]), parameters[1:120, ], "sir.toml")
stopifnot(py_len(bank) == 120)

halved <- function(parameters, seed, interventions = list()) {
  cases <- run(parameters, seed)
  for (cut in interventions) cases[cut$start:50] <- cases[cut$start:50] * cut$contact_scale
  data.frame(incidence = cases)
}
model <- sw$Model(dynamics = py_func(halved), days = 50, priors = model$priors)
posterior <- sw$calibrate(curves[[1]], calibrator$with_model(model), draws = 50)
cut <- sw$Intervention(start = dates[21], contact_scale = 0.5)
write.csv(fetch(sw$forecast(posterior, 7, interventions = list(cut))$totals()), "totals.csv")
"""


def has_reticulate():
    command = ["Rscript", "-e", "library(reticulate)"]
    return shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0


def test_the_guide_goes_from_runs_in_r_to_a_forecast_that_holds_the_truth(tmp_path):
    if not has_reticulate():
        pytest.skip("needs R and its package reticulate")
    blocks = re.findall(r"```r\n(.*?)```", GUIDE, re.DOTALL)
    (tmp_path / "guide.R").write_text("\n".join([*blocks, AFTER_THE_GUIDE]), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"RETICULATE_PYTHON": sys.executable, "PATH": path}
    done = subprocess.run(
        ["Rscript", "guide.R"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "prior" not in done.stderr

    draws = pd.read_csv(tmp_path / "draws.csv")
    assert list(draws) == ["run", "contact_rate", "prevalence", "recovery_rate"]
    growth = 0.1 * draws["contact_rate"] - draws["recovery_rate"]
    assert growth.median() == pytest.approx(0.16, abs=0.04)
    assert growth.std() < 0.136 / 2  # half the prior's

    truth = pd.read_csv(tmp_path / "truth.csv", index_col="date")["truth"][20:34]
    for name in ("own.csv", "out/forecast.csv"):
        table = pd.read_csv(tmp_path / name)
        table = table[table["model"] == table["model"].iloc[-1]]
        bands = table.pivot(index="date", columns="quantile", values="value").loc[truth.index]
        assert truth.between(bands[0.025], bands[0.975]).mean() >= 0.8
        assert 0.6 < bands[0.5].sum() / truth.sum() < 1.6

    totals = pd.read_csv(tmp_path / "totals.csv", index_col="total")["median"]
    assert totals["intervention"] / totals["baseline"] == pytest.approx(0.5, abs=0.03)
