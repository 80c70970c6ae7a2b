"""Tell the files that a command wrote from the user's own."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from abm_sandwich.files import replacing

LEDGER = ".abm-sandwich"

_SAMPLE_BYTES = 4096
_REPORT_SIGNATURE = re.compile(rb"<dt>Versions</dt>\s*<dd>abm-sandwich ")
_SINGLE_FILES = re.compile(
    rb"location,parameter,median,lower,upper,informed,|model,(\w+,)*tasks,(wis|rps),relative_\2,"
    rb'|.{8}\{"__metadata__":.*abm-sandwich ',
    re.DOTALL,
)
_FOLDER_TABLES = (b"model,location,", b"reference_date,target,horizon,target_end_date,location,")
_DINN_FILES = ("diagnostics.json", "fit.png", "parameters.csv", "trajectories.csv")


def is_our_single_file(path: Path) -> bool:
    """Tell whether a file starts as a table of parameters or scores, or a calibrator, does."""
    return bool(_SINGLE_FILES.match(_head(path)))


class Ledger:
    """Keeps the checksums of the files that commands wrote to a folder, in a hidden file there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # In a hub's clone, `git add` would put the ledger into the submission.
        self._path = path = (folder / ".git" if (folder / ".git").is_dir() else folder) / LEDGER
        self._lines = set(path.read_bytes().splitlines()) if path.is_file() else None

    def owns(self, path: Path) -> bool:
        """Tell whether a command wrote the file, and nobody has changed it since."""
        if not path.is_file():
            return False
        if self._lines is None:
            return self._owned_without_ledger(path)
        return self._line(path, path) in self._lines

    def record(self, sources: dict[Path, Path]) -> None:
        """List the files about to be put in place, and those of ours that are there now.

        Both stay ours if the run is killed halfway through.
        """
        present = [path for path in self._candidates() if self.owns(path)]
        lines = {self._line(path, path) for path in present}
        self._lines = lines | {self._line(*pair) for pair in sources.items()}
        with replacing(self._path) as scratch:
            scratch.write_bytes(b"".join(line + b"\n" for line in sorted(self._lines)))

    def _candidates(self) -> Iterable[Path]:
        if self._lines is None:
            return [*self._folder.glob("*.*"), *self._folder.glob("*/????-??-??-*.csv")]
        return {self._folder / line[66:].decode(errors="replace") for line in self._lines}

    def _line(self, target: Path, source: Path) -> bytes:
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{digest}  {target.relative_to(self._folder).as_posix()}".encode(errors="replace")

    def _owned_without_ledger(self, path: Path) -> bool:
        """Recognise our files by their content, in a folder of version 0.1.0 or a copied one."""
        if _head(self._folder / _DINN_FILES[0]).split()[:2] == [b"{", b'"converged":']:
            return path.name in _DINN_FILES or is_our_single_file(path)
        report = self._folder / "report.html"
        if is_our_single_file(path):
            return True
        if path != report and not _head(path).startswith(_FOLDER_TABLES):
            return False
        return report.is_file() and bool(_REPORT_SIGNATURE.search(report.read_bytes()))


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_SAMPLE_BYTES)
