"""Read case counts from any source. Every command reads through this module."""

import datetime as dt
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.data.epicurve import Epicurve, SeriesKey
from abm_sandwich.data.keys import series_name
from abm_sandwich.data.readers import ages, streams
from abm_sandwich.data.readers.archives import snapshot_files
from abm_sandwich.data.readers.cumulative import total_label, without_totals
from abm_sandwich.data.readers.curves import CurveBuilder
from abm_sandwich.data.readers.layouts import read_reports, rows_where
from abm_sandwich.data.readers.limits import MAX_POINTS, check_limit
from abm_sandwich.data.readers.locations import Location, find_locations
from abm_sandwich.data.readers.meaning import refuse_rolling_sums
from abm_sandwich.data.readers.messages import source_of
from abm_sandwich.data.readers.numbers import holds_numbers
from abm_sandwich.data.readers.options import Options
from abm_sandwich.data.readers.populations import Population
from abm_sandwich.data.readers.releases import Versions, split_releases
from abm_sandwich.data.readers.steps import with_one_step
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.data.readers.targets import one_target
from abm_sandwich.data.readers.wide import to_long
from abm_sandwich.data.snapshots import Snapshots
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike
from abm_sandwich.model.days import Day

Source: TypeAlias = PathLike | pd.DataFrame | Mapping[str, ArrayLike] | pd.Series | ArrayLike


def read_epicurves(
    source: Source,
    *,
    population: Population | None = None,
    date_column: str | None = None,
    count_column: str | Sequence[str] | None = None,
    location_column: str | Sequence[str] | None = None,
    stream_column: str | None = None,
    age_column: str | None = None,
    imported_column: str | None = None,
    reported_column: str | None = None,
    as_of_column: str | None = None,
    companions: Mapping[str, str] | None = None,
    covariates: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    cumulative: bool | None = None,
    line_list: bool = False,
    wide: bool = False,
    until: Day | str | None = None,
    as_of: Day | str | None = None,
    locations: Sequence[str] = (),
    date_order: str | None = None,
    weeks: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    on_error: Callable[[str, str], object] | None = None,
) -> list[Epicurve]:
    """Read one Epicurve for each location, stream and age group, in the order of the source.

    Args:
        source: A CSV, TSV, Excel or Parquet file, which may be a `.gz` or `.zip`; a DataFrame;
            a mapping of columns; a Series; an array of daily counts from day 1; or a folder of
            snapshots.
        population: One number, a mapping from locations, or a table or file of locations, of
            age groups or of both. It takes precedence over a `population` column.
        date_column, count_column, location_column: Needed where the usual names do not tell.
            Several count columns are streams, and several location columns name a place together.
        stream_column, age_column: The columns that name each row's stream and age group.
        imported_column: The cases that were infected elsewhere, or in a line list a mark on each.
        reported_column: A column that is false on rows whose count is missing.
        as_of_column: The day on which each row was published or reported, under another name
            than the usual `as_of` or `report_date`.
        companions: Further observed series, such as `{"recoveries": "recovered"}`.
        covariates: Numeric columns to carry along.
        where: Keep the rows with these values, or lists of values, as `{"age_group": "all"}`.
        cumulative: True if the counts and companions are running totals, and False to insist that
            they are new cases. By default, numbers that look like totals are refused.
        line_list: Each row is one case or, with `count_column`, that many cases.
        wide: Each column of numbers is a location.
        until: Later rows are dropped before any count is read. A line list has zeros up to it.
        as_of: Read a source of several vintages as it stood on this day; by default, the newest.
        locations: The codes or names of the locations to keep; all, if empty.
        date_order: "day-first" or "month-first", where the dates do not show it.
        weeks: "mmwr" or "iso", where the column's name does not tell.
        decimal: "." or ",", where the numbers do not show it.
        sheet: The workbook's sheet, where several hold tables.
        on_error: Called with the location and the message of each series that cannot be read,
            provided that another can. Without it, such a series raises InputError.

    Each curve's `notes` tell of the repairs made to it.
    """
    arguments = {name: value for name, value in locals().items() if name != "source"}
    return read_cases(source, Options.of(**arguments)).curves


