"""Read what a hub asks for in each round from its `hub-config/`."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.hubs.settings import Entry, hub_setting

OUTPUT_COLUMNS = ("output_type", "output_type_id", "value")
DATE_COLUMNS = ("target_end_date", "target_date")
FILE_FORMATS = ("csv", "parquet", "arrow")

_FURTHEST_HORIZON = 1000
_MOST_SAMPLES = 100_000


@dataclass(frozen=True)
class Choice:
    """Lists the values that a column must have, and all that it may. With none, it stays empty."""

    required: tuple[Any, ...] = ()
    allowed: tuple[Any, ...] = ()

    @classmethod
    def of(cls, spec: Entry, name: str) -> Choice:
        """Read the `required` and `optional` values of a task column, or of an output's ids."""
        required, optional = (_values(spec, kind, name) for kind in ("required", "optional"))
        return cls(required, tuple(dict.fromkeys(required + optional)))


@dataclass(frozen=True)
class SampleRules:
    """Says how many samples a task needs, and how they are named.

    The rows of one sample agree in the `compound` task columns; without these, in all.
    """

    fewest: int = 1
    most: float = math.inf
    has_integer_ids: bool = False
    longest_id: float = math.inf
    compound: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: Entry) -> SampleRules:
        """Read an output's `output_type_id_params`."""
        fewest = spec.number("min_samples_per_task", 1, is_whole=True)
        most = spec.number("max_samples_per_task", math.inf, is_whole=True)
        if not max(fewest, 1) <= min(most, _MOST_SAMPLES):
            expected = f"from 1 to {_MOST_SAMPLES:,}, and at most max_samples_per_task"
            raise spec.fault("min_samples_per_task", expected, fewest)
        longest = spec.number("max_length", math.inf)
        is_integer = spec.text("type", "character") == "integer"
        return cls(fewest, most, is_integer, longest, spec.values("compound_taskid_set"))


@dataclass(frozen=True)
class Output:
    """Describes one output type of a task."""

    ids: Choice
    is_required: bool = False
    is_integer: bool = False
    minimum: float = -math.inf
    maximum: float = math.inf
    samples: SampleRules = SampleRules()

    @classmethod
    def of(cls, spec: Entry, name: str) -> Output:
        """Read one entry of a task's `output_type` in `tasks.json`."""
        value, samples = spec.entry("value"), spec.entry("output_type_id_params")
        ids = spec.entry("output_type_id")
        # Before version 4 of the schema, an output type was required if any of its ids was.
        was_required = samples.flag("is_required", bool(ids.content.get("required")))
        return cls(
            Choice.of(ids, name),
            spec.flag("is_required", was_required),
            value.text("type", "double") == "integer",
            value.number("minimum", -math.inf),
            value.number("maximum", math.inf),
            SampleRules.of(samples),
        )


@dataclass(frozen=True)
class Target:
    """Describes one target: the values of each task column, and the output types that it takes.

    `keys` are the cells that name it. `group` numbers the hub's model task that it belongs to.
    One part of a target that is split, as by age group, has that `stratum`.
    """

    name: str
    keys: Mapping[str, Any]
    columns: Mapping[str, Choice]
    outputs: Mapping[str, Output]
    description: str = ""
    units: str = "count"
    kind: str = "continuous"
    step_days: int | None = 7
    is_required: bool = False
    group: int = 0
    stratum: tuple[tuple[str, Any], ...] = ()

    @property
    def label(self) -> str:
        """The name, and any stratum."""
        return ", ".join([self.name, *(f"{name} {value}" for name, value in self.stratum)])

    def allowed(self, column: str) -> tuple[Any, ...]:
        """Return the values that a task column may have for this target."""
        return self.columns[column].allowed if column in self.columns else ()

    def fixed_cells(self, date_column: str | None) -> dict[str, Any]:
        """Return the cells that pick the series: its keys, and such as its one age group."""
        single = {n: v[0] for n, v in self._strata(date_column).items() if len(v) == 1}
        return single | dict(self.stratum) | dict(self.keys)

    def parts(self, date_column: str | None) -> list[Target]:
        """Return a target for each stratum that is required, or else for each that is allowed."""
        several = {n: v for n, v in self._strata(date_column).items() if len(v) > 1}
        strata = (tuple(zip(several, cells, strict=True)) for cells in product(*several.values()))
        return [replace(self, stratum=stratum) for stratum in strata]

    def _strata(self, date_column: str | None) -> dict[str, tuple[Any, ...]]:
        others = ("location", "horizon", date_column, *DATE_COLUMNS, *self.keys)
        return {n: c.required or c.allowed for n, c in self.columns.items() if n not in others}


@dataclass(frozen=True)
class Round:
    """Lists the `targets` of the round of `date`, and the `formats` of file that it takes.

    Data that were published up to `cutoff` may be used. It is never after `date`.
    """

    date: dt.date
    date_column: str | None
    cutoff: dt.date
    targets: tuple[Target, ...]
    formats: tuple[str, ...] = FILE_FORMATS

    @property
    def columns(self) -> list[str]:
        """The columns that a submitted file must have."""
        names = (name for target in self.targets for name in target.columns)
        return [*dict.fromkeys(names), *OUTPUT_COLUMNS]

    @property
    def parts(self) -> list[Target]:
        """The targets, stratum by stratum."""
        return [part for target in self.targets for part in target.parts(self.date_column)]


