"""How banks, `forecast`, `backtest` and `correct` scale with cores, each as a whole process.

python scripts/benchmarks/cores.py [JOB ...] [--scale 0.2] [--repeats 3]

Each job runs on one core and on all, in turn, and the least time of each counts. A few cores hide
what would hold many back, so the script also gives the *serial share*: the part of the CPU time on
one core that lies outside the tasks that processes would share. The last column is the most that
16 cores could gain if each of those tasks went to the first free core, at no cost. Runs on Linux.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from commands import compile_package, write_many_series

import abm_sandwich as sw
from abm_sandwich.forecasting.table import quantile_tables

# Runs the command, and prints its CPU time. On one core, it also prints the time within its
# outermost tasks, and how long those would keep 16 cores.
PROGRAM = """
import sys, time
from abm_sandwich import workers

in_parallel, jobs, depth = workers.in_parallel, [], 0

def timing(task, items, *options, **named):
    cores = [0.0] * 16
    def timed(item):
        global depth
        began, depth = time.process_time(), depth + 1
        result = task(item)
        depth -= 1
        cores[cores.index(min(cores))] += time.process_time() - began
        return result
    if depth or len(items) < 2:
        return in_parallel(task, items, *options, **named)
    jobs.append(cores)
    return in_parallel(timed, items, *options, **named)

if sys.argv[-1] == "1":
    workers.in_parallel = timing
from abm_sandwich.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(time.process_time(), sum(map(sum, jobs)), sum(map(max, jobs)))
"""
RUNS = {"daily": 1_000_000, "sirconn": 5_000_000}
SERIES = {"forecast": 1_000, "backtest": 50, "correct": 50}
CORRECTED_DATES = 30


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    shared_seconds: float
    shared_on_16: float


def flat_forecasts(cases: Path) -> pd.DataFrame:
    curves = sw.read_epicurves(cases, cumulative=False)
    past = [c.between(0, len(c) - back) for back in range(CORRECTED_DATES) for c in curves]
    return quantile_tables([("flat", curve, sw.flat_baseline(curve, 4)) for curve in past])


def arguments_of(job: str, scale: float, folder: Path) -> list[object]:
    if job in RUNS:
        return ["simulate", "--model", job, "-n", int(RUNS[job] * scale), "--seed", 1]
    write_many_series(cases := folder / "cases.csv", int(SERIES[job] * scale))
    if job != "correct":
        return [job, cases, "--new-cases"]
    flat_forecasts(cases).to_csv(folder / "flat.csv", index=False)
    return [job, folder / "flat.csv", "--observed", cases, "--new-cases"]


def measure(arguments: list[object], out: Path, cores: int) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-c", PROGRAM, *arguments, "--out", out, "--jobs", cores]
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return Cost(time.perf_counter() - started, *map(float, done.stdout.split()[-3:]))


def report(job: str, scale: float, repeats: int, folder: Path, cores: int) -> None:
    arguments, out = arguments_of(job, scale, folder), folder / "out"
    pairs = [[measure(arguments, out, jobs) for jobs in (1, cores)] for _ in range(repeats)]
    one, many = map(min, zip(*pairs, strict=True))
    serial = one.cpu_seconds - one.shared_seconds
    print(
        f"{job:<10}{one.seconds:>10.1f} s{many.seconds:>10.1f} s{one.seconds / many.seconds:>8.2f}"
        f"{serial / one.cpu_seconds:>14.1%}{one.cpu_seconds / (serial + one.shared_on_16):>13.1f}",
        flush=True,
    )


def main() -> None:
    jobs = (*RUNS, *SERIES)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=jobs, help=f"any of {', '.join(jobs)}")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on each job's size")
    parser.add_argument("--repeats", type=int, default=3, help="the runs of each job")
    options = parser.parse_args()
    compile_package()
    cores = len(os.sched_getaffinity(0))
    print(f"{'':<10}{'1 core':>12}{f'{cores} cores':>12}{'ratio':>8}  serial share  on 16 cores")
    with tempfile.TemporaryDirectory() as folder:
        for job in options.jobs:
            report(job, options.scale, options.repeats, Path(folder), cores)


if __name__ == "__main__":
    main()
