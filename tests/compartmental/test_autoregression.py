import numpy as np
import pytest

from abm_sandwich import InputError
from abm_sandwich.compartmental import fit_log_autoregression


def test_an_exact_recursion_is_recovered_and_continued():
    series = np.exp([0, 1, 1.5, 1.75, 1.875, 1.9375])
    fit = fit_log_autoregression(series[:4])
    assert (fit.intercept, fit.slope) == pytest.approx((1, 0.5))
    np.testing.assert_allclose(fit.fitted, [np.nan, *series[1:4]])
    np.testing.assert_allclose(fit.forecast(2), series[4:])


@pytest.mark.parametrize("reports", [[1, 2], [1, 0, 2, 3], [1, np.nan, 2, 3]])
def test_reports_without_three_logarithms_in_a_row_are_refused(reports):
    with pytest.raises(InputError, match="none zero or missing"):
        fit_log_autoregression(reports)
