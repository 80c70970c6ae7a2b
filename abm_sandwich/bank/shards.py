"""Where a bank's records are kept: in a folder, or in memory."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from abm_sandwich.bank.blocks import Records
from abm_sandwich.bank.manifest import Manifest, Shard
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, replacing

SHARD_BYTES = 2**24
MANIFEST = "manifest.json"
_LOCK = ".bank.lock"
_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.partial\.(npy|json)")


class DamagedShard(InputError):
    """A shard that is missing or is not what the manifest says."""


class Folder:
    """A bank on disk. Each file is replaced whole, and a shard before its manifest."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).absolute()
        self._checked: dict[int, tuple[Shard, int]] = {}

    def __str__(self) -> str:
        return str(self.path)

    def read_manifest(self) -> Manifest | None:
        path = self.path / MANIFEST
        return Manifest.read(path) if path.is_file() else None

    def read(self, manifest: Manifest, number: int) -> Records:
        """Read a shard's records. Verify their checksum at first use, and after a change."""
        path, shard = self._shard_path(number), manifest.shards[number]
        try:
            state = (shard, path.stat().st_mtime_ns)
            # Not a memory map: Windows cannot replace or delete a file while it is mapped.
            with path.open("rb") as file:
                records = np.lib.format.read_array(file)[: shard.runs]
        except PermissionError:
            raise
        except Exception as error:  # numpy's parser fails in many ways on a damaged header
            raise self._damaged(path) from error
        if records.dtype != manifest.record_type or records.shape != (shard.runs,):
            raise self._damaged(path)
        if self._checked.get(number) != state and Shard.of(records) != shard:
            raise self._damaged(path)
        self._checked[number] = state
        return records

    def write(self, number: int, records: Records) -> None:
        with self._writing(self._shard_path(number)) as file:
            # np.save would hide why a write failed.
            header = np.lib.format.header_data_from_array_1_0(records)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(records.view(np.uint8).data)

    def write_manifest(self, manifest: Manifest) -> None:
        with self._writing(self.path / MANIFEST) as file:
            file.write(manifest.to_json().encode())
            # After a power cut a shard can be made again, but the manifest cannot.
            file.flush()
            os.fsync(file.fileno())

    def take_over(self, draft: Folder, manifest: Manifest) -> None:
        """Move a finished bank here from a folder on the same disk."""
        if self.read_manifest() is None:
            self.write_manifest(replace(manifest, shards=()))
        for number in range(len(manifest.shards)):
            draft._shard_path(number).replace(self._shard_path(number))
        self.write_manifest(manifest)

    def check_room(self, size: int) -> None:
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        needed = size + min(size, SHARD_BYTES)  # a shard that grows is on disk twice for a moment
        if needed > (free := shutil.disk_usage(nearest).free):
            raise InputError(
                f"These runs need {_megabytes(needed)}, but the disk of {self} has "
                f"{_megabytes(free)} free. Ask for fewer runs, or use another disk."
            )

    def refuse_other_files(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise InputError(f"{self} is a file. A bank needs a new or empty folder.")
        names = sorted(path.name for path in self.path.iterdir())
        others = [name for name in names if name != _LOCK and not _SCRATCH.fullmatch(name)]
        if others and self.read_manifest() is None:
            raise InputError(
                f"{self} holds other files, such as {others[0]}, and no bank. "
                "Use a new or empty folder."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder against other writers. The lock is freed if its holder dies."""
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"Another process is writing to {self}. Wait for it, or use another folder."
            ) from None
        with lock:
            for path in self.path.iterdir():
                if _SCRATCH.fullmatch(path.name):
                    path.unlink()
            yield

    def _shard_path(self, number: int) -> Path:
        return self.path / f"shard-{number:06d}.npy"

    def _damaged(self, path: Path) -> DamagedShard:
        return DamagedShard(
            f"The shard {path} is {'damaged' if path.exists() else 'missing'}. "
            "Repeat the command that filled the bank, which makes that shard again."
        )

    @contextmanager
    def _writing(self, path: Path) -> Iterator[BinaryIO]:
        try:
            with replacing(path) as scratch, scratch.open("wb") as file:
                yield file
        except OSError as error:
            raise OSError(
                error.errno,
                f"Could not write {path}: {error.strerror}. Once that is mended, the same command "
                "goes on from the runs that are stored.",
            ) from error


class Memory:
    """A bank in memory, with the methods of a `Folder`."""

    def __init__(self) -> None:
        self._shards: dict[int, Records] = {}

    def __str__(self) -> str:
        return "memory"

    def read_manifest(self) -> None:
        return None

    def read(self, manifest: Manifest, number: int) -> Records:
        return self._shards[number]

    def write(self, number: int, records: Records) -> None:
        self._shards[number] = records.view(np.uint8).copy().view(records.dtype)

    def write_manifest(self, manifest: Manifest) -> None:
        """Do nothing, since the `Bank` itself holds the manifest."""

    def check_room(self, size: int) -> None:
        if hasattr(os, "sysconf") and size > os.sysconf("SC_PHYS_PAGES") * os.sysconf(
            "SC_PAGESIZE"
        ):
            raise InputError(
                f"These runs need {_megabytes(size)}, more than this machine's memory. "
                "Give out=FOLDER to write them to disk."
            )

    def refuse_other_files(self) -> None:
        """Do nothing, since memory holds no other files."""

    def locked(self) -> nullcontext[None]:
        return nullcontext()


Store = Folder | Memory


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