def read_snapshots(source: Source, **options: Any) -> Snapshots:
    """Read every vintage of a case file, with the options of `read_epicurves`.

    `source` is a table with an `as_of` or report-date column, a line list with report dates, a
    hub's `time-series`, or a folder with one file for each release. Other tables have one vintage.
    """
    return read_cases(source, Options.of(**options)).snapshots()


@dataclass(frozen=True)
class Cases:
    """Holds the newest curves of a source, and a function that gathers all its vintages."""

    curves: list[Epicurve]
    snapshots: Callable[[], Snapshots]


def read_cases(source: Source, options: Options) -> Cases:
    """Read the newest curves of any source. Its other vintages are read when they are asked for."""
    if isinstance(source, str | os.PathLike) and str(source) and Path(source).is_dir():
        return _folder_cases(Path(source), options)
    if isinstance(source, Mapping) and all(np.ndim(cells) == 1 for cells in source.values()):
        source = pd.DataFrame({name: pd.Series(cells) for name, cells in source.items()})
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        options = replace(options, may_rise=not isinstance(source, pd.Series))
        source = _series_frame(source)
    return table_cases(read_table(source, sheet=options.sheet, categorical=True), options)


def table_cases(table: pd.DataFrame, options: Options) -> Cases:
    """Read the cases in a table from `read_table`."""
    table = one_target(rows_where(table, options.where), options.stream_column)
    return _long_cases(*to_long(table, options))


def _long_cases(whole: pd.DataFrame, given: Options) -> Cases:
    table, releases = split_releases(whole, given)
    options = given if releases is None else releases.options
    reports = read_reports(table, options)
    roles, rows = reports.roles, reports.table
    words = [name for name in roles.unused if rows[name].nunique() <= reports.locations.nunique()]
    names = roles.other_names + [name for name in words if not holds_numbers(rows[name])]
    locations = find_locations(reports.locations, rows[names], options.locations)
    options = ages.for_one_group(rows[roles.unused], options)
    found, parts = streams.find_streams(reports, options), {}
    for stream in found:
        own = streams.reporting(locations, stream, reports, options)
        own = ages.by_age(own, rows[roles.age], options.line_list) if roles.age else own
        if not own:
            continue
        builder = CurveBuilder(reports, stream, stream.options(options))
        if releases is None:
            curves = _curves(builder, own, builder.options)
            parts[stream.name] = Cases(curves, partial(Snapshots.of, [curves]))
            continue
        versions = Versions(reports, own, releases, builder.counts)
        if not options.line_list and versions.are_additions():
            added = replace(given, line_list=True, count_column=roles.counts, age_column=roles.age)
            return _long_cases(whole, added)
        parts[stream.name] = _versioned_cases(builder, own, versions)
    if not parts:
        raise InputError(f"{source_of(table)} has no count in any of its streams.")
    cases = _joined(parts, [stream.name for stream in found])
    # Streams that end on different dates are still one release.
    return cases if releases else Cases(cases.curves, partial(Snapshots.of, [cases.curves]))


def _joined(parts: dict[str, Cases], names: list[str]) -> Cases:
    """The cases of several streams, all in weeks if any is."""
    if len(names) == 1:
        return parts[names[0]]
    ending = next((p.curves[0].end for p in parts.values() if p.curves[0].step_days == 7), None)

    def aligned(curves: list[Epicurve]) -> list[Epicurve]:
        return [streams.in_weeks(curve, ending) for curve in curves]

    curves = [curve for part in parts.values() for curve in aligned(part.curves)]

    @cache
    def snapshots() -> Snapshots:
        stores = {}
        for name, part in parts.items():
            own = part.snapshots()
            if aligned(part.curves[:1]) != part.curves[:1]:
                own = Snapshots.of(map(aligned, own), own.released.tolist())
            stores[name] = own.vintages
        return Snapshots.joined(stores)

    return Cases(streams.side_by_side(curves, names), snapshots)


