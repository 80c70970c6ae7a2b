"""Check a model's name at a hub, and draft the file that describes the model."""

import json
import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from abm_sandwich.errors import InputError

SCHEMA = "model-metadata-schema.json"

_NAME = "[A-Za-z0-9_+]+"
_LONGEST_NAME = 100
_METHODS = (
    "Agent-based epidemic model, calibrated by a neural posterior estimator and corrected by "
    "pretrained networks, on nowcasts of the recent counts."
)


def check_model_id(model_id: str, schema: Mapping[str, Any]) -> None:
    """Refuse a name that is not TEAM-MODEL as the hub's metadata schema has it."""
    if not re.fullmatch(f"{_NAME}-{_NAME}", model_id):
        raise InputError(
            "The model's id must be TEAM-MODEL, each of letters, digits and underscores, as "
            f"myteam-sandwich; got {model_id!r}."
        )
    for key, name in zip(("team_abbr", "model_abbr"), model_id.split("-"), strict=True):
        rule = schema.get("properties", {}).get(key, {})
        longest, pattern = rule.get("maxLength", _LONGEST_NAME), rule.get("pattern", _NAME)
        if len(name) > longest or not re.search(pattern, name):
            raise InputError(
                f"The hub's {key} has at most {longest} characters and matches {pattern}; "
                f"got {name!r}."
            )


def template(model_id: str, schema: Mapping[str, Any]) -> str:
    """Write YAML with each field that the schema requires, empty where only the team knows it."""
    team, model = model_id.split("-")
    fields = schema.get("properties", {})
    known = {
        "team_abbr": team,
        "model_abbr": model,
        "model_id": model_id,
        "model_version": f"abm-sandwich {version('abm-sandwich')}",
        "methods": _METHODS,
        "ensemble_of_models": False,
        "ensemble_of_hub_models": False,
    }
    wanted = [
        *schema.get("required", ["team_abbr", "model_abbr"]),
        *(k for k in known if k in fields),
    ]
    lines = ["# Fill in the empty fields before you submit."]
    for name in dict.fromkeys(wanted):
        field = fields.get(name, {})
        hint = field.get("description", "")
        if "enum" in field:
            hint += f" (one of {', '.join(map(str, field['enum']))})"
        lines += [f"# {' '.join(hint.split())}"] * bool(hint)
        lines.append(f"{name}: {json.dumps(known[name])}" if name in known else f"{name}:")
        parts = field.get("items", {}).get("required", [])
        lines += [f"  {' ' if i else '-'} {part}:" for i, part in enumerate(parts)]
    return "\n".join(lines) + "\n"
