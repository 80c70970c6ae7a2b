from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from abm_sandwich import Epicurve, read_epicurves
from abm_sandwich.data.origin import share_origin

FILES = Path(__file__).parent / "readers" / "files"


def test_late_locations_end_on_the_files_last_date():
    curves, notes = share_origin(read_epicurves(FILES / "ragged_ends.csv"))
    assert {str(curve.end) for curve in curves} == {"2026-02-28"}
    assert [np.isnan(curve.counts).sum() for curve in curves] == [0, 1, 4]
    assert [note[:10] for note in notes] == ["02 is late", "04 is late"]
    again, _ = share_origin(curves)
    assert [curve.notes for curve in again] == [curve.notes for curve in curves]


def test_a_stale_location_is_named_and_left_out():
    curves, [note] = share_origin(read_epicurves(FILES / "stale_location.csv"))
    assert [curve.location for curve in curves] == ["Alder"]
    assert "Birch is stale" in note


@pytest.mark.parametrize(("silent", "kept"), [(56, 2), (57, 1)])
def test_empty_cells_count_as_silence(silent, kept):
    quiet = np.append(np.ones(100 - silent), np.full(silent, np.nan))
    curves, _ = share_origin([Epicurve(np.ones(100)), Epicurve(quiet, location="quiet")])
    assert len(curves) == kept


def test_companions_and_covariates_reach_the_origin_too():
    late = Epicurve([1], location="late", companions={"well": [2]}, covariates={"rain": [3]})
    [_, late], _ = share_origin([Epicurve([1, 1]), late])
    assert_array_equal(late.to_frame().iloc[:, 2:], [[1, 2, 3], [np.nan] * 3])
