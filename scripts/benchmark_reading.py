"""Time and peak memory of reading 3,200 counties × 1,000 days, beside pandas.read_csv."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import abm_sandwich as sw

COUNTIES, DAYS = 3_200, 1_000
TARGET_SECONDS, TARGET_GB = 30, 2


def write_files(folder: Path) -> int:
    """Write the same counts in each layout, and return their sum."""
    counts = np.random.default_rng(1).negative_binomial(2, 0.02, size=(DAYS, COUNTIES))
    dates = pd.date_range("2021-01-01", periods=DAYS, name="date")
    codes = [f"{1001 + county:05}" for county in range(COUNTIES)]
    wide = pd.DataFrame(counts, dates.strftime("%Y-%m-%d"), pd.Index(codes, name="fips"))
    long = wide.stack().rename("cases").reset_index()
    long = long.assign(county="County " + long["fips"], population=250_000)
    wide.to_csv(folder / "wide.csv")
    long.to_csv(folder / "long.csv", index=False)
    long.to_parquet(folder / "long.parquet")
    return int(counts.sum())


def read_curves(path: Path) -> int:
    return int(sum(curve.counts.sum() for curve in sw.read_epicurves(path)))


def read_with_pandas(path: Path) -> int:
    return int(pd.read_csv(path)["cases"].sum())


def measure(read: Callable[[Path], int], path: Path) -> tuple[int, float, float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    total = read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return total, time.perf_counter() - wall, time.process_time() - cpu, gigabytes


def main() -> None:
    # A fresh process for each job, so that each peak of memory is its own.
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        folder = Path(name)
        written = pool.submit(write_files, folder).result()
        _, peer_seconds, _, peer_gigabytes = pool.submit(
            measure, read_with_pandas, folder / "long.csv"
        ).result()
        print(f"{COUNTIES:,} counties × {DAYS:,} days; target: {TARGET_SECONDS} s, {TARGET_GB} GB")
        print(f"pandas.read_csv, long.csv: {peer_seconds:.1f} s, {peer_gigabytes:.2f} GB")
        for file in ("long.csv", "long.parquet", "wide.csv"):
            total, seconds, cpu, gigabytes = pool.submit(
                measure, read_curves, folder / file
            ).result()
            if total != written:
                sys.exit(f"{file}: read {total:,} cases of the {written:,} written.")
            verdict = "met" if seconds < TARGET_SECONDS and gigabytes < TARGET_GB else "MISSED"
            print(
                f"read_epicurves, {file}: {seconds:.1f} s ({cpu:.1f} s of CPU, "
                f"{seconds / peer_seconds:.1f} × pandas), {gigabytes:.2f} GB: {verdict}"
            )


if __name__ == "__main__":
    main()
