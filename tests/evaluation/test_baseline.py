import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import abm_sandwich as sw
from abm_sandwich.evaluation.baseline import flat_baseline
from abm_sandwich.forecasting.levels import MEDIAN, level_index


def test_steps_of_ten_give_a_binomial_walk():
    quantiles = flat_baseline(sw.Epicurve([80, 90, 100]), 3)
    chosen = [level_index(level) for level in (0.05, 0.2, 0.4, 0.5, 0.6, 0.8, 0.95)]
    assert quantiles[:, chosen].tolist() == [
        [90, 90, 90, 100, 110, 110, 110],
        [80, 80, 100, 100, 100, 120, 120],
        [70, 90, 90, 100, 110, 110, 130],
    ]


def test_gaps_count_as_steps():
    assert flat_baseline(sw.Epicurve([80, np.nan, np.nan, np.nan, 100]), 1)[0, -1] == 110
    late = flat_baseline(sw.Epicurve([80, 90, 100, np.nan]), 2)
    assert np.array_equal(late, flat_baseline(sw.Epicurve([80, 90, 100]), 3)[1:])


@given(st.lists(st.integers(0, 10**6) | st.just(np.nan), max_size=30), st.integers(0, 10**6))
def test_quantiles_are_ordered_around_the_last_count(earlier, last):
    quantiles = flat_baseline(sw.Epicurve([*earlier, last]), 4)
    assert (quantiles[:, MEDIAN] == last).all()
    assert (np.diff(quantiles, prepend=0) >= 0).all()


def test_a_curve_without_counts_is_refused():
    with pytest.raises(sw.InputError, match="no count"):
        flat_baseline(sw.Epicurve([np.nan]), 1)
