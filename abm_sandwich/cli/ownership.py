"""Tell the files that a command wrote from the user's own."""

import hashlib
from pathlib import Path

from abm_sandwich.files import replacing

LEDGER = ".abm-sandwich"


class Ledger:
    """Keeps the checksums of the files that commands wrote to a folder, in a hidden file there."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._digests: dict[tuple[object, ...], str] = {}
        # In a hub's clone, `git add` would put the ledger into the submission.
        self._path = path = (folder / ".git" if (folder / ".git").is_dir() else folder) / LEDGER
        self._lines = set(path.read_bytes().splitlines()) if path.is_file() else set()

    def owns(self, path: Path) -> bool:
        """Tell whether a command wrote the file, and nobody has changed it since."""
        return path.is_file() and self._line(path, path) in self._lines

    def add(self, path: Path) -> None:
        """List one file that has been written. Other commands may do so at the same time."""
        with self._path.open("ab") as file:
            file.write(self._line(path, path) + b"\n")

    def record(self, sources: dict[Path, Path]) -> None:
        """List the files about to be put in place, and those of ours that are there now.

        Both stay ours if the run is killed halfway through.
        """
        listed = {self._folder / line[66:].decode(errors="replace") for line in self._lines}
        present = {self._line(path, path) for path in listed if path.is_file()}
        self._lines = (self._lines & present) | {self._line(*pair) for pair in sources.items()}
        with replacing(self._path) as scratch:
            scratch.write_bytes(b"".join(line + b"\n" for line in sorted(self._lines)))

    def _line(self, target: Path, source: Path) -> bytes:
        # A file that is moved into place keeps all of these, and is not read again.
        status = source.stat()
        key = (target, status.st_ino, status.st_size, status.st_mtime_ns)
        if key not in self._digests:
            with source.open("rb") as file:
                self._digests[key] = hashlib.file_digest(file, "sha256").hexdigest()
        digest = self._digests[key]
        return f"{digest}  {target.relative_to(self._folder).as_posix()}".encode(errors="replace")
