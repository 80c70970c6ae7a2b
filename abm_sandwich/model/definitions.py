"""Model definitions in TOML: the presets, and users' files that may extend them."""

import hashlib
import tomllib
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.constants import TABLES, Constants
from abm_sandwich.model.neighbourhood import Neighbourhood
from abm_sandwich.model.parameters import ALTERNATIVES

# The tables of priors that hold only where immunity lasts, and only where it wanes.
STRATA = ("novel", "recurrent")
PRESETS = Path(__file__).parent / "presets"
_WHOLE_NUMBERS = ("days", "step_days", "min_days", "n_jobs", "earlier_weeks")
# What a key of a definition must be, and how to say that.
_TYPES: dict[str, tuple[Any, str]] = {
    "name": (str, "text"),
    "surveillance": (bool, "true or false"),
    "step_days": (int, "1 or 7"),
    "observe": (Iterable, "a list of names"),
    "known": (Iterable, "a list of names"),
    "n_jobs": (Integral | None, "a whole number"),
    "focus": (list | tuple, 'a list of tables, as in [{ disease = "flu" }]'),
    "earlier_weeks": (int, "a whole number"),
    **dict.fromkeys(("network", *STRATA), (Mapping, "a table")),
    "near": (Mapping | Neighbourhood | None, "left to calibrate_in_rounds"),
    **dict.fromkeys(TABLES, (Mapping | Constants, "a table")),
}


def with_whole_numbers(definition: Mapping[str, Any]) -> dict[str, Any]:
    """Make integers of days and the like that are written as 50.0, as R writes them."""
    return {
        key: int(v) if key in _WHOLE_NUMBERS and _is_whole(v) else v
        for key, v in definition.items()
    }


def _is_whole(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer()


def check_types(definition: Mapping[str, Any]) -> None:
    """Refuse a definition that lacks days or priors, or has a value of the wrong type."""
    if "days" not in definition or not isinstance(definition.get("priors"), Mapping):
        raise InputError('A model needs days and [priors], or a base such as extends = "daily".')
    for key, (types, wanted) in _TYPES.items():
        if key in definition and not isinstance(definition[key], types):
            raise InputError(f"{key} must be {wanted}, got {definition[key]!r}.")
    if isinstance(file := definition.get("dynamics"), str) and file.endswith(".py"):
        raise InputError(f"dynamics must also name the function, as in '{file}:function'.")


def preset_names() -> list[str]:
    """List the models that come with the package."""
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def read_preset(name: str) -> dict[str, Any]:
    """Read the definition of a packaged model."""
    if name not in preset_names():
        raise InputError(f"There is no preset {name!r}; there are {', '.join(preset_names())}.")
    return read_file(PRESETS / f"{name}.toml")


def read_file(source: PathLike) -> dict[str, Any]:
    """Read a TOML definition, fill in the preset that it extends, and resolve its paths."""
    path = Path(source)
    if not path.is_file():
        raise InputError(f"Give a TOML file or one of the presets {', '.join(preset_names())}.")
    try:
        definition: dict[str, Any] = {"name": path.stem} | tomllib.loads(
            path.read_text(encoding="utf-8-sig")
        )
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"This is not TOML in UTF-8: {error}.") from None
    for table in ("priors", "network", *STRATA, *TABLES):
        if not isinstance(definition.get(table, {}), dict):
            raise InputError(f"{table} must be a table that starts with the line [{table}].")

    script, _, function = str(definition.get("dynamics", "")).rpartition(":")
    if script.endswith(".py"):
        definition["dynamics"] = f"{(path.parent / script).resolve()}:{function}"
    if "edges" in definition.get("network", {}):
        edges = (path.parent / str(definition["network"]["edges"])).resolve()
        if not edges.is_file():
            raise InputError(f"There is no file of edges {edges}.")
        checksum = hashlib.sha256(edges.read_bytes()).hexdigest()
        definition["network"] = {"edges": str(edges), "sha256": checksum}
    if "extends" in definition:
        return _extend(read_preset(definition.pop("extends")), definition)
    return definition


def _extend(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    given = changes.get("priors", {})
    priors = base["priors"] | given
    # A prior on the contact rate, say, takes the place of the base's prior on R0.
    for group in ALTERNATIVES:
        inherited = [name for name in group if name in priors and name not in given]
        if all(name in priors for name in group) and inherited:
            del priors[inherited[0]]
    tables = {name: base[name] | changes.get(name, {}) for name in TABLES if name in base}
    # A prior that the file gives holds for every disease, unless the file says otherwise.
    for stratum in (name for name in STRATA if name in base):
        kept = {n: p for n, p in base[stratum].items() if n in priors and n not in given}
        tables[stratum] = kept | changes.get(stratum, {})
    return base | changes | tables | {"priors": priors}


def from_format_1(definition: dict[str, Any]) -> dict[str, Any]:
    """Upgrade a model's definition as files of format 1 store it.

    Such files hold no constants, and rely on the defaults in `constants.py`.
    """
    if not definition["surveillance"]:
        return definition
    priors = {name: spec for name, spec in definition["priors"].items() if name != "caution_ahead"}
    known = [name for name in definition["known"] if name in priors]
    return definition | {"priors": priors, "known": known}
