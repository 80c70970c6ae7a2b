"""Time and memory of filling a large bank and of training on it, each as a whole process.

python scripts/benchmarks/bank.py [--runs 10000000] [--folder DIR]

The default size needs 3 GB of disk. Runs on Linux and macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*arguments: object) -> Cost:
    return measure_python("-m", "abm_sandwich", *arguments)


def measure_python(*arguments: object) -> Cost:
    command = [sys.executable, *map(str, arguments)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"This command failed: {' '.join(command)}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MAXRSS_BYTES / 1e6)


def fill(bank: Path, runs: int) -> Cost:
    shutil.rmtree(bank, ignore_errors=True)
    return measure("simulate", "--model", "sirconn", "-n", runs, "--seed", 1, "--out", bank)


def report(what: str, figure: float, unit: str, target: float | None = None) -> None:
    verdict = (
        "" if target is None else f"at most {target:,}: {'met' if figure <= target else 'MISSED'}"
    )
    print(f"{what:<52}{figure:>10,.2f} {unit:<5}{verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000_000, help="runs in the large bank")
    parser.add_argument("--folder", help="where the banks go; by default the temporary folder")
    options = parser.parse_args()
    runs = options.runs

    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        bank = Path(folder) / "bank"
        small = sorted((fill(bank, 20_000) for _ in range(5)), key=lambda cost: cost.seconds)[2]
        report("simulate, 20,000 runs: time (median of 5)", small.seconds, "s", 1)
        report("simulate, 20,000 runs: CPU time", small.cpu_seconds, "s")

        tenth, whole = fill(bank, runs // 10), fill(bank, runs)
        size = sum(path.stat().st_size for path in bank.iterdir())
        report(f"simulate, {runs // 10:,} runs: time", tenth.seconds, "s")
        report(f"simulate, {runs:,} runs: time", whole.seconds, "s")
        report(f"simulate, {runs:,} runs: size on disk", size / 1e6, "MB")
        report(f"simulate, {runs:,} runs: peak memory", whole.megabytes, "MB", 500)
        report("ten times the runs: time", whole.seconds / tenth.seconds, "×", 11)
        report("ten times the runs: CPU time", whole.cpu_seconds / tenth.cpu_seconds, "×")

        calibrator = Path(folder) / "calibrator.safetensors"
        training = measure("train", bank, "--out", calibrator, "--steps", 2_000)
        report("train on that bank, 2,000 steps: peak memory", training.megabytes, "MB", 2_000)


if __name__ == "__main__":
    main()
