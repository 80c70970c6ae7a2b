"""Check a model's name at a hub, and draft the file that describes the model."""

import json
import re
from importlib.metadata import version

from abm_sandwich.errors import InputError
from abm_sandwich.hubs.settings import Entry

SCHEMA = "model-metadata-schema.json"
LONGEST_NAME = 100

# The schemas of metadata allow a plus sign too, but the validator's rule for file names does not.
_NAME = "[A-Za-z0-9_]+"
_METHODS = (
    "Agent-based epidemic model, calibrated by a neural posterior estimator and corrected by "
    "pretrained networks, on nowcasts of the recent counts."
)


def check_model_id(model_id: str, schema: Entry) -> None:
    """Refuse a name that is not TEAM-MODEL as the hub's metadata schema has it."""
    if not re.fullmatch(f"{_NAME}-{_NAME}", model_id):
        raise InputError(
            "The model's id must be TEAM-MODEL, each of letters, digits and underscores, as "
            f"myteam-sandwich; got {model_id!r}."
        )
    for key, name in zip(("team_abbr", "model_abbr"), model_id.split("-"), strict=True):
        rule = schema.entry("properties").entry(key)
        longest, pattern = rule.number("maxLength", LONGEST_NAME), rule.text("pattern", _NAME)
        try:
            fits = re.search(pattern, name)
        except re.error:
            raise rule.fault("pattern", "a regular expression", pattern) from None
        if len(name) > longest or not fits:
            raise InputError(
                f"The hub's {key} has at most {longest} characters and matches {pattern}; "
                f"got {name!r}."
            )


def template(model_id: str, schema: Entry) -> str:
    """Write YAML with each field that the schema requires, empty where only the team knows it."""
    team, model = model_id.split("-")
    fields = schema.entry("properties")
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
        *(schema.values("required") or ["team_abbr", "model_abbr"]),
        *(k for k in known if k in fields.content),
    ]
    lines = ["# Fill in the empty fields before you submit."]
    for name in dict.fromkeys(wanted):
        field = fields.entry(name)
        hint = field.text("description", "")
        if choices := field.values("enum"):
            hint += f" (one of {', '.join(map(str, choices))})"
        lines += [f"# {' '.join(hint.split())}"] * bool(hint)
        lines.append(f"{name}: {json.dumps(known[name])}" if name in known else f"{name}:")
        parts = field.entry("items").values("required")
        lines += [f"  {' ' if i else '-'} {part}:" for i, part in enumerate(parts)]
    return "\n".join(lines) + "\n"