def _folder_cases(folder: Path, options: Options) -> Cases:
    """Read one file for each release. Without a date in its name, it dates from its last count."""
    as_of, files = options.as_of, snapshot_files(folder)
    if isinstance(as_of, dt.date):
        files = {path: day for path, day in files.items() if day is None or day <= as_of}
    if not files:
        raise InputError(f"{folder} has no snapshot from {as_of} or earlier.")
    *older, last = files
    options = replace(options, as_of=None)
    newest = read_cases(last, options).curves

    @cache
    def snapshots() -> Snapshots:
        # A snapshot from after `until` is kept for its revisions of the dates before.
        versions = [read_cases(path, replace(options, may_rise=True)).curves for path in older]
        # A first release of one row does not show its step.
        step = newest[0].step_days
        versions = [[replace(c, step_days=step) if len(c) == 1 else c for c in v] for v in versions]
        days = [day for day in files.values() if day and newest[0].is_dated]
        gathered = Snapshots.of([*versions, newest], days or None)
        return gathered if as_of is None else gathered.as_of(as_of)

    return Cases(newest if files[last] else snapshots()[-1], snapshots)


def _versioned_cases(builder: CurveBuilder, locations: list[Location], versions: Versions) -> Cases:
    options, note = builder.options, versions.note()
    locations = locations if options.line_list else versions.standing()
    curves = [curve.with_note(note) for curve in _curves(builder, locations, options)]
    lenient = replace(options, on_error=lambda *_: None, may_rise=True)

    def build(locations: list[Location]) -> list[Epicurve]:
        try:
            return _curves(builder, locations, lenient)
        except InputError:  # such as a first release of one row, whose step cannot be told
            return []

    return Cases(curves, cache(lambda: versions.snapshots(curves, build)))


def _curves(builder: CurveBuilder, locations: list[Location], options: Options) -> list[Epicurve]:
    table, roles, stream = builder.reports.table, builder.reports.roles, builder.stream
    curves: list[Epicurve] = []
    name = source_of(table) + ("" if stream.is_alone else f", stream {stream.name!r}")
    failures, points = {}, 0
    for location in locations:
        beside = curves[-1] if curves and curves[-1].location == location.name else None
        try:
            curves.append(builder.build(location, beside))
        except InputError as error:
            failures[SeriesKey(location.name, location.age_group, stream.name)] = str(error)
            continue
        points += len(curves[-1])
        check_limit(points, MAX_POINTS, "days or weeks", name)
    if curves and options.cumulative is None and not options.line_list:
        refuse_rolling_sums(curves[0], stream.labels, name)
        label = total_label(stream.labels, roles.unused, table.attrs.get("title", ""))
        curves, totals = without_totals(curves, label, name, options)
        failures |= totals
    if roles.age:  # without one group, the others would pass for the whole
        failed = {key.location for key in failures}
        curves = [curve for curve in curves if curve.location not in failed]

    for key, message in failures.items():
        place = series_name(key, [] if stream.is_alone else ["stream"])
        if options.on_error is None or not curves:
            raise InputError(f"Location {place!r}: {message}" if len(locations) > 1 else message)
        options.on_error(place, message)
    if curves and not options.line_list and builder.measure == "count":
        curves = with_one_step(curves)
    if roles.age:
        curves = ages.with_totals(curves, ages.given_totals(locations, options))
    return curves


def _series_frame(source: pd.Series | ArrayLike) -> pd.DataFrame:
    if not isinstance(source, pd.Series):
        if len(shape := np.asarray(source, dtype=object).shape) != 1:
            raise InputError(
                "The counts must be a path, a DataFrame, a Series or an array of one dimension, "
                f"got {type(source).__name__} of shape {shape}."
            )
        source = pd.Series(source)
    if source.index.nlevels > 1:
        return source.rename("count").reset_index()
    days = source.index
    if days.name is None and days.equals(pd.RangeIndex(len(days))):
        days = days + 1
    is_weekly = "week" in str(days.name).lower()
    return pd.DataFrame({days.name if is_weekly else "date": days, "count": source.array})
