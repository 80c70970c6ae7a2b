"""Time both engines on the task `sirconn`, beside epiworldpy and the same law in numpy.

Needs epiworldpy, from the `benchmark` extra, and a quiet machine with at least two cores.
"""

import runpy
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from epiworldpy import epimodels

import abm_sandwich as sw
from abm_sandwich import _core

POPULATION, DAYS = 50_000, 50
RUNS, AGENT_RUNS = 20_000, 40
ROUNDS = 5
QUICK_REPEATS = 5

Parameters = dict[str, np.ndarray]
numpy_law = runpy.run_path(str(Path(__file__).parents[2] / "tests/reference_law.py"))["simulate"]


def draw_parameters(runs: int) -> Parameters:
    rng = np.random.default_rng(1)
    return {
        "prevalence": rng.integers(100, 2_001, runs) / POPULATION,
        "contact_rate": rng.gamma(5, size=runs),
        "transmission_rate": rng.beta(3, 7, runs),
        "recovery_rate": rng.beta(10, 10, runs),
    }


def run_epiworldpy(parameters: Parameters) -> None:
    for seed, values in enumerate(zip(*parameters.values(), strict=True)):
        model = epimodels.ModelSIRCONN("virus", POPULATION, *values)
        model.verbose_off()
        model.run(DAYS, seed)


def run_numpy(parameters: Parameters) -> None:
    rates = {name: values for name, values in parameters.items() if name != "prevalence"}
    infectious = np.round(parameters["prevalence"] * POPULATION)
    numpy_law(population=POPULATION, days=DAYS, infectious=infectious, runs=RUNS, seed=1, **rates)


def run_twice(pool: ProcessPoolExecutor, task: Callable[[], object]) -> None:
    """Processes share nothing of ours, so they show what the machine's second core can give."""
    for running in [pool.submit(task), pool.submit(task)]:
        running.result()


def run_with_lanes(lanes: int, task: Callable[[], object]) -> None:
    """Run the task on the kernel that holds this many runs in a register."""
    with patch.object(_core, "supported_lanes", lambda: [lanes]):
        task()


def run_floor(uniforms: int) -> None:
    """Draw the uniforms with numpy's fastest generator, and write two series."""
    rng, buffer = np.random.Generator(np.random.SFC64(1)), np.empty(4_096)
    for _ in range(uniforms // len(buffer)):
        rng.random(out=buffer)
    np.ones((2, RUNS, DAYS), np.int32)


def best_times(tasks: dict[str, tuple[Callable[[], object], int]]) -> dict[str, float]:
    """Seconds a curve. The tasks take turns, so that a slow spell hits them all."""
    best = dict.fromkeys(tasks, np.inf)
    for _ in range(ROUNDS):
        for name, (task, curves) in tasks.items():
            times = timeit.repeat(task, number=1, repeat=QUICK_REPEATS if curves == RUNS else 1)
            best[name] = min(best[name], min(times) / curves)
    return best


def main() -> None:
    many, few = draw_parameters(RUNS), draw_parameters(AGENT_RUNS)
    simulate = partial(sw.simulate, population=POPULATION, days=DAYS, seed=1, n_jobs=1)
    counts, agents = partial(simulate, **many), partial(simulate, **few, engine="epiworld")
    # One uniform for each infection or recovery draw whose result is not certain.
    uniforms = 2 * (RUNS + np.count_nonzero(counts().infectious[:, :-1]))
    kernels = {
        f"counts, {lanes} wide": (partial(run_with_lanes, lanes, counts), RUNS)
        for lanes in _core.supported_lanes()
    }
    pool = ProcessPoolExecutor(2)
    seconds = best_times(
        {
            "epiworldpy": (partial(run_epiworldpy, few), AGENT_RUNS),
            "epiworld": (agents, AGENT_RUNS),
            "epiworld, 2 threads": (partial(agents, n_jobs=2), AGENT_RUNS),
            "epiworld, 2 processes": (partial(run_twice, pool, agents), 2 * AGENT_RUNS),
            "numpy": (partial(run_numpy, many), RUNS),
            "counts, 300 million": (partial(counts, population=300_000_000), RUNS),
            "counts": (counts, RUNS),
            "counts, 2 threads": (partial(counts, n_jobs=2), RUNS),
            "floor": (partial(run_floor, uniforms), RUNS),
            **kernels,
        }
    )
    pool.shutdown()
    for name, value in seconds.items():
        print(f"{name:<22}{value * 1e6:>14,.2f} µs a curve")

    print("\nRatio of times")
    for above, below in [
        ("epiworldpy", "counts"),
        ("numpy", "counts"),
        ("counts, 300 million", "counts"),
        ("epiworld", "epiworldpy"),
        ("counts", "counts, 2 threads"),
        ("epiworld", "epiworld, 2 threads"),
        ("epiworld", "epiworld, 2 processes"),
        ("counts", "floor"),
        *(("counts, 1 wide", name) for name in list(kernels)[:-1]),
    ]:
        print(f"{above + ' ÷ ' + below:<36}{seconds[above] / seconds[below]:>12,.2f}")


if __name__ == "__main__":
    main()
