"""Find the files of a folder that holds one file for each release."""

import datetime as dt
import re
from pathlib import Path

from abm_sandwich.data.readers.tables import tables_among
from abm_sandwich.errors import InputError

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_]?(\d\d)[-_]?(\d\d)(?!\d)")


def snapshot_files(folder: Path) -> dict[Path, dt.date | None]:
    """List the folder's tables in order, each with the date in its name if all have one."""
    names = tables_among(sorted(path.name for path in folder.iterdir() if path.is_file()))
    if not names:
        raise InputError(f"{folder} is a folder with no snapshots. Give a case file.")
    return by_release_date([folder / name for name in names])


def by_release_date(files: list[Path]) -> dict[Path, dt.date | None]:
    """Sort the files by the dates in their names. If any lacks a date, all get None."""
    days = {path: day for path in files if (day := _named_date(path))}
    if len(days) < len(files):
        return dict.fromkeys(files)
    return dict(sorted(days.items(), key=lambda item: item[1]))


def _named_date(path: Path) -> dt.date | None:
    try:
        return dt.date(*map(int, _DATE.findall(path.name)[-1]))
    except (IndexError, ValueError):
        return None
