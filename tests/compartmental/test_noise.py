import numpy as np

from abm_sandwich.compartmental.noise import Noise


def test_relative_and_absolute_noise_are_told_apart():
    rng = np.random.default_rng(0)
    true = np.geomspace([1e-7, 1e-7], 0.3, 1000)
    observed = np.column_stack(
        [true[:, 0] * rng.lognormal(0, 0.05, 1000), true[:, 1] + rng.normal(0, 0.002, 1000)]
    )
    noise = Noise.estimate(observed, true)
    spreads = noise.levels * np.hypot(true, noise.floors)
    np.testing.assert_allclose(spreads[200:, 0], 0.05 * true[200:, 0], rtol=0.1)
    np.testing.assert_allclose(spreads[:800, 1], 0.002, rtol=0.1)
