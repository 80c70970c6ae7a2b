"""What a bank holds and how it was made, as JSON."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from abm_sandwich.bank.blocks import Records, failed, record_type
from abm_sandwich.errors import InputError
from abm_sandwich.model.definitions import from_format_1
from abm_sandwich.model.model import Model

FORMAT = "abm-sandwich bank"
FORMAT_VERSION = 2


@dataclass(frozen=True)
class Shard:
    """One file of a bank. `sha256` covers its first `runs` records, since it may have grown."""

    runs: int
    failed: int
    sha256: str

    @classmethod
    def of(cls, records: Records) -> Shard:
        checksum = hashlib.sha256(records.view(np.uint8).data).hexdigest()
        return cls(len(records), int(failed(records).sum()), checksum)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Describes a bank. It is finished when its `shards` hold all the `runs` asked for."""

    model: Model
    seed: int
    engine: str
    runs: int
    value_names: tuple[str, ...]
    function_sha256: str | None
    versions: dict[str, str]
    shards: tuple[Shard, ...] = ()

    @property
    def stored_runs(self) -> int:
        return sum(shard.runs for shard in self.shards)

    @property
    def record_type(self) -> np.dtype[np.void]:
        return record_type(self.model, len(self.value_names))

    def to_json(self) -> str:
        content = vars(self) | {
            "model": self.model.to_dict(),
            "shards": [vars(shard) for shard in self.shards],
        }
        heading = {"format": FORMAT, "format_version": FORMAT_VERSION, "sha256": checksum(content)}
        return json.dumps(heading | content, indent=1) + "\n"

    @classmethod
    def read(cls, path: Path) -> Manifest:
        try:
            content = json.loads(path.read_bytes())
        except ValueError:
            content = None
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise InputError(f"{path} is damaged, or is not a bank's manifest. Use another folder.")
        if (version := content.pop("format_version", None)) not in (1, FORMAT_VERSION):
            raise InputError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade abm-sandwich."
            )
        if content.pop("sha256", None) != checksum(content):
            raise InputError(f"{path} is damaged or was edited. Restore it, or use another folder.")
        if version == 1:
            content["model"] = from_format_1(content["model"])
        parsed: dict[str, Any] = {
            "model": Model.from_dict(content["model"]),
            "value_names": tuple(content["value_names"]),
            "shards": tuple(Shard(**shard) for shard in content["shards"]),
        }
        return cls(**content | parsed)


def checksum(content: Any) -> str:
    """Hash JSON content with SHA-256, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
