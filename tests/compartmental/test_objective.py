import numpy as np

from abm_sandwich.compartmental import sird
from abm_sandwich.compartmental.noise import Noise
from abm_sandwich.compartmental.objective import Objective
from abm_sandwich.compartmental.observations import read_observations
from abm_sandwich.compartmental.problem import Problem


def test_the_jacobian_of_every_loss_matches_finite_differences():
    rates = {"beta": 0.5, "gamma": 0.2, "mu": 0.05}
    table = sird().solve(range(20), initial={"S": 0.99, "I": 0.01}, parameters=rates)
    table.loc[3, "I"] = np.nan
    observations = read_observations(table[["day", "I", "D"]], sird().compartments)
    problem = Problem(sird(), observations, {"D": 0}, known={"mu": 0.05}, varying=("beta",))
    objective = Objective(problem, width=8, seed=0)
    losses = objective.losses(Noise.cautious(observations.shares), stiffness=3.0)
    assert set(losses) == {"data", "initial", "equations", "negativity", "roughness"}

    point, step = objective.start, 1e-8 * np.random.default_rng(0).normal(size=objective.start.size)
    change = objective.residuals(losses, point + step) - objective.residuals(losses, point - step)
    predicted = objective.jacobian(losses, point) @ step
    np.testing.assert_allclose(predicted, change / 2, rtol=1e-4, atol=1e-13)
