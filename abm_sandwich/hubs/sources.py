"""Find a hub's observed data for a target, as they stood by a round's cutoff."""

import datetime as dt
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import pandas as pd

from abm_sandwich.data.nowcast.triangle import RELEASES
from abm_sandwich.data.readers import archives
from abm_sandwich.data.readers.columns import find_column, plain_name
from abm_sandwich.data.readers.locations import Location
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import Populations
from abm_sandwich.data.readers.reading import read_cases, table_cases
from abm_sandwich.data.readers.releases import VERSION_NAMES
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.data.readers.targets import is_count_target
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.data.vintages import numbered_day
from abm_sandwich.errors import InputError
from abm_sandwich.hubs.config import Hub, Target
from abm_sandwich.model.days import day_number

ARCHIVE = Path("auxiliary-data", "target-data-archive")
MAY_BE_REVISED = "The hub keeps no vintages of these data, so they may hold later revisions."
_SUFFIXES = (".csv", ".parquet")
_COMMON_WORDS = {"targ", "data", "week", "wk", "inc", "inci", "of", "to", "due"}


class HubData:
    """Reads a hub's populations and observed series. `archive` is another folder of snapshots."""

    def __init__(self, hub: Hub, archive: Path | None = None) -> None:
        self.folder, self.archive = hub.folder, archive or hub.folder / ARCHIVE
        self._is_given = archive is not None
        locations = hub.folder / "auxiliary-data" / "locations.csv"
        if not locations.is_file():
            raise InputError(f"The hub lacks {locations}, which gives each location's population.")
        self._populations = Populations(locations)
        self.unread: dict[str, str] = {}
        self._options = Options(population=self._populations, on_error=self.unread.__setitem__)
        self._read: dict[str, Snapshots] = {}

    def population(self, location: str) -> int | None:
        """Return the population that the hub lists for a location, or None."""
        return self._populations.of(Location([location], [], pd.RangeIndex(0).to_numpy()))

    def series(
        self, target: Target, rivals: list[Target], cutoff: dt.date = dt.date.max
    ) -> Snapshots | None:
        """Return the vintages that reach furthest by `cutoff`. `rivals` are all observed targets.

        A file without release dates may hold later revisions. It serves if it ends by the cutoff,
        or if the hub keeps no vintages of the target.
        """
        last = day_number(cutoff)
        rows = None if self._is_given else self._time_series_of(target, rivals)
        plain = [] if self._is_given else self._plain_files(target, rivals)
        archive = archives.by_release_date(
            _of_target(_tables(self.archive), target, rivals, self._is_given)
        )
        has_vintages, best = bool(archive), None
        if rows is not None and find_column(rows, VERSION_NAMES):
            has_vintages, best = True, _known(self._snapshots(target.name, rows), last)
        elif rows is not None:
            plain.insert(0, (target.name, rows))

        newest = dt.date.min if best is None else numbered_day(best.released[-1], is_dated=True)
        files = {path: day for path, day in archive.items() if day is None or day <= cutoff}
        if any(day is None or day_number(day) > day_number(newest) for day in files.values()):
            archived = _known(self._archived(files), last)
            best = max(filter(None, [best, archived]), key=lambda each: each.ends[-1], default=None)
        if best is not None and last - best.ends[-1] < (target.step_days or 7):
            return best
        for key, source in plain:
            latest = self._snapshots(key, source)[-1:]
            if latest.ends[0] <= last and (best is None or latest.ends[0] > best.ends[-1]):
                return Snapshots.of([*(best or ()), latest[0]])
            if not has_vintages and (cut := cut_at(latest[0], cutoff)):
                return Snapshots.of([[curve.with_note(MAY_BE_REVISED) for curve in cut]])
        return best

    def _snapshots(self, key: str, source: Path | pd.DataFrame) -> Snapshots:
        """Each source is read once, however many rounds ask for it."""
        if key not in self._read:
            read = read_cases if isinstance(source, Path) else table_cases
            self._read[key] = read(source, self._options).snapshots()
        return self._read[key]

    def _archived(self, files: Mapping[Path, dt.date | None]) -> Snapshots:
        days = [day for day in files.values() if day][-RELEASES[7] :]
        paths = list(files)[-len(days) :]
        return Snapshots.of([self._snapshots(str(path), path)[-1] for path in paths], days or None)

    def _plain_files(
        self, target: Target, rivals: list[Target]
    ) -> list[tuple[str, Path | pd.DataFrame]]:
        files = _tables(self.folder / "target-data")
        files = [path for path in files if path.stem not in ("time-series", "oracle-output")]
        return [(str(path), path) for path in _of_target(files, target, rivals, is_given=False)]

    def _time_series_of(self, target: Target, rivals: list[Target]) -> pd.DataFrame | None:
        rows = self._time_series
        if rows is None or not (set(target.keys) & set(rows) or target is _first_count(rivals)):
            return None
        for name in target.stratum.keys() & set(rows):
            rows = rows[rows[name] == str(target.stratum[name])]
        return rows if len(rows) else None

    @cached_property
    def _time_series(self) -> pd.DataFrame | None:
        stem = self.folder / "target-data" / "time-series"
        if stem.is_dir():
            return read_table(pd.read_parquet(stem), categorical=True)
        paths = [path for suffix in _SUFFIXES if (path := stem.with_suffix(suffix)).is_file()]
        return read_table(paths[0], categorical=True) if paths else None


def shared_words(one: str, other: str) -> int:
    """Count the telling words of two names that start alike, as "hosp" and "hospital" do."""
    first, second = ({word[:4] for word in plain_name(text).split()} for text in (one, other))
    return len(first & second - _COMMON_WORDS)


def _known(snapshots: Snapshots, day: int) -> Snapshots | None:
    return snapshots[: int((snapshots.released <= day).sum())] or None


def _tables(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES)


def _first_count(targets: list[Target]) -> Target:
    return next((target for target in targets if is_count_target(target.units)), targets[0])


def _of_target(
    files: list[Path], target: Target, rivals: list[Target], is_given: bool
) -> list[Path]:
    """The files whose names fit this target best. Names that fit none are of the main target."""

    def owner(path: Path) -> Target | None:
        fitting = [
            each for each in rivals if is_count_target(each.units) == is_count_target(path.stem)
        ]
        fits = [shared_words(path.stem, f"{each.name} {each.description}") for each in fitting]
        return fitting[fits.index(max(fits))] if any(fits) else None

    owners = {path: owner(path) for path in files}
    own = [path for path in files if owners[path] is target]
    unowned = [path for path in files if owners[path] is None]
    kinds = {"".join(filter(str.isalpha, path.stem)) for path in unowned}
    if not own and target is _first_count(rivals) and (is_given or len(kinds) == 1):
        return unowned
    return own
