"""The folder of tables and the report that a command leaves."""

import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from abm_sandwich.errors import InputError
from abm_sandwich.files import write_csv

if TYPE_CHECKING:
    import pandas as pd

    from abm_sandwich.data.epicurve import Epicurve
    from abm_sandwich.pipeline.result import SandwichResult

out_option = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.",
)
horizon_option = click.option(
    "--horizon", type=int, help="In the file's steps.  [default: 14 days, or 4 weeks]"
)
OUR_HEADERS = (b"model,location,date,quantile,", b"model,location,origin,", b"model,tasks,wis,")
SANDWICH_FILES = ("forecast.csv", "parameters.csv", "totals.csv", "scenarios.csv", "report.html")


def command_line() -> str:
    return shlex.join(["abm-sandwich", *sys.argv[1:]])


def check_not_input(outputs: Iterable[Path]) -> None:
    """Refuse to write over a file that the running command was given to read."""
    given = click.get_current_context().params
    paths = [
        Path(value)
        for name, value in given.items()
        if name != "out" and isinstance(value, str | Path)
    ]
    for output in outputs:
        if output.exists() and any(path.is_file() and path.samefile(output) for path in paths):
            raise InputError(
                f"{output} is an input, and would be overwritten. Choose another --out."
            )


@contextmanager
def staging(out: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose files move to `out` only if the block succeeds.

    A table of `names` that an earlier run wrote and this one does not is removed.
    """
    targets = [out / name for name in names]
    check_not_input(targets)
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=nearest) as scratch:
        yield Path(scratch)
        written = {
            out / path.relative_to(scratch): path
            for path in Path(scratch).rglob("*")
            if path.is_file()
        }
        for target, path in written.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    for stale in set(targets) - set(written):
        if stale.is_file() and stale.read_bytes().startswith(OUR_HEADERS):
            stale.unlink()
    click.echo(
        f"Wrote {', '.join(sorted({p.relative_to(out).parts[0] for p in written}))} to {out}"
    )


def write_sandwich_tables(result: "SandwichResult", folder: Path) -> None:
    table = result.to_frame()
    if "scenario" in table:
        write_csv(table, folder / "scenarios.csv")
        table = table[table["scenario"] == "baseline"].drop(columns="scenario")
    write_csv(table, folder / "forecast.csv")
    write_csv(result.parameters(), folder / "parameters.csv")
    write_csv(result.totals(), folder / "totals.csv")


def show(table: "pd.DataFrame", number: str = "{:,.3f}") -> None:
    click.echo(table.to_string(index=False, float_format=number.format))


def horizon_for(curve: "Epicurve", horizon: int | None) -> int:
    return {1: 14, 7: 4}[curve.step_days] if horizon is None else horizon
