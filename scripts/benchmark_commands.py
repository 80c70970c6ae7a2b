"""Time and peak memory of `calibrate` and `forecast` as whole processes, beside importing torch."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

CASES = Path(__file__).parents[1] / "data" / "cases.csv"
SERIES = 3_000


def write_many_series(path: Path) -> None:
    block = sw.simulate_bank(sw.Model.preset("daily"), SERIES, seed=1).read(0, SERIES)
    points = block.curves.shape[2]
    columns = {
        "location": np.repeat([f"county {number}" for number in range(SERIES)], points),
        "date": np.tile(pd.date_range("2026-01-01", periods=points), SERIES),
        "cases": pd.array(block.curves.ravel(), dtype="Int64"),
        "population": block.values["population"].astype(int).repeat(points),
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds and gigabytes."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e9


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        many = Path(scratch) / "many.csv"
        write_many_series(many)
        one = (CASES, "--population", 100_000)
        jobs = {
            "calibrate, one series (5 s)": ("calibrate", *one),
            "forecast with its report (20 s)": ("forecast", *one, "--out", scratch),
            f"calibrate, {SERIES:,} series (60 s, 2 GB)": ("calibrate", many),
        }
        floor, _ = measure("-c", "import pandas, torch")
        print(f"Importing pandas and torch: {floor:.1f} s")
        for name, arguments in jobs.items():
            seconds, gigabytes = measure("-m", "abm_sandwich", *arguments)
            print(f"{name}: {seconds:.1f} s, {seconds / floor:.1f} × that; {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
