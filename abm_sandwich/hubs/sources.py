"""Find a hub's observed data for a target, as they stood at a round."""

import datetime as dt
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from abm_sandwich.data.nowcast.triangle import RELEASES
from abm_sandwich.data.readers import archives
from abm_sandwich.data.readers.columns import find_column, has_word, plain_name
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.reading import table_cases
from abm_sandwich.data.readers.releases import VERSION_NAMES
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.data.readers.targets import is_count_target
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.errors import InputError
from abm_sandwich.hubs.config import DATE_COLUMNS, Hub, Target
from abm_sandwich.model.days import day_number

ARCHIVE = Path("auxiliary-data", "target-data-archive")
MAY_BE_REVISED = "The hub keeps no vintages of these data, so they may hold later revisions."
_SUFFIXES = (".csv", ".parquet")
_TIME_SERIES = "time-series"
_COMMON_WORDS = {"targ", "data", "week", "wk", "inc", "inci", "of", "to", "due", "late"}


class HubData:
    """Reads a hub's observed series. `archive` is another folder of snapshots."""

    def __init__(self, hub: Hub, archive: Path | None = None) -> None:
        self.hub, self.archive = hub, archive or hub.folder / ARCHIVE
        self.unread: dict[str, str] = {}
        self._is_given = archive is not None
        self._read: dict[tuple[Path, str], Snapshots | None] = {}

    @property
    def places_searched(self) -> str:
        """Words that tell where data were looked for."""
        return (
            f"looked in {self.hub.folder / 'target-data'} for time-series.csv or another table, "
            f"and in {self.archive} for snapshots"
        )

    def other_signals(self, targets: list[Target]) -> list[Target]:
        """Return the series that the hub's tables hold though none of `targets` asks for them."""
        like = targets[0]
        held = [rows["target"].unique() for rows in self._tables.values() if "target" in rows]
        names = dict.fromkeys(name for names in held for name in names)
        return [
            replace(
                like, name=name, keys={"target": name}, description="", units=named_measure(name)
            )
            for name in names
            if name not in {target.name for target in targets}
            and not has_word(name, ["cum", "cumulative", "peak", "change"])
        ]

    def series(
        self,
        target: Target,
        rivals: list[Target],
        cutoff: dt.date = dt.date.max,
        newest: dt.date = dt.date.max,
    ) -> Snapshots | None:
        """Return the vintages that reach furthest by `cutoff`. `rivals` are all observed targets.

        Where no day of release tells, counts after `newest` are taken as not yet published. A file
        without vintages may hold later revisions. It serves if it ends by then, or if the hub
        keeps no vintages of the target.
        """
        newest = min(newest, cutoff)
        last_release, last_count = day_number(cutoff), day_number(newest)
        archive = archives.by_release_date(
            _of_target(_table_files(self.archive), target, rivals, self._is_given)
        )
        own = [] if self._is_given and archive else list(self._rows_of(target, rivals))
        plain = [(path, rows) for path, rows in own if not find_column(rows, VERSION_NAMES)]
        versioned = [self._snapshots(p, target, r) for p, r in own if find_column(r, VERSION_NAMES)]
        known = [_known(each, last_release, last_count) for each in versioned]

        released = max((int(each.released[-1]) for each in filter(None, known)), default=-1)
        files = {path: day for path, day in archive.items() if day is None or day <= cutoff}
        if any(day is None or day_number(day) > released for day in files.values()):
            known.append(_known(self._archived(files, target), last_release, last_count))
        best = max(filter(None, known), key=lambda each: each.ends[-1], default=None)
        if best is not None and last_count - best.ends[-1] < (target.step_days or 7):
            return best
        for latest in filter(None, (self._snapshots(path, target, rows) for path, rows in plain)):
            if latest.ends[-1] <= last_count and (best is None or latest.ends[-1] > best.ends[-1]):
                return Snapshots.of([*(best or ()), latest[-1]])
            if not (archive or versioned) and (cut := cut_at(latest[-1], newest)):
                return Snapshots.of([[curve.with_note(MAY_BE_REVISED) for curve in cut]])
        return best

    def _snapshots(
        self, path: Path, target: Target, rows: pd.DataFrame | None = None
    ) -> Snapshots | None:
        """Each source is read once, however many rounds ask for it."""
        if (key := (path, target.label)) not in self._read:
            if rows is None:
                rows = _stratum_rows(read_table(path, categorical=True), target)
            self._read[key] = (
                table_cases(rows, self._options(rows)).snapshots() if len(rows) else None
            )
        return self._read[key]

    def _options(self, rows: pd.DataFrame) -> Options:
        """Name the columns that hubs have, so that nothing is guessed about the others."""
        stated = self.hub.setting("target-data.json").values("date_col")

        def first_of(*names: str) -> str | None:
            return next((name for name in names if name in rows), None)

        return Options.of(
            date_column=first_of(*stated, *DATE_COLUMNS, "truth_date", "date"),
            location_column=first_of("location"),
            count_column=first_of("observation", "value"),
            on_error=self.unread.__setitem__,
            may_rise=True,
        )

    def _archived(self, files: Mapping[Path, dt.date | None], target: Target) -> Snapshots | None:
        is_dated = all(files.values())
        paths = list(files)[-RELEASES[7] :] if is_dated else list(files)
        read = {path: each[-1] for path in paths if (each := self._snapshots(path, target))}
        days = [day for path in read if (day := files[path])]
        return Snapshots.of(read.values(), days or None) if read else None

    def _rows_of(self, target: Target, rivals: list[Target]) -> Iterator[tuple[Path, pd.DataFrame]]:
        """The tables that name the target in a column, or else in their file's name."""
        unkeyed = [path for path, rows in self._tables.items() if not set(target.keys) & set(rows)]
        named = _of_target([p for p in unkeyed if p.stem != _TIME_SERIES], target, rivals, False)
        for path, rows in self._tables.items():
            is_main = path.stem == _TIME_SERIES and target.name == _first_count(rivals).name
            is_own = path not in unkeyed or path in named or is_main
            if is_own and len(rows := _stratum_rows(rows, target)):
                yield path, rows

    @cached_property
    def _tables(self) -> dict[Path, pd.DataFrame]:
        """The tables of `target-data`, with the time series first."""
        folder, tables = self.hub.folder / "target-data", {}
        if (folder / _TIME_SERIES).is_dir():
            partitions = pd.read_parquet(folder / _TIME_SERIES)
            tables[folder / _TIME_SERIES] = read_table(partitions, categorical=True)
        for path in sorted(_table_files(folder), key=lambda path: path.stem != _TIME_SERIES):
            if path.stem == _TIME_SERIES:
                tables[path] = read_table(path, categorical=True)
            elif not path.stem.startswith("oracle"):
                with suppress(InputError):  # it may be no table of counts at all
                    tables[path] = read_table(path, categorical=True)
        return tables


