"""Time and peak memory of the commands, as whole processes, beside importing pandas and matplotlib.

With ABM_SANDWICH_DATA it also times FluSight's 53 places, and with --chronos compares that forecast
with Chronos-2's inside one process.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from real_rounds import SETS, data_folder
from skill import chronos

import abm_sandwich as sw
from abm_sandwich.process.worlds import simulate_worlds

CASES = Path(__file__).parents[2] / "data" / "cases.csv"
SERIES = 3_000
WEEKS = 156


def compile_package() -> None:
    """Write the bytecode, as an install does. Without it every command takes 0.15 s longer."""
    compileall.compile_dir(Path(sw.__file__).parent, quiet=1)


def write_many_series(path: Path, series: int = SERIES, has_deaths: bool = False) -> None:
    model = sw.Model.preset("worlds")
    count = -(-series // model.world.places)
    worlds = simulate_worlds(model, count, WEEKS, np.random.default_rng(1))
    columns = {
        "location": np.repeat([f"county {number}" for number in range(series)], WEEKS),
        "date": np.tile(pd.date_range("2024-01-06", periods=WEEKS, freq="7D"), series),
        "cases": worlds.counts.ravel()[: series * WEEKS].astype(int),
        "population": worlds.values["population"].ravel()[:series].astype(int).repeat(WEEKS),
    }
    if has_deaths:
        earlier = np.pad(columns["cases"].reshape(series, WEEKS), ((0, 0), (2, 0)))[:, :WEEKS]
        columns["deaths"] = np.random.default_rng(2).binomial(earlier, 0.05).ravel()
    pd.DataFrame(columns).to_csv(path, index=False)


def measure(out: Path, *arguments: object) -> tuple[float, float]:
    """Seconds, and the gigabytes of the largest process."""
    shutil.rmtree(out, ignore_errors=True)
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e9


def median_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def beside_chronos() -> None:
    done = list(SETS["flu-2024"]())[5]
    peer = chronos()
    theirs = median_seconds(lambda: peer(done))
    ours = median_seconds(lambda: sw.run_sandwich(done.curves, 4, adapt=False).to_table())
    print(f"53 places in one process: {ours:.2f} s, {ours / theirs:.2f} of Chronos-2's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chronos", action="store_true", help="needs the benchmark extra")
    args = parser.parse_args()
    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        many, some, two, out = (Path(scratch) / name for name in ("a.csv", "b.csv", "c.csv", "out"))
        write_many_series(many)
        write_many_series(some, 50)
        write_many_series(two, 53, has_deaths=True)
        one, bank = (CASES, "--population", 100_000), ("-n", 200_000, "--out", out, "--model")
        rest = ("--new-cases", "--out", out)
        streams = ("--count-column", "cases", "--count-column", "deaths")
        jobs = {
            "calibrate, one series": (3, "calibrate", *one),
            "forecast, one series": (3, "forecast", *one, "--out", out),
            "simulate 200,000 daily": (3, "simulate", *bank, "daily"),
            "simulate 200,000 weekly": (3, "simulate", *bank, "weekly"),
            "forecast, 53 places with two streams": (3, "forecast", two, *streams, *rest),
            "backtest, 50 series and twelve dates": (3, "backtest", some, *rest),
            f"forecast, {SERIES:,} weekly series": (1, "forecast", many, *rest),
        }
        if "ABM_SANDWICH_DATA" in os.environ:
            hub = data_folder() / "flusight"
            places = ("--population", hub / "auxiliary-data" / "locations.csv")
            cases = hub / "target-data" / "target-hospital-admissions.csv"
            jobs["forecast, FluSight's 53 places"] = (1, "forecast", cases, *places, "--out", out)
        for name, (repeats, *arguments) in jobs.items():
            floor = np.median(
                [measure(out, "-c", "import pandas, matplotlib.figure")[0] for _ in range(3)]
            )
            runs = [measure(out, "-m", "abm_sandwich", *arguments) for _ in range(repeats)]
            seconds, gigabytes = np.median(runs, axis=0)
            print(
                f"{name}: {seconds:.1f} s, {seconds / floor:.1f} × the imports; {gigabytes:.2f} GB"
            )
    if args.chronos:
        beside_chronos()


if __name__ == "__main__":
    main()
