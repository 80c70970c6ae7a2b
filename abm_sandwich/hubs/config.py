"""Read what a hub asks for in each round from its `hub-config/`."""

from __future__ import annotations

import datetime as dt
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike

OUTPUT_COLUMNS = ("output_type", "output_type_id", "value")
DATE_COLUMNS = ("target_end_date", "target_date")


@dataclass(frozen=True)
class Choice:
    """Lists the values that a column must have, and all that it may. With none, it stays empty."""

    required: tuple[Any, ...]
    allowed: tuple[Any, ...]

    @classmethod
    def of(cls, spec: Mapping[str, Any] | None) -> Choice:
        """Read the `required` and `optional` values of an entry in `tasks.json`."""
        required, optional = (
            tuple(value for value in (spec or {}).get(kind) or () if value not in (None, "NA"))
            for kind in ("required", "optional")
        )
        return cls(required, tuple(dict.fromkeys(required + optional)))


@dataclass(frozen=True)
class Output:
    """Describes one output type of a task. `samples` are its `output_type_id_params`, if any."""

    ids: Choice
    is_required: bool
    is_integer: bool
    minimum: float
    maximum: float
    samples: Mapping[str, Any]

    @classmethod
    def of(cls, spec: Mapping[str, Any]) -> Output:
        """Read one entry of a task's `output_type` in `tasks.json`."""
        value, samples = spec.get("value", {}), spec.get("output_type_id_params", {})
        ids = spec.get("output_type_id") or {}
        # Before version 4 of the schema, an output type was required if any of its ids was.
        is_required = spec.get("is_required", samples.get("is_required", bool(ids.get("required"))))
        limits = value.get("minimum", float("-inf")), value.get("maximum", float("inf"))
        return cls(Choice.of(ids), is_required, value.get("type") == "integer", *limits, samples)


@dataclass(frozen=True)
class Target:
    """Describes one target: the values of each task column, and the output types that it takes.

    `keys` are the cells that name it. `group` numbers the hub's model task that it belongs to.
    """

    name: str
    keys: Mapping[str, str]
    description: str
    units: str
    kind: str
    step_days: int | None
    is_required: bool
    columns: Mapping[str, Choice]
    outputs: Mapping[str, Output]
    group: int

    def allowed(self, column: str) -> tuple[Any, ...]:
        """Return the values that a task column may have for this target."""
        return self.columns[column].allowed if column in self.columns else ()

    @property
    def stratum(self) -> dict[str, Any]:
        """The cells that pick the target's series: its keys, and such as its one age group."""
        varying = ("location", "horizon", *DATE_COLUMNS)
        needed = {name: choice.required or choice.allowed for name, choice in self.columns.items()}
        single = {n: v[0] for n, v in needed.items() if len(v) == 1 and n not in varying}
        return single | dict(self.keys)


@dataclass(frozen=True)
class Round:
    """Lists the `targets` of the round of `date`. Data published up to `cutoff` may be used."""

    date: dt.date
    date_column: str | None
    cutoff: dt.date
    targets: tuple[Target, ...]

    @property
    def columns(self) -> list[str]:
        """The columns that a submitted file must have."""
        names = (name for target in self.targets for name in target.columns)
        return [*dict.fromkeys(names), *OUTPUT_COLUMNS]


class Hub:
    """Reads a hub's configuration. `tasks` is another season's `tasks.json`, to use instead."""

    def __init__(self, folder: PathLike, tasks: PathLike | None = None) -> None:
        self.folder = Path(folder)
        self.tasks = Path(tasks) if tasks else self.folder / "hub-config" / "tasks.json"
        try:
            self.rounds = {
                dt.date.fromisoformat(day): spec
                for spec in read_json(self.tasks)["rounds"]
                for day in _round_ids(spec)
            }
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise self._unreadable(error) from None
        if not self.rounds:
            raise InputError(f"{self.tasks} lists no round.")

    def setting(self, name: str) -> dict[str, Any]:
        """Read another file of `hub-config/`, or return nothing if the hub lacks it."""
        path = self.folder / "hub-config" / name
        return read_json(path) if path.exists() else {}

    def round(self, date: dt.date) -> Round:
        """Return the round of a reference date, and refuse a date that is no round."""
        if date not in self.rounds:
            nearest = min(self.rounds, key=lambda day: abs(day - date))
            raise InputError(
                f"{date} is not a round of {self.tasks}. The nearest reference date is {nearest}."
            )
        spec = self.rounds[date]
        column = spec["round_id"] if spec.get("round_id_from_variable") else None
        try:
            targets = [
                target
                for group, task in enumerate(spec["model_tasks"])
                for target in _targets(task, group)
                if column is None or date.isoformat() in target.allowed(column)
            ]
            due = spec.get("submissions_due", {})
            # Deadlines slip on holidays, so all that came out before the reference date counts.
            days = max(due["end"], -1) if "relative_to" in due else -1
        except (KeyError, TypeError, AttributeError) as error:
            raise self._unreadable(error) from None
        return Round(date, column, date + dt.timedelta(days), tuple(targets))

    def _unreadable(self, error: Exception) -> InputError:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        return InputError(f"{self.tasks} does not follow the hubverse's schema: {fault}.")


def read_json(path: Path) -> Any:
    """Read one of a hub's JSON files, and refuse one that is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"The hub's {path} cannot be opened: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _round_ids(spec: Mapping[str, Any]) -> list[str]:
    if not spec.get("round_id_from_variable"):
        return [spec["round_id"]]
    choices = (Choice.of(task["task_ids"][spec["round_id"]]) for task in spec["model_tasks"])
    return [day for choice in choices for day in choice.allowed]


def _targets(task: Mapping[str, Any], group: int) -> Iterator[Target]:
    columns = {name: Choice.of(spec) for name, spec in task["task_ids"].items()}
    outputs = {name: Output.of(spec) for name, spec in task["output_type"].items()}
    for about in task["target_metadata"]:
        keys = about.get("target_keys") or {}
        yield Target(
            name=" ".join(keys.values()) or about["target_id"],
            keys=keys,
            description=about.get("target_name", ""),
            units=about.get("target_units", "count"),
            kind=about.get("target_type", "continuous"),
            step_days={"day": 1, "week": 7}.get(about.get("time_unit", "week")),
            is_required=all(value in columns[name].required for name, value in keys.items()),
            columns=columns,
            outputs=outputs,
            group=group,
        )
