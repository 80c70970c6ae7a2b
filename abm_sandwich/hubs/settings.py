"""Read a hub's JSON files as R, in which the hubverse's tools are written, reads them."""

import json
import math
import re
from pathlib import Path
from typing import Any

from abm_sandwich.data.readers.messages import quoted
from abm_sandwich.errors import InputError

_TEXT_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_KINDS = {dict: "an object", str: "a text", bool: "true or false"}


class Entry:
    """Holds one object of a JSON file, and gives its values once they are of the right kind.

    R has no lone values and no whole numbers of their own, so `[3]`, `3` and `3.0` are alike.
    """

    def __init__(self, content: dict[str, Any], path: Path) -> None:
        self.content, self.path = content, path

    @classmethod
    def read(cls, path: Path) -> "Entry":
        """Read a file, which may have comments, and refuse one that is missing or damaged."""
        try:
            text = _TEXT_OR_COMMENT.sub(lambda found: found[1] or b"", path.read_bytes())
            content = json.loads(text, parse_float=_number)
        except OSError as error:
            raise InputError(f"The hub's {path} cannot be opened: {error.strerror}.") from None
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}.") from None
        if not isinstance(content, dict):
            raise InputError(f"{path} must hold one JSON object.")
        return cls(content, path)

    def values(self, key: str) -> tuple[Any, ...]:
        """Return a list of texts or numbers, without those that are missing."""
        values = self._listed(key)
        if nested := [value for value in values if isinstance(value, list | dict)]:
            raise self.fault(key, "a list of texts or numbers", nested[0])
        return tuple(value for value in values if value != "NA")

    def numbers(self, key: str, is_whole: bool = False) -> tuple[Any, ...]:
        """Return a list of numbers, which may be written as texts."""
        numbers = []
        for value in self.values(key):
            try:
                numbers.append(_number(value))
            except (ValueError, OverflowError):
                raise self.fault(key, "a number", value) from None
            if math.isnan(numbers[-1]) or (is_whole and not isinstance(numbers[-1], int)):
                raise self.fault(key, "a whole number" if is_whole else "a number", value)
        return tuple(numbers)

    def number(self, key: str, default: float, is_whole: bool = False) -> Any:
        """Return one number."""
        return next(iter(self.numbers(key, is_whole)), default)

    def text(self, key: str, default: str | None = None) -> str:
        """Return one text, which is required unless it has a default."""
        return self._all(key, str, default)[0]

    def flag(self, key: str, default: bool = False) -> bool:
        """Return true or false."""
        return self._all(key, bool, default)[0]

    def entry(self, key: str, is_required: bool = False) -> "Entry":
        """Return an inner object, which is empty if it is missing."""
        return Entry(self._all(key, dict, None if is_required else {})[0], self.path)

    def entries(self, key: str) -> list["Entry"]:
        """Return a required list of inner objects."""
        return [Entry(content, self.path) for content in self._all(key, dict, None)]

    def fault(self, key: str, expected: str, value: object) -> InputError:
        """Word the error for a value that the hubverse's schema does not allow."""
        got = "it is missing" if value is None else f"got {quoted(value)}"
        return InputError(
            f"{self.path} does not follow the hubverse's schema: {key!r} must be {expected}; {got}."
        )

    def _listed(self, key: str) -> list[Any]:
        value = self.content.get(key)
        return [v for v in (value if isinstance(value, list) else [value]) if v is not None]

    def _all(self, key: str, kind: type, default: Any) -> list[Any]:
        values = self._listed(key) or [default]
        if wrong := [value for value in values if not isinstance(value, kind)]:
            raise self.fault(key, _KINDS[kind], wrong[0])
        return values


def hub_setting(hub: Path, name: str) -> Entry:
    """Read a file of `hub-config/`, or return an empty entry if the hub lacks it."""
    path = hub / "hub-config" / name
    return Entry.read(path) if path.exists() else Entry({}, path)


def output_folder(hub: Path) -> Path:
    """Return the folder of the models' files, relative to the hub's."""
    admin = hub_setting(hub, "admin.json")
    folder = Path(admin.text("model_output_dir", "model-output"))
    if folder.anchor or ".." in folder.parts:
        raise admin.fault("model_output_dir", "a folder within the hub", folder)
    return folder


def _number(text: Any) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
