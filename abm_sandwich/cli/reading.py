"""The options with which every command reads a case file."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike

if TYPE_CHECKING:
    from abm_sandwich.data.epicurve import Epicurve
    from abm_sandwich.data.readers.reading import Cases

MOST_LINES = 20
DECIMAL_MARKS = {"point": ".", "comma": ","}

# Each option's name is that of the argument of `read_epicurves`, but for the recoveries.
_OPTIONS: dict[str, dict[str, Any]] = {
    "--population": {
        "metavar": "N|FILE",
        "help": "The number of people, or a table of each location's population.",
    },
    "--date-column": {"metavar": "NAME", "help": "The column of dates, weeks or day numbers."},
    "--count-column": {
        "metavar": "NAME",
        "multiple": True,
        "help": "The column of counts. Repeat it for several streams, such as cases and deaths.",
    },
    "--location-column": {
        "metavar": "NAME",
        "multiple": True,
        "help": "The column of locations. Repeat it where two columns name a place together.",
    },
    "--stream-column": {"metavar": "NAME", "help": "The column that names each row's stream."},
    "--age-column": {"metavar": "NAME", "help": "The column of age groups."},
    "--imported-column": {"metavar": "NAME", "help": "The column of cases infected elsewhere."},
    "--reported-column": {"metavar": "NAME", "help": "A column that is false on missing days."},
    "--as-of-column": {
        "metavar": "NAME",
        "help": "The column of the days on which the rows were reported.",
    },
    "--recoveries-column": {"metavar": "NAME", "help": "The column of recoveries, if observed."},
    "--covariate covariates": {
        "metavar": "NAME",
        "multiple": True,
        "help": "A column of numbers, such as temperature, for the heads to use. Repeatable.",
    },
    "--location locations": {
        "metavar": "NAME",
        "multiple": True,
        "help": "Keep only this location. Repeatable.",
    },
    "--until": {"metavar": "DATE", "help": "Leave out the rows after this date or day number."},
    "--as-of": {"metavar": "DATE", "help": "Use only what had been reported by this day."},
    "--where": {
        "metavar": "COLUMN=VALUE",
        "multiple": True,
        "help": "Keep only the rows with this value. Repeatable.",
    },
    "--cumulative/--new-cases cumulative": {
        "default": None,
        "help": "The numbers are running totals, or are new cases whatever they look like.",
    },
    "--line-list": {
        "is_flag": True,
        "help": "Each row is one case, or as many as --count-column says.",
    },
    "--wide": {"is_flag": True, "help": "Each column of numbers is a location."},
    "--date-order": {
        "type": click.Choice(["day-first", "month-first"]),
        "help": "How to read 01/02/2026, where the file does not show it.",
    },
    "--weeks": {
        "type": click.Choice(["mmwr", "iso"], case_sensitive=False),
        "help": "Numbered weeks end on Saturday (mmwr) or on Sunday (iso).",
    },
    "--decimal-mark decimal": {
        "type": click.Choice(list(DECIMAL_MARKS)),
        "help": "How to read 1.234, where the file does not show it.",
    },
    "--sheet": {"metavar": "NAME", "help": "The workbook's sheet."},
}


@dataclass
class CaseReader:
    """Reads case files as the command line asks. `options` are arguments of `read_epicurves`."""

    options: dict[str, Any]
    failures: list[tuple[str, str]] = field(default_factory=list)

    def read(self, path: PathLike, **settings: Any) -> list[Epicurve]:
        """Read the newest curves, as `cases` does."""
        return self.cases(path, **settings).curves

    def cases(
        self, path: PathLike, *, brief: bool = True, with_notes: bool = True, **overrides: Any
    ) -> Cases:
        """Read the curves and their vintages, and print notes and failures to standard error."""
        from abm_sandwich.data.readers.options import Options
        from abm_sandwich.data.readers.reading import read_cases

        failed: dict[str, str] = {}
        cases = read_cases(
            path, Options.of(on_error=failed.__setitem__, **self.options | overrides)
        )
        notes = _note_lines(cases.curves) if with_notes else []
        errors = [f"{name!r}: {message}" for name, message in failed.items()]
        for label, lines in (("Note", notes), ("Not read", errors)):
            tell(label, lines, brief, ", which `abm-sandwich inspect` lists")
        self.failures += failed.items()
        return cases


def tell(label: str, lines: Sequence[str], brief: bool = True, rest: str = "") -> None:
    """Print labelled lines to standard error, each once. If `brief`, count those past twenty."""
    lines = list(dict.fromkeys(lines))
    if brief and len(lines) > MOST_LINES:
        lines = [*lines[:MOST_LINES], f"{len(lines) - MOST_LINES:,} more{rest}."]
    click.echo("".join(f"{label}: {line}\n" for line in lines), err=True, nl=False)


def reading_option(flags: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return the decorator that adds one of the options for case files to a command."""
    return click.option(*flags.split(), **_OPTIONS[flags])


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for case files, and pass them to the command as `reader`, a CaseReader.

    A command that finishes ends with status 1 if `reader.failures` lists any series.
    """
    names = [flags.split()[-1].removeprefix("--").replace("-", "_") for flags in _OPTIONS]

    @functools.wraps(command)
    def with_reader(**arguments: Any) -> None:
        options = {name: arguments.pop(name) for name in names}
        if recoveries := options.pop("recoveries_column"):
            options["companions"] = {"recoveries": recoveries}
        options["observed"] = arguments.pop("observed", ())  # from `calibration_options`
        options["population"] = _population(options["population"])
        options["where"] = _conditions(options["where"])
        options["decimal"] = DECIMAL_MARKS.get(options["decimal"])
        reader = CaseReader(options)
        command(reader=reader, **arguments)
        if reader.failures:
            raise click.exceptions.Exit(1)

    for flags in reversed(_OPTIONS):
        reading_option(flags)(with_reader)
    return with_reader


def _conditions(texts: tuple[str, ...]) -> dict[str, list[str]]:
    conditions: dict[str, list[str]] = {}
    for text in texts:
        column, sign, value = text.partition("=")
        if not sign:
            raise InputError(f"--where takes COLUMN=VALUE, as age_group=all; got {text!r}.")
        conditions.setdefault(column.strip(), []).append(value)
    return conditions


def _population(text: str | None) -> float | Path | None:
    if text is None:
        return None
    import pandas as pd

    from abm_sandwich.data.readers.numbers import scan_numbers

    [number] = scan_numbers(pd.Series([text.strip().replace("_", "")]), whole=True).values
    if number.is_integer():
        return float(number)
    if not Path(text).exists() or not text:
        raise InputError(f"--population takes a whole number or a file; {text!r} is neither.")
    return Path(text)


def _note_lines(curves: list[Epicurve]) -> list[str]:
    """The notes that all curves share, then those that a stream's share, then each curve's own."""
    from abm_sandwich.data.keys import by_stream, key_columns, series_name

    columns, lines, printed = key_columns(curves), [], set[tuple[str, str]]()
    groups = [("", curves), *((f"{name!r}: ", own) for name, own in by_stream(curves).items())]
    for prefix, group in groups:
        sharers = Counter(note for curve in group for note in set(curve.notes))
        shared = [note for note in dict.fromkeys(group[0].notes) if sharers[note] == len(group)]
        lines += [prefix + note for note in shared if (group[0].stream, note) not in printed]
        printed |= {(stream, note) for stream in by_stream(group) for note in shared}
    own = ((c, note) for c in curves for note in c.notes if (c.stream, note) not in printed)
    return lines + [f"{series_name(curve, columns)!r}: {note}" for curve, note in own]
