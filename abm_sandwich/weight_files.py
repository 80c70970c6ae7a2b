"""Weights as one safetensors file: arrays, a JSON header and a checksum. No pickle."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, replacing

Arrays = dict[str, NDArray[Any]]


def checksum(arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, str]) -> str:
    """Hash the metadata and each array's name, type, shape and values, with SHA-256."""
    content = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        content.update(f"{name} {array.dtype} {array.shape}".encode())
        content.update(np.ascontiguousarray(array).data)
    return content.hexdigest()


def write_arrays(
    arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, str], path: PathLike
) -> None:
    """Write the arrays and the metadata with their checksum, whole or not at all."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(
            save(contiguous, {**metadata, "sha256": checksum(contiguous, metadata)})
        )


def read_arrays(path: PathLike, remedy: str) -> tuple[Arrays, dict[str, str]]:
    """Read the arrays and the metadata, and verify their checksum if the file has one."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. {remedy}")
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from None
    rest = {name: text for name, text in metadata.items() if name != "sha256"}
    if "sha256" in metadata and metadata["sha256"] != checksum(arrays, rest):
        raise InputError(f"{path} is damaged: its checksum does not match. {remedy}")
    return arrays, metadata


def write_weights(arrays: Mapping[str, NDArray[Any]], header: Any, path: PathLike) -> None:
    """Write arrays with a JSON `header`, which names their `format` and `version`."""
    write_arrays(arrays, {"header": json.dumps(header)}, path)


def read_weights(
    path: PathLike, kind: str, latest: int, remedy: str
) -> tuple[Arrays, dict[str, Any]]:
    """Read the arrays and the header of a `kind` of file, of a version up to `latest`."""
    arrays, metadata = read_arrays(path, remedy)
    try:
        header = json.loads(metadata.get("header", "{}"))
    except ValueError:
        raise InputError(f"{path} is damaged: its header cannot be read. {remedy}") from None
    if not isinstance(header, dict) or header.get("format") != f"abm-sandwich {kind}":
        raise InputError(f"{path} is not a {kind}. {remedy}")
    check_version(path, header["version"], latest, metadata)
    return arrays, header


def check_version(path: PathLike, version: int, latest: int, metadata: Mapping[str, str]) -> None:
    """Refuse a file that is newer than this release, or that has lost its checksum."""
    if version > latest:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to {latest}. "
            "Upgrade abm-sandwich."
        )
    if version > 1 and "sha256" not in metadata:
        raise InputError(f"{path} is damaged: it has lost its checksum.")
