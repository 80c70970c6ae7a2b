"""Write a command's tables and report, whole and never over a file of the user's."""

import functools
import operator
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from abm_sandwich.cli.ownership import Ledger
from abm_sandwich.errors import InputError
from abm_sandwich.files import scratch_folder, write_csv

if TYPE_CHECKING:
    import pandas as pd

    from abm_sandwich.data.epicurve import Epicurve
    from abm_sandwich.forecasting.result import SandwichResult

Command = Callable[..., None]

# Writing repays forked workers from so many forecasts. It never repays pickling a whole result.
_FORECASTS_FOR_CORES, _WRITING_SECONDS = 300, 0.6
_FORCE = "abm_sandwich.force"
_force_option = click.option(
    "--force",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update({_FORCE: value}),
    help="Overwrite files in --out that this program did not write.",
)
horizon_option = click.option(
    "--horizon",
    type=int,
    help="How far to forecast: days for daily counts, weeks for weekly.  [default: 14, or 4]",
)
SANDWICH_FILES = (
    "forecast.csv",
    "parameters.csv",
    "totals.csv",
    "scenarios.csv",
    "rt.csv",
    "summary.csv",
    "beds.csv",
    "samples.csv",
    "counts.csv",
    "changes.csv",
    "report.html",
)


def command_line() -> str:
    """Return the running command as it could be typed again."""
    return shlex.join(["abm-sandwich", *sys.argv[1:]])


def out_option(command: Command) -> Command:
    """Add `--out FOLDER` and `--force`, for a command that writes through `staging`."""
    folder = click.Path(file_okay=False, path_type=Path)
    out = click.option("--out", required=True, type=folder, help="The folder to write to.")
    return out(_force_option(command))


def out_file_option(also: Sequence[str] = (), **settings: Any) -> Callable[[Command], Command]:
    """Add `--out FILE` and `--force`, and refuse a file of the user's before the command runs.

    `also` names further parameters that are files to write. Their names end in `_out`.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def checked(**arguments: Any) -> None:
            paths = [Path(arguments[name]) for name in ("out", *also) if arguments[name]]
            if len({path.resolve() for path in paths}) < len(paths):
                raise InputError(f"{paths[0]} is given for two outputs. Choose a file for each.")
            _check_replaceable(paths, lambda path: Ledger(path.parent).owns(path))
            before = {path: _version(path) for path in paths}
            try:
                command(**arguments)
            finally:  # a command may write its file and still end with status 1
                for path in paths:
                    if _version(path) not in (None, before[path]):
                        Ledger(path.parent).add(path)

        out = click.option("--out", type=click.Path(dir_okay=False, path_type=Path), **settings)
        return out(_force_option(checked))

    return decorate


def _version(path: Path) -> int | None:
    """A number that changes when a new file takes the path's place, and not when it is edited."""
    return path.stat().st_ino if path.is_file() else None


@contextmanager
def staging(out: Path, names: Iterable[str]) -> Iterator[Path]:
    """Yield a scratch folder, whose files move to `out` only if the block succeeds.

    `names` are the files that the command may write, of which it always writes the first. One
    that an earlier run wrote and this one does not is removed. If a file of the user's is in the
    way, nothing is written.
    """
    targets = [out / name for name in names]
    # Checked again at the end; this spares the user a long run that cannot be saved.
    _check_replaceable(targets[:1] + [t for t in targets if t.suffix == ".html"], Ledger(out).owns)
    with scratch_folder(out) as scratch:
        yield scratch
        files = sorted(path for path in scratch.rglob("*") if path.is_file())
        written = {out / path.relative_to(scratch): path for path in files}
        ledger = Ledger(out)
        _check_replaceable(written, ledger.owns)
        stale = [t for t in targets if t not in written and ledger.owns(t) and not _is_input(t)]
        for target in written:
            target.parent.mkdir(parents=True, exist_ok=True)
        ledger.record(written)
        for target, path in written.items():
            path.replace(target)
        for target in stale:
            target.unlink()
        ledger.record({})
    click.echo(
        f"Wrote {', '.join(sorted({p.relative_to(out).parts[0] for p in written}))} to {out}"
    )


