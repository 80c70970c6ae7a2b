"""Make a whole submission for one round of a hub."""

import datetime as dt
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.origin import STALE_WEEKS, share_origin
from abm_sandwich.data.readers.columns import plain_name
from abm_sandwich.data.readers.locations import location_key
from abm_sandwich.data.readers.meaning import named_measure
from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.readers.tables import read_table
from abm_sandwich.data.snapshots import Snapshots, cut_at
from abm_sandwich.data.vintages import numbered_day
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, csv_text, replacing
from abm_sandwich.hubs import events, metadata, rules
from abm_sandwich.hubs.config import DATE_COLUMNS, Hub, Round, Target
from abm_sandwich.hubs.paths import Paths
from abm_sandwich.hubs.questions import (
    Question,
    UnanswerableError,
    observed_targets,
    question,
)
from abm_sandwich.hubs.rows import answer_rows, with_sample_ids
from abm_sandwich.hubs.sources import MAY_BE_REVISED, HubData
from abm_sandwich.model.days import Day, as_day, day_number
from abm_sandwich.model.diseases import disease_name
from abm_sandwich.sandwich import run_sandwich

_MOST_FAULTS = 5
_OLDEST_DATA = 7 * (STALE_WEEKS + 1)  # in days before the reference date


@dataclass(frozen=True, eq=False, repr=False)
class Submission:
    """Holds the checked `table` for one `round` of a `hub`, and `notes` on how it was made."""

    hub: Hub
    round: Round
    table: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"Submission({self.round.date}: {len(self.table):,} rows)"

    def to_frame(self) -> pd.DataFrame:
        """Return the rows of the submission."""
        return self.table

    def write(self, folder: PathLike, model_id: str) -> Path:
        """Write `folder/model-output/<model_id>/<date>-<model_id>.csv`, and return its path."""
        path = Path(folder, file_path(self.hub, self.round.date, model_id))
        with replacing(path) as scratch:
            if path.suffix == ".csv":
                scratch.write_text(csv_text(self.table), encoding="utf-8", newline="")
            else:
                dates = self.table.filter([self.round.date_column, *DATE_COLUMNS])
                typed = {name: pd.to_datetime(cells).dt.date for name, cells in dates.items()}
                self.table.assign(**typed).to_parquet(scratch, index=False)
        return path


def file_path(hub: Hub, date: dt.date, model_id: str) -> Path:
    """Return a model's file's path in the hub. It is CSV unless the hub takes only Parquet."""
    metadata.check_model_id(model_id, hub.setting(metadata.SCHEMA))
    suffix = "csv" if "csv" in hub.setting("admin.json").get("file_format", "csv") else "parquet"
    return Path("model-output", model_id, f"{date}-{model_id}.{suffix}")


def submit(
    hub: PathLike,
    reference_date: Day | str | None = None,
    *,
    tasks: PathLike | None = None,
    snapshots: PathLike | None = None,
    targets: Sequence[str] = (),
    **options: Any,
) -> Submission:
    """Forecast every target that a round of the hub takes, from the data published by then.

    The `reference_date` is by default the round that follows the newest data. `tasks` is another
    season's `tasks.json`, `snapshots` a folder of the counts' vintages to use in place of the
    hub's, and `targets` are those to keep. `options` go to `run_sandwich`.
    """
    config = Hub(hub, tasks)
    data = HubData(config, None if snapshots is None else Path(snapshots))
    date = next_round(config, data) if reference_date is None else _as_date(reference_date)
    return submission(config, data, date, targets, **options)


