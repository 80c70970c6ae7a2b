import pytest

import abm_sandwich as sw
from abm_sandwich import default_calibrators


def test_a_cache_that_cannot_be_written_costs_a_warning_and_not_the_answer(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # not even root can make a folder within a file
    monkeypatch.setenv("ABM_SANDWICH_CACHE", str(tmp_path / "file" / "cache"))
    trained = sw.calibrator_for(sw.Model.preset("epiworld-sir"))
    monkeypatch.setattr(default_calibrators, "_train", lambda *_: trained)
    with pytest.warns(UserWarning, match="could not be kept in .*ABM_SANDWICH_CACHE"):
        assert sw.calibrator_for(sw.Model.preset("sirconn")) is trained
