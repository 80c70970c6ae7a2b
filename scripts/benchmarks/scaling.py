"""Seconds that commands and their Python twins take on 50 weekly series, and on ten times that.

A command is a whole process, which also writes its tables and its report.
"""

import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from commands import measure, write_many_series

import abm_sandwich as sw

RUNS_A_SERIES = 2_000


def jobs(cases: Path, out: Path) -> dict[str, tuple[list[object], Callable[[], object]]]:
    """Each command's arguments, and the call that does its work in Python."""
    read = partial(sw.read_epicurves, cases, cumulative=False)
    curves, file = read(), [cases, "--new-cases"]
    runs = RUNS_A_SERIES * len(curves)
    return {
        "inspect": (file, read),
        "calibrate": (file, lambda: sw.calibrate(curves)),
        "forecast": ([*file, "--out", out], lambda: sw.run_sandwich(curves, 4).to_table()),
        "backtest": ([*file, "--out", out], lambda: sw.backtest(curves, 4)),
        "simulate": (
            ["--model", "weekly", "-n", runs, "--out", out],
            lambda: sw.simulate_bank(sw.Model.preset("weekly"), runs),
        ),
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cases, out = Path(scratch) / "cases.csv", Path(scratch) / "out"
        for series in (50, 500):
            write_many_series(cases, series)
            for name, (arguments, call) in jobs(cases, out).items():
                seconds, gigabytes = measure(out, "-m", "abm_sandwich", name, *arguments)
                print(
                    f"{name}, {series} series: the command {seconds:.1f} s and {gigabytes:.2f} GB, "
                    f"Python {timeit.timeit(call, number=1):.2f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