def submission(
    hub: Hub,
    data: HubData,
    date: dt.date,
    targets: Sequence[str] = (),
    *,
    samples: bool = True,
    **options: Any,
) -> Submission:
    """Do as `submit` does, for a hub that has been read. A replay can do without `samples`."""
    round_, notes = hub.round(date), []
    names = [target.name for target in round_.targets]
    if unknown := [name for name in targets if name not in names]:
        raise InputError(f"The round has no target {listing(unknown)}, only {listing(names)}.")

    def leave_out(target: Target, why: UnanswerableError) -> None:
        if target.is_required or target.name in targets:
            raise InputError(f"{target.name!r} cannot be forecast: {why}.")
        notes.append(f"Left out {target.name!r}: {why}.")

    asked: dict[str, list[Question]] = {}
    for target in round_.targets:
        try:
            if not targets or target.name in targets:
                outputs = {k: v for k, v in target.outputs.items() if samples or k != "sample"}
                posed = question(replace(target, outputs=outputs), round_, hub.rounds)
                asked.setdefault(posed.series.name, []).append(posed)
        except UnanswerableError as why:
            leave_out(target, why)

    answers: list[tuple[Target, pd.DataFrame]] = []
    for questions in asked.values():
        try:
            paths = _paths(questions, round_, data, notes, options)
            answers += [
                (q.target, rows) for q in questions for rows in answer_rows(q, paths, round_)
            ]
            notes += [events.THRESHOLDS_NOTE] * any(q.kind == "rate change" for q in questions)
        except UnanswerableError as why:
            for posed in questions:
                leave_out(posed.target, why)
    if not answers:
        raise InputError(" ".join([f"No target of {date} can be forecast.", *notes]))
    notes += [f"{name} was not read: {message}" for name, message in data.unread.items()]
    table = _table(answers, round_)
    cells = pd.read_csv(io.StringIO(csv_text(table)), dtype=str, keep_default_na=False)
    _refuse(list(rules.faults(cells, round_, _populations(cells, data))), "The forecast")
    return Submission(hub, round_, table, tuple(dict.fromkeys(notes)))


def check_submission(path: PathLike, hub: PathLike, *, tasks: PathLike | None = None) -> None:
    """Raise an InputError that says how a file breaks the hub's rules, if it does."""
    path, config = Path(path), Hub(hub, tasks)
    if not (named := re.fullmatch(r"(\d{4}-\d\d-\d\d)-(.+)", path.stem)):
        raise InputError(f"{path} must be named DATE-TEAM-MODEL, as 2026-01-10-myteam-abm.csv.")
    round_ = config.round(_as_date(named[1]))
    if path.resolve().parent.name != file_path(config, round_.date, named[2]).parent.name:
        raise InputError(f"{path} must be in a folder named {named[2]}.")
    cells = read_table(path)
    if "horizon" in cells:  # Parquet files often hold it as a decimal number
        cells["horizon"] = cells["horizon"].str.removesuffix(".0")
    _refuse(list(rules.faults(cells, round_, _populations(cells, HubData(config)))), str(path))


def next_round(hub: Hub, data: HubData) -> dt.date:
    """Return the reference date of the first round after the newest count."""
    observed = observed_targets(hub.round(max(hub.rounds)))
    found = (data.series(target, observed) for target in observed)
    if (newest := next(filter(None, found), None)) is None:
        raise InputError(f"The hub has no counts: {_where(data)}.")
    last = _as_date(numbered_day(newest.ends[-1], is_dated=True))
    following = min((day for day in hub.rounds if day > last), default=None)
    if following is None or (following - last).days > _OLDEST_DATA:
        raise InputError(
            f"The hub's counts end on {last}, and {last + dt.timedelta(7)} is not a round of "
            f"{hub.tasks}. Name a round with --reference-date."
        )
    return following


