"""Named scenarios, and the TOML files that hold them."""

import datetime as dt
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.intervention import Action, Intervention, Isolation, Vaccination

Scenarios = Mapping[str, Sequence[Action]]

BASELINE, UNCHANGED, INTERVENTION = "baseline", "unchanged_contacts", "intervention"
AVERTED = "averted"
MAX_SCENARIOS = 12
# A scenario's keys: the kind of intervention, and the key and the argument of its size.
KINDS: dict[str, tuple[type[Action], str, str]] = {
    "contacts": (Intervention, "scale", "contact_scale"),
    "vaccinate": (Vaccination, "share", "share"),
    "isolate": (Isolation, "share", "share"),
}
_EXAMPLE = "[campaign] on one line, and vaccinate = { start = 2026-02-20, share = 0.7 } on the next"


def averted_by(scenario: str) -> str:
    """Name the row of totals that holds the cases that a scenario averts."""
    return AVERTED if scenario == INTERVENTION else f"{AVERTED} by {scenario}"


def per_doses_by(scenario: str) -> str:
    """Name the row of totals that holds the cases that a scenario averts per 1,000 doses."""
    return averted_by(scenario).replace(AVERTED, f"{AVERTED} per 1,000 doses", 1)


def read_scenarios(path: PathLike) -> dict[str, tuple[Action, ...]]:
    """Read named scenarios from a TOML file, which has a table for each.

    A table's keys are `contacts`, `vaccinate` and `isolate`. Each holds the arguments of an
    `Intervention` (with `scale` for `contact_scale`), a `Vaccination` or an `Isolation`, or a list
    of such.

    Returns:
        Each scenario's interventions by its name, as `run_sandwich(scenarios=...)` takes them.

    Raises:
        InputError: If the file is missing or not TOML, or a key or a value is wrong.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no file of scenarios {path}.")
    try:
        tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        if not tables:
            raise InputError(f"There is no scenario. Write one as {_EXAMPLE}.")
        return named_scenarios((), {name: _scenario(name, table) for name, table in tables.items()})
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None


def named_scenarios(
    interventions: Sequence[Action], scenarios: Scenarios | None
) -> dict[str, tuple[Action, ...]]:
    """Check the `scenarios`, and put before them "intervention" for any `interventions`."""
    scenarios = {} if scenarios is None else scenarios
    if not isinstance(scenarios, Mapping):
        raise InputError("scenarios must map names to interventions; see read_scenarios.")
    if len(scenarios) > MAX_SCENARIOS:
        raise InputError(f"There may be {MAX_SCENARIOS} scenarios at most, got {len(scenarios)}.")
    for name in scenarios:
        is_taken = name in (BASELINE, UNCHANGED, INTERVENTION, AVERTED)
        if (
            not isinstance(name, str)
            or not name.strip()
            or is_taken
            or name.startswith((averted_by(""), per_doses_by(INTERVENTION)))
        ):
            raise InputError(f"A scenario cannot be named {name!r}. Give it a name of your own.")
    named = {INTERVENTION: interventions, **scenarios} if interventions else scenarios
    for name, actions in named.items():
        is_list = isinstance(actions, Sequence) and len(actions) > 0
        if not is_list or not all(isinstance(action, Action) for action in actions):
            raise InputError(
                f"The scenario {name!r} needs a list of Intervention, Vaccination or Isolation."
            )
    return {name: tuple(actions) for name, actions in named.items()}


def _scenario(name: str, table: object) -> list[Action]:
    if not isinstance(table, dict) or not table:
        raise InputError(f"The key {name!r} holds no scenario. Write one as {_EXAMPLE}.")
    _refuse_unknown(f"[{name}]", table, list(KINDS))
    return [
        _action(f"[{name}] {key}", key, entry)
        for key, entries in table.items()
        for entry in (entries if isinstance(entries, list) else [entries])
    ]


def _action(where: str, key: str, entry: object) -> Action:
    kind, size, argument = KINDS[key]
    arguments = {size if field.name == argument else field.name: field for field in fields(kind)}
    if not isinstance(entry, dict):
        raise InputError(f"{where} must look like {{ start = 2026-02-20, {size} = 0.7 }}.")
    _refuse_unknown(where, entry, list(arguments))
    for name, field in arguments.items():
        if field.default is MISSING and name not in entry:
            raise InputError(f"{where} needs the key {name!r}.")
    for day in ("start", "end"):
        if type(entry.get(day, 0)) not in (dt.date, dt.datetime, int, str):
            raise InputError(f"{where}: {day} must be a date or a day number, got {entry[day]}.")
    try:
        return kind(**{arguments[name].name: value for name, value in entry.items()})
    except InputError as error:
        raise InputError(f"{where}: {str(error).replace(argument, size, 1)}") from None


def _refuse_unknown(where: str, table: Mapping[str, Any], keys: Sequence[str]) -> None:
    for key in table:
        if key not in keys:
            raise InputError(f"{where} has the unknown key {key!r}; it takes {', '.join(keys)}.")