def shared_words(one: str, other: str) -> int:
    """Count the telling words of two names that start alike, as "hosp" and "hospital" do."""
    first, second = ({word[:4] for word in plain_name(text).split()} for text in (one, other))
    return len(first & second - _COMMON_WORDS)


def _stratum_rows(rows: pd.DataFrame, target: Target) -> pd.DataFrame:
    """The rows of the target's keys and stratum. Data that are not split as it is have none."""
    if any(name not in rows for name, _ in target.stratum):
        return rows[:0]
    cells = {name: cell for name, cell in target.fixed_cells(None).items() if name in rows}
    for name, cell in cells.items():
        rows = rows[rows[name] == str(cell)]
    return rows.drop(columns=list(cells))


def _known(snapshots: Snapshots | None, last_release: int, last_count: int) -> Snapshots | None:
    """The releases that had come out. One that is dated by its last count came out later."""
    if snapshots is None:
        return None
    released, ends = snapshots.released, snapshots.ends
    is_later = (released > last_release) | ((released == ends) & (ends > last_count))
    return snapshots[: int(is_later.argmax()) if is_later.any() else None] or None


def _table_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _SUFFIXES)


def _first_count(targets: list[Target]) -> Target:
    return next((target for target in targets if is_count_target(target.units)), targets[0])


def _of_target(
    files: list[Path], target: Target, rivals: list[Target], is_given: bool
) -> list[Path]:
    """The files whose names fit this target best. Names that fit none are of the main target."""

    def owner(path: Path) -> str | None:
        # A name such as "ILI_incidence" does not tell a count from a rate.
        alike = [t for t in rivals if is_count_target(t.units) == is_count_target(path.stem)]
        fitting = alike or rivals * is_count_target(path.stem)
        fits = [shared_words(path.stem, f"{each.name} {each.description}") for each in fitting]
        return fitting[fits.index(max(fits))].name if any(fits) else None

    owners = {path: owner(path) for path in files}
    own = [path for path in files if owners[path] == target.name]
    unowned = [path for path in files if owners[path] is None]
    kinds = {"".join(filter(str.isalpha, path.stem)) for path in unowned}
    if not own and target.name == _first_count(rivals).name and (is_given or len(kinds) == 1):
        return unowned
    return own