def _paths(
    questions: list[Question],
    round_: Round,
    data: HubData,
    notes: list[str],
    options: dict[str, Any],
) -> Paths:
    """One forecast of a series, as far ahead as any of its questions looks."""
    series = questions[0].series
    known = data.series(series, observed_targets(round_), round_.cutoff)
    if known is None:
        raise UnanswerableError(f"it has no data from {round_.cutoff} or earlier; {_where(data)}")
    curves, earlier = _hub_curves(known, series, round_, notes)
    last, step = day_number(curves[0].end), curves[0].step_days
    if any((day - last) % step for each in questions for day in each.days):
        raise InputError(
            f"The data of {series.name!r} end on a {curves[0].end:%A}, and the hub's weeks on "
            "another weekday. Date each week by its last day."
        )
    if (behind := day_number(round_.date) - last) > _OLDEST_DATA:
        raise UnanswerableError(f"its data end on {curves[0].end}, too long before the round")
    if behind >= 14:
        notes.append(
            f"The data of {series.name!r} end on {curves[0].end}, {behind} days before the round."
        )
    steps = max(max(day - last for each in questions for day in each.days) // step, 1)
    options = {**options, "history": cut_at(options.get("history", ()), round_.cutoff)}
    options["disease"] = options.get("disease") or _named_disease(series)
    result = run_sandwich(curves, steps, earlier=earlier, **options)
    notes += [f"{series.name!r}: {note}" for note in result.notes]
    if doubted := [p.curve.location for p in result.posteriors if not p.check.is_trusted]:
        notes.append(f"{series.name!r}: The model fits {listing(doubted)} badly. Look at them.")
    return Paths.of(result.forecasts)


def _hub_curves(
    known: Snapshots, series: Target, round_: Round, notes: list[str]
) -> tuple[list[Epicurve], Snapshots]:
    """The newest curves of the hub's locations, under its names, and the snapshots before them."""
    codes = {location_key(name): str(name) for name in series.allowed("location")}
    curves = cut_at(known[-1], round_.cutoff)
    if curves and curves[0].step_days != series.step_days:
        raise InputError(
            f"The data of {series.name!r} go by {curves[0].unit}s; the target does not."
        )
    listed = [c for c in curves if not codes or location_key(c.location) in codes]
    usable = [c for c in listed if c.population and not np.isnan(c.counts).all()]
    if not usable:
        raise UnanswerableError("its data have none of the hub's locations with a population")
    notes += [f"{series.name!r}: {MAY_BE_REVISED}"] * (MAY_BE_REVISED in usable[0].notes)
    usable, late = share_origin(usable)
    notes += [f"{series.name!r}: {note}" for note in late]
    if absent := codes.keys() - {location_key(curve.location) for curve in usable}:
        names = listing(sorted(codes[key] for key in absent))
        notes.append(
            f"{series.name!r} leaves out {names}, for want of recent data or a population."
        )
    order = {key: position for position, key in enumerate(codes)}
    usable.sort(key=lambda curve: order.get(location_key(curve.location), 0))
    if (measure := named_measure(series.units)) != "count":
        usable = [replace(curve, measure=measure) for curve in usable]
    if any(np.nanmax(curve.counts) > curve.upper_bound for curve in usable):
        raise InputError(
            f"{series.name!r} is a {measure}, and its data go above {usable[0].upper_bound:g}. "
            "Give them in the target's units."
        )
    return usable, known[:-1]


def _named_disease(target: Target) -> str | None:
    for word in plain_name(f"{target.name} {target.description}").split():
        with suppress(InputError):
            return disease_name(word)
    return None


def _table(answers: list[tuple[Target, pd.DataFrame]], round_: Round) -> pd.DataFrame:
    parts = [rows for _, rows in answers if (rows["output_type"] != "sample").all()]
    first = 0
    # The targets of one model task share its rule for ids.
    for group in sorted({target.group for target, _ in answers}):
        samples = [
            (target.outputs["sample"], rows)
            for target, rows in answers
            if target.group == group and (rows["output_type"] == "sample").any()
        ]
        if samples:
            rows = pd.concat([rows for _, rows in samples], ignore_index=True)
            parts.append(with_sample_ids(rows, samples[0][0], first))
            first = parts[-1]["output_type_id"].astype(int).max() + 1
    return pd.concat(parts, ignore_index=True).reindex(columns=round_.columns)


def _populations(cells: pd.DataFrame, data: HubData) -> dict[str, int]:
    sizes = {name: data.population(name) for name in set(cells.get("location", ()))}
    return {name: size for name, size in sizes.items() if size}


def _refuse(faults: list[str], what: str) -> None:
    if faults:
        more = [f"There are {len(faults) - _MOST_FAULTS} more."] * (len(faults) > _MOST_FAULTS)
        lines = [f"{what} breaks the hub's rules.", *faults[:_MOST_FAULTS], *more]
        raise InputError("\n".join(lines))


def _where(data: HubData) -> str:
    return (
        f"looked in {data.folder / 'target-data'} for time-series.csv or another table, and in "
        f"{data.archive} for snapshots"
    )


def _as_date(day: Day | str) -> dt.date:
    if not isinstance(date := as_day(day), dt.date):
        raise InputError(f"A reference date is written as 2026-01-10; got {day!r}.")
    return date
