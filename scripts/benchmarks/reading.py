"""CPU time and peak memory of reading long CSV files, beside pandas.read_csv."""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd

from abm_sandwich import read_epicurves

COUNTIES = 3_200
HEADERS = (
    ["date", "fips", "cases"],
    ["date", "fips", "county", "cases", "population"],
    ["date", "state", "age_group", "stream", "cases", "population"],
)
AGES = np.array(["0-4", "5-17", "18-64", "65+"])


def write_file(path: Path, rows: int, header: list[str]) -> int:
    """Write daily counts for each county, and return their sum."""
    counts = np.random.default_rng(1).negative_binomial(2, 0.02, size=(rows // COUNTIES, COUNTIES))
    dates = pd.date_range("2015-01-01", periods=len(counts), name="date")
    codes = pd.Index([f"{1001 + county:05}" for county in range(COUNTIES)], name="fips")
    table = pd.DataFrame(counts, dates.strftime("%Y-%m-%d"), codes).stack().rename("cases")
    table = table.reset_index().assign(county=lambda t: "County " + t["fips"], population=250_000)
    number = np.arange(len(table)) % COUNTIES
    streams = np.where(number % 2, "deaths", "admissions")
    table = table.assign(state=number // 8, age_group=AGES[number // 2 % 4], stream=streams)
    table[header].to_csv(path, index=False)
    return int(counts.sum())


def read_curves(path: Path) -> int:
    curves = read_epicurves(path)
    groups = [curve for curve in curves if curve.age_group != "all"]
    return int(sum(curve.counts.sum() for curve in groups or curves))


def read_with_pandas(path: Path) -> int:
    return int(pd.read_csv(path)["cases"].sum())


def measure(read: Callable[[Path], int], path: Path) -> tuple[int, float, float]:
    """The sum of the counts, the least CPU time of three readings, and the peak of memory."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        total = read(path)
        seconds.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        total,
        min(seconds),
        peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
    )


@click.command(help=__doc__)
@click.option("--rows", type=int, multiple=True, default=[1_000_000, 10_000_000], show_default=True)
def main(rows: list[int]) -> None:
    # A fresh process for each job, so that each peak of memory is its own.
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        path = Path(folder, "cases.csv")
        for size, header in ((size, header) for size in rows for header in HEADERS):
            written = pool.submit(write_file, path, size, header).result()
            _, peer_seconds, peer_memory = pool.submit(measure, read_with_pandas, path).result()
            total, seconds, memory = pool.submit(measure, read_curves, path).result()
            if total != written:
                sys.exit(f"Read {total:,} cases of the {written:,} written.")
            print(
                f"{size:,} rows of {len(header)} columns: {seconds:.2f} s and {memory:.2f} GB, "
                f"{seconds / peer_seconds:.1f} × pandas "
                f"({peer_seconds:.2f} s, {peer_memory:.2f} GB)"
            )


if __name__ == "__main__":
    main()