class Hub:
    """Reads a hub's configuration. `tasks` is another season's `tasks.json`, to use instead."""

    def __init__(self, folder: PathLike, tasks: PathLike | None = None) -> None:
        self.folder = Path(folder)
        self.tasks = Entry.read(Path(tasks or self.folder / "hub-config" / "tasks.json"))
        self.rounds = {
            dt.date.fromisoformat(day): spec
            for spec in self.tasks.entries("rounds")
            for day in _round_ids(spec)
        }
        if not self.rounds:
            raise InputError(f"{self.tasks.path} lists no round that is named by a date.")

    def setting(self, name: str) -> Entry:
        """Read another file of `hub-config/`, which is empty if the hub lacks it."""
        return hub_setting(self.folder, name)

    def opts_into(self, check: str) -> bool:
        """Tell whether the hub's `validations.yml` asks for one of the validator's own checks."""
        path = self.folder / "hub-config" / "validations.yml"
        text = path.read_text("utf-8", "replace") if path.is_file() else ""
        return bool(re.search(rf"(?m)^[^#\n]*\b{check}\b", text))

    def round(self, date: dt.date) -> Round:
        """Return the round of a reference date, and refuse a date that is no round."""
        if date not in self.rounds:
            nearest = min(self.rounds, key=lambda day: abs(day - date))
            raise InputError(
                f"{date} is not a round of {self.tasks.path}. The nearest reference date is "
                f"{nearest}."
            )
        spec = self.rounds[date]
        column = spec.text("round_id") if spec.flag("round_id_from_variable") else None
        targets = [
            target
            for group, task in enumerate(spec.entries("model_tasks"))
            for target in _targets(task, group)
            if column is None or date.isoformat() in target.allowed(column)
        ]
        due = spec.entry("submissions_due")
        # Early deadlines slip on holidays, so all that came out before the round's day counts.
        # A late one lets teams hand in old rounds, and says nothing of what was known.
        is_open_on_the_day = "relative_to" in due.content and due.number("end", -1) >= 0
        cutoff = date - dt.timedelta(0 if is_open_on_the_day else 1)
        return Round(date, column, cutoff, tuple(targets), self._formats(spec))

    def _formats(self, spec: Entry) -> tuple[str, ...]:
        owner = spec if spec.values("file_format") else self.setting("admin.json")
        listed = owner.values("file_format") or FILE_FORMATS
        if not (formats := tuple(name for name in FILE_FORMATS if name in listed)):
            raise owner.fault("file_format", f"among {', '.join(FILE_FORMATS)}", listed[0])
        return formats


def _values(spec: Entry, kind: str, name: str) -> tuple[Any, ...]:
    """The values of a column or an output type, which are numbers or dates if its name says so."""
    if name == "horizon":
        values = spec.numbers(kind, is_whole=True)
        wrong, expected = [h for h in values if abs(h) > _FURTHEST_HORIZON], "a number of steps"
    elif name == "quantile":
        values = spec.numbers(kind)
        wrong, expected = [level for level in values if not 0 <= level <= 1], "from 0 to 1"
    else:
        values = spec.values(kind)
        wrong = [value for value in values if name in DATE_COLUMNS and not is_date(value)]
        expected = "a date such as 2026-01-10"
    if wrong:
        raise spec.fault(name, expected, wrong[0])
    return values


def is_date(value: object) -> bool:
    """Tell whether a value is a date as hubs write it."""
    try:
        return dt.date.fromisoformat(str(value)).isoformat() == value
    except ValueError:
        return False


def _round_ids(spec: Entry) -> list[str]:
    name = spec.text("round_id")
    if not spec.flag("round_id_from_variable"):
        return [name] if is_date(name) else []
    tasks = (task.entry("task_ids", is_required=True) for task in spec.entries("model_tasks"))
    days = [day for ids in tasks for day in Choice.of(ids.entry(name, True), name).allowed]
    if wrong := [day for day in days if not is_date(day)]:
        raise spec.fault(name, "a date such as 2026-01-10", wrong[0])
    return days


def _targets(task: Entry, group: int) -> Iterator[Target]:
    ids, types = (task.entry(key, is_required=True) for key in ("task_ids", "output_type"))
    columns = {name: Choice.of(ids.entry(name), name) for name in ids.content}
    outputs = {name: Output.of(types.entry(name), name) for name in types.content}
    for about in task.entries("target_metadata"):
        named = about.entry("target_keys")
        used = (*named.content, *(n for each in outputs.values() for n in each.samples.compound))
        if unknown := [name for name in used if name not in columns]:
            raise task.fault("task_ids", f"complete with {unknown[0]!r}", None)
        # Before version 4 of the schema, a key could list several values.
        for values in product(*map(named.values, named.content)):
            keys = dict(zip(named.content, values, strict=True))
            yield Target(
                name=" ".join(map(str, values)) or about.text("target_id"),
                keys=keys,
                columns=columns,
                outputs=outputs,
                description=about.text("target_name", ""),
                units=about.text("target_units", "count"),
                kind=about.text("target_type", "continuous"),
                step_days={"day": 1, "week": 7}.get(about.text("time_unit", "week")),
                is_required=all(value in columns[name].required for name, value in keys.items()),
                group=group,
            )
