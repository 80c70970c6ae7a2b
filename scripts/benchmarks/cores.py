"""How banks, `forecast` and `backtest` scale with cores, each as a whole process.

python scripts/benchmarks/cores.py [JOB ...] [--scale 0.2]

Each job runs on one core, and then on all. A few cores hide what would hold many back, so the
script also gives the *serial share*: the part of the CPU time on one core that lies outside the
tasks that processes would share. A `sirconn` bank stays on threads, and its share is the time for
which the interpreter's lock is held, which needs `pip install py-spy`. The last column is the most
that Amdahl's law allows on 16 cores, before the cost of starting workers. Runs on Linux.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from commands import write_many_series

SAMPLES_A_SECOND = 200
# Runs the command. On one core, it then prints its CPU time, and that within its outermost tasks.
PROGRAM = """
import sys, time
from abm_sandwich import workers

in_parallel, shared, depth = workers.in_parallel, 0.0, 0

def timing(task, items, *options, **named):
    def timed(item):
        global shared, depth
        began, depth = time.process_time(), depth + 1
        result = task(item)
        depth -= 1
        shared += 0 if depth else time.process_time() - began
        return result
    return in_parallel(timed if len(items) > 1 else task, items, *options, **named)

if sys.argv[-1] == "1":
    workers.in_parallel = timing
from abm_sandwich.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(time.process_time(), shared)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    shared_seconds: float


def arguments_of(job: str, scale: float, folder: Path) -> list[object]:
    if job in (runs := {"daily": 1_000_000, "sirconn": 5_000_000}):
        return ["simulate", "--model", job, "-n", int(runs[job] * scale), "--seed", 1]
    write_many_series(folder / "cases.csv", int({"forecast": 1_000, "backtest": 50}[job] * scale))
    return [job, folder / "cases.csv", "--new-cases"]


def run(arguments: list[object], out: Path, cores: int, prefix: tuple[object, ...] = ()) -> str:
    shutil.rmtree(out, ignore_errors=True)
    command = [*prefix, sys.executable, "-c", PROGRAM, *arguments, "--out", out, "--jobs", cores]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode and not prefix:
        raise SystemExit(done.stderr)
    return done.stdout


def measure(job: Callable[[], str]) -> Cost:
    started = time.perf_counter()
    printed = job()
    return Cost(time.perf_counter() - started, *map(float, printed.split()[-2:]))


def seconds_with_lock(arguments: list[object], folder: Path) -> float:
    """Sample a run on one core, and count the samples in which the lock is held."""
    if not (spy := shutil.which("py-spy")):
        return float("nan")
    samples = folder / "samples.txt"
    options = ("--gil", "--nonblocking", "--rate", SAMPLES_A_SECOND, "--format", "raw")
    run(arguments, folder / "out", 1, (spy, "record", *options, "--output", samples, "--"))
    counts = [int(line.split()[-1]) for line in samples.read_text().splitlines()]
    return sum(counts) / SAMPLES_A_SECOND


def report(job: str, scale: float, folder: Path, cores: int) -> None:
    arguments, out = arguments_of(job, scale, folder), folder / "out"
    one = measure(lambda: run(arguments, out, 1))
    many = measure(lambda: run(arguments, out, cores))
    serial = one.cpu_seconds - one.shared_seconds
    share = (seconds_with_lock(arguments, folder) if job == "sirconn" else serial) / one.cpu_seconds
    print(
        f"{job:<10}{one.seconds:>10.1f} s{many.seconds:>10.1f} s{one.seconds / many.seconds:>8.2f}"
        f"{share:>14.1%}{1 / (share + (1 - share) / 16):>13.1f}",
        flush=True,
    )


def main() -> None:
    jobs = ("daily", "sirconn", "forecast", "backtest")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", default=jobs, help=f"any of {', '.join(jobs)}")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on each job's size")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    print(f"{'':<10}{'1 core':>12}{f'{cores} cores':>12}{'ratio':>8}  serial share  on 16 cores")
    with tempfile.TemporaryDirectory() as folder:
        for job in options.jobs:
            report(job, options.scale, Path(folder), cores)


if __name__ == "__main__":
    main()
