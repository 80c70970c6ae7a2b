"""Find a table's streams, and bring the curves of several onto one grid of dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import by_location, by_stream
from abm_sandwich.data.origin import without_idle_streams
from abm_sandwich.data.readers import columns, flags
from abm_sandwich.data.readers.cumulative import NEW_WORDS, TOTAL_WORDS
from abm_sandwich.data.readers.dates import are_weeks
from abm_sandwich.data.readers.layouts import LongTable
from abm_sandwich.data.readers.limits import MAX_STREAMS, check_limit
from abm_sandwich.data.readers.locations import Location, location_key
from abm_sandwich.data.readers.meaning import named_measure, says_level
from abm_sandwich.data.readers.messages import cell_at, listing, source_of
from abm_sandwich.data.readers.numbers import MISSING, matches
from abm_sandwich.data.readers.options import Options
from abm_sandwich.errors import InputError
from abm_sandwich.model.days import Day
from abm_sandwich.model.streams import CASES, stream_kind

_MOST_NOTES, _MORE = 20, "More streams are constant or absent in other locations."
_LABEL_WORDS = columns.words("measure metric indicator unit units target signal variable")


@dataclass(frozen=True)
class Stream:
    """Holds a stream's count in every row of the table, and which `rows` are its own.

    `labels` are the texts that say what the counts are: a unit, a header, and cells that all
    rows share. It `has_imports` if the column of imported cases is about it.
    """

    name: str
    cells: pd.Series
    rows: NDArray[np.bool_]
    labels: list[str]
    is_alone: bool
    has_imports: bool = False

    @property
    def is_level(self) -> bool:
        """Whether it counts people at one time. Alone, it may be for a model of prevalence."""
        return not self.is_alone and says_level(self.name)

    def options(self, given: Options) -> Options:
        """Return its own options: beside others, a share or `new_cases` is no running total."""
        is_new = given.cumulative and columns.has_word(self.name, NEW_WORDS)
        is_apart = not self.is_alone and (is_new or named_measure(self.name) != "count")
        return replace(given, cumulative=None) if is_apart or self.is_level else given


def find_streams(reports: LongTable, options: Options) -> list[Stream]:
    """Return a stream for each column of counts, and for each name in the column of streams."""
    table, roles = reports.table, reports.roles
    parts = _rows_by_name(table[roles.stream], options) if roles.stream else {}
    check_limit(len(parts) * len(roles.counts or "1"), MAX_STREAMS, "streams", source_of(table))
    chosen = columns.columns_named(table, list(options.where))
    worded = [n for n in roles.unused if n in chosen or columns.has_word(n, _LABEL_WORDS)]
    streams, is_alone = [], len(parts) < 2 and len(roles.counts) < 2
    for part, rows in (parts or {"": np.ones(len(table), bool)}).items():
        shared = {n: own.iloc[0] for n in worded if (own := table[n][rows]).nunique() == 1}
        meanings = [cell for cell in shared.values() if columns.plain_name(cell) not in TOTAL_WORDS]
        for header in roles.counts or [""]:
            cells = table[header] if header else pd.Series("1", table.index)
            cells = flags.with_flagged_zeros(cells, table)
            if roles.stream:  # categories are quick to parse
                texts = pd.Index(cells.unique()).astype(str).union([""])
                cells = cells.astype(pd.CategoricalDtype(texts)).where(rows, "")
            # Under a header such as `value`, a cell may say that the counts are deaths.
            kinds = [text for text in (header, *meanings) if stream_kind(text) != CASES]
            name = part or shared.get("target") or [*kinds, header][0]
            name = f"{name} {header}" if len(roles.counts) > 1 and name != header else name
            labels = [table.attrs.get("units", {}).get(header, ""), header, part, *meanings]
            own = rows if is_alone or options.line_list else rows & _on_its_days(cells, reports)
            streams.append(Stream(name, cells, own, labels if header else [], is_alone))
    cases = [row for row, stream in enumerate(streams) if stream_kind(stream.name) == CASES]
    if roles.imported and (cases or options.imported_column):
        row = min(cases, default=0)
        streams[row] = replace(streams[row], has_imports=True)
    return streams


def reporting(
    locations: Sequence[Location], stream: Stream, reports: LongTable, options: Options
) -> list[Location]:
    """Keep each location's rows from the stream's first report to its last, if it has any.

    A model's day 1 is the table's first, so its `observed` series keep their empty first rows.
    """
    if stream.is_alone:
        return list(locations)
    days, is_filled, kept = reports.days.numbers, ~matches(stream.cells, MISSING), []
    for location in locations:
        rows = location.rows[stream.rows[location.rows]]
        if (own := days[rows[is_filled[rows]]]).size:
            is_early = (days[rows] < own.min()) & (not options.observed)
            kept.append(replace(location, rows=rows[~(is_early | (days[rows] > own.max()))]))
    return kept


def in_weeks(curve: Epicurve, ending: Day | None) -> Epicurve:
    """Return the curve in the weeks that end on the weekday of `ending`, if there is one."""
    if ending is None:
        return curve
    if curve.step_days == 1:
        note = f"Read the days of {curve.stream!r} as weeks, since another stream is weekly."
        return curve.by_week(ending).with_note(note)
    if not (days := (curve.days_to(ending) + 3) % 7 - 3):
        return curve
    note = f"Moved the dates of {curve.stream!r} by {days:+} days, to the other streams' weeks."
    return replace(curve, start=replace(curve, step_days=1).day_at(days)).with_note(note)


def side_by_side(curves: Sequence[Epicurve], names: Sequence[str]) -> list[Epicurve]:
    """Put each location's streams together, with notes on those of the `names` that it lacks."""
    kept, notes = without_idle_streams(by_location(curves))
    places, held = {curve.location: curve.name for curve in curves}, by_stream(curves)
    for name in names:
        present = {curve.location for curve in held.get(name, [])}
        if absent := [label for place, label in places.items() if place not in present]:
            notes.append(f"The stream {name!r} has no reports in {listing(absent)}.")
    # One stream may have a population in its rows that another's rows lack.
    people = {c.key[:2]: c.population for c in kept[::-1] if c.population}
    shared = tuple(notes if len(notes) <= _MOST_NOTES else [*notes[:_MOST_NOTES], _MORE])
    return [
        replace(c, population=c.population or people.get(c.key[:2]), notes=c.notes + shared)
        if shared or (not c.population and c.key[:2] in people)
        else c
        for c in kept
    ]


def _on_its_days(cells: pd.Series, reports: LongTable) -> NDArray[np.bool_]:
    """Mark all rows, but for the empty days of a weekly stream in a table of days."""
    days, is_filled = reports.days.numbers, ~matches(cells, MISSING)
    if not are_weeks(days[is_filled]):
        return np.ones_like(is_filled)
    return is_filled | ((days - np.nanmin(days[is_filled])) % 7 == 0)


def _rows_by_name(cells: pd.Series, options: Options) -> dict[str, NDArray[np.bool_]]:
    """Each stream's rows, in the order of `where` if it names them, and else in the table's."""
    if (is_blank := (cells == "").to_numpy(bool)).any():
        raise InputError(f"{cell_at(cells, int(is_blank.argmax()))} names no stream. Fill it in.")
    spellings: dict[str, list[str]] = {}
    for name, wanted in options.where.items():
        if columns.is_named(str(cells.name), [name]):
            spellings = {location_key(text): [] for text in wanted}
    for text in cells.unique():
        spellings.setdefault(location_key(text), []).append(text)
    check_limit(len(spellings), MAX_STREAMS, "streams", source_of(cells))
    return {texts[0]: cells.isin(texts).to_numpy(bool) for texts in spellings.values() if texts}