def _check_replaceable(outputs: Iterable[Path], is_ours: Callable[[Path], bool]) -> None:
    for output in filter(Path.exists, outputs):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Move it, or choose another --out.")
        if click.get_current_context().meta.get(_FORCE):
            continue
        if _is_input(output):
            raise InputError(
                f"{output} is an input, and would be overwritten. "
                "Choose another --out, or give --force."
            )
        if output.stat().st_size and not is_ours(output):
            raise InputError(
                f"{output} was not written by abm-sandwich, or has been changed since. "
                "Choose another --out, or give --force to overwrite it."
            )


def _is_input(output: Path) -> bool:
    """Whether the running command was given this file, or the folder that holds it."""
    # Last week's folder is read before this week's replaces it.
    parameters = click.get_current_context().params
    given = [v for name, v in parameters.items() if name.split("_")[-1] not in ("out", "previous")]
    values = [each for value in given for each in (value if isinstance(value, tuple) else [value])]
    paths = [value for value in values if isinstance(value, str | Path) and os.path.exists(value)]  # noqa: PTH110
    return output.exists() and any(
        output.samefile(path) or (isinstance(path, Path) and output.parent.samefile(path))
        for path in paths
    )


def write_side_by_side(writers: Sequence[Callable[[], Any]], forecasts: int) -> list[Any]:
    """Call functions that each write a file of so many `forecasts`, on several cores if many."""
    from abm_sandwich.workers import in_parallel

    n_jobs = None if forecasts >= _FORECASTS_FOR_CORES else 1
    return list(
        in_parallel(operator.call, writers, n_jobs, seconds=_WRITING_SECONDS / len(writers))
    )


def write_sandwich_tables(
    result: "SandwichResult",
    folder: Path,
    samples: int | None = None,
    beside: Sequence[Callable[[], None]] = (),
    **questions: Any,
) -> None:
    """Write the CSV files of `forecast` into a folder, and call the writers `beside` them."""
    # These two share the cores themselves, and leave in the result what all the writers need.
    summary, has_rt = result.summary(**questions), bool(result.rt_series)
    counts_people = any(each.scale is None for each in result.forecasts)
    tables: dict[str, tuple[object, Callable[[], Any]]] = {
        "beds.csv": (questions.get("stay_days"), lambda: result.beds(questions["stay_days"])),
        "samples.csv": (samples, lambda: result.samples(samples or 0)),
        "scenarios.csv": (result.forecasts[0].planned, result.frames),
        "forecast.csv": (True, lambda: result.frames("baseline")),
        "rt.csv": (has_rt, result.rt),
        "parameters.csv": (counts_people, result.parameters),
        "totals.csv": (counts_people, result.totals),
        "summary.csv": (True, lambda: summary),
    }

    def write(name: str) -> None:
        write_csv(tables[name][1](), folder / name)

    own = [functools.partial(write, name) for name, (is_wanted, _) in tables.items() if is_wanted]
    write_side_by_side([*beside, *own], len(result.forecasts))


def show(table: "pd.DataFrame", number: str = "{:,.3f}") -> None:
    """Print a table in aligned columns."""
    click.echo(table.to_string(index=False, float_format=number.format))


def show_scores(scores: "pd.DataFrame") -> None:
    """Print the main columns of a table of scores."""
    main = scores.filter(["model", "stream", "tasks", "wis", "relative_wis", "mae", "coverage_90"])
    main = main.sort_values("stream", kind="stable") if "stream" in main else main
    show(main.dropna(axis=1, how="all"))


def horizon_for(curve: "Epicurve", horizon: int | None) -> int:
    """Return the horizon that was given, or else 14 days or 4 weeks."""
    from abm_sandwich.heads.corrector import USUAL_HORIZON

    return USUAL_HORIZON[curve.step_days] if horizon is None else horizon
