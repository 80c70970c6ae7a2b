"""Make a whole submission for one round of a hub, and check anyone's."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from abm_sandwich.data.readers.messages import listing
from abm_sandwich.data.vintages import numbered_day
from abm_sandwich.errors import InputError, whole_number
from abm_sandwich.files import PathLike
from abm_sandwich.hubs import events, metadata
from abm_sandwich.hubs.answers import Forecaster, newest_count
from abm_sandwich.hubs.config import Hub, Round, Target
from abm_sandwich.hubs.horizons import horizon_offsets
from abm_sandwich.hubs.model_files import FileName, as_cells, read_cells, write_model_file
from abm_sandwich.hubs.populations import hub_populations
from abm_sandwich.hubs.questions import Question, UnanswerableError, observed_targets, question
from abm_sandwich.hubs.rows import answer_rows, with_sample_ids
from abm_sandwich.hubs.rules import check_cells
from abm_sandwich.hubs.settings import output_folder
from abm_sandwich.hubs.signals import OLDEST_DATA
from abm_sandwich.hubs.sources import HubData
from abm_sandwich.model.days import Day, as_day

# FluSight's tasks.json allows samples of this target, and its README does not.
_WITHOUT_SAMPLES = ("wk inc flu prop ed visits",)
_DATE_CHECK = "opt_check_tbl_horizon_timediff"
_FURTHEST_OFFSET = 366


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
        """Write `folder/model-output/<model_id>/<date>-<model_id>.csv`, and return its path.

        A hub that takes no CSV gets Parquet or Arrow, and one may name its folder otherwise.
        """
        metadata.check_model_id(model_id, self.hub.setting(metadata.SCHEMA))
        name = FileName(self.round.date, model_id, self.round.formats[0])
        models = Path(folder, output_folder(self.hub.folder))
        return write_model_file(self.table, models, name, self.hub)


def submit(
    hub: PathLike,
    reference_date: Day | str | None = None,
    *,
    tasks: PathLike | None = None,
    snapshots: PathLike | None = None,
    targets: Sequence[str] = (),
    samples: bool = True,
    signals: bool = True,
    horizon_offset: int | None = None,
    **options: Any,
) -> Submission:
    """Forecast every target that a round of the hub takes, from the data published by then.

    Args:
        hub: The folder of a hub's clone.
        reference_date: The round. By default, it is the first that may use the newest data.
        tasks: Another season's `tasks.json`.
        snapshots: A folder of the counts' vintages, to use in place of the hub's.
        targets: The targets to keep; all, if empty.
        samples: Send sample trajectories where the hub takes them without requiring them.
        signals: Read the hub's other series of the same disease beside each target's own.
        horizon_offset: The days from the round to the target date of horizon 0. By default it is
            what the hub's files of model output show, or else 0.
        options: Further arguments of `run_sandwich`.
    """
    if horizon_offset is not None:
        horizon_offset = whole_number(
            "horizon_offset", horizon_offset, -_FURTHEST_OFFSET, _FURTHEST_OFFSET
        )
    config = Hub(hub, tasks)
    data = HubData(config, None if snapshots is None else Path(snapshots))
    date = next_round(data, horizon_offset) if reference_date is None else _as_date(reference_date)
    targets = [targets] if isinstance(targets, str) else targets
    choices: dict[str, Any] = {
        "samples": samples,
        "signals": signals,
        "horizon_offset": horizon_offset,
    }
    return submission(config, data, date, targets, **choices, **options)


def submission(
    hub: Hub,
    data: HubData,
    date: dt.date,
    targets: Sequence[str] = (),
    *,
    samples: bool = True,
    signals: bool = True,
    horizon_offset: int | None = None,
    **options: Any,
) -> Submission:
    """Do as `submit` does, for a hub that has been read."""
    round_, notes = hub.round(date), []
    names = [target.name for target in round_.targets]
    if unknown := [name for name in targets if name not in names]:
        raise InputError(f"The round has no target {listing(unknown)}, only {listing(names)}.")

    def leave_out(target: Target, why: UnanswerableError) -> None:
        if not target.stratum and (target.is_required or target.name in targets):
            raise InputError(f"{target.name!r} cannot be forecast: {why}.")
        notes.append(f"Left out {target.label!r}: {why}.")

    offsets = _offsets(hub, round_, horizon_offset)
    questions: list[Question] = []
    for target in round_.parts:
        try:
            if not targets or target.name in targets:
                offset = offsets.get(target.name, min(offsets.values(), default=None))
                questions.append(question(_wanted(target, samples), round_, hub.rounds, offset))
        except UnanswerableError as why:
            leave_out(target, why)

    populations, offset = _populations(hub, round_), min(offsets.values(), default=0)
    forecaster = Forecaster(data, round_, questions, populations, offset, signals, options, notes)
    answers: list[tuple[Target, pd.DataFrame]] = []
    for posed in questions:
        try:
            paths = forecaster.paths(posed.series)
            answers += [(posed.target, rows) for rows in answer_rows(posed, paths, round_)]
            notes += [events.THRESHOLDS_NOTE] * (posed.kind == "rate change")
        except UnanswerableError as why:
            leave_out(posed.target, why)
    if not answers:
        raise InputError(" ".join([f"No target of {date} can be forecast.", *notes]))
    notes += [f"{name} was not read: {message}" for name, message in data.unread.items()]
    table = _table(answers, round_)
    check_cells(as_cells(table), round_, "The forecast", populations, hub.opts_into(_DATE_CHECK))
    return Submission(hub, round_, table, tuple(dict.fromkeys(notes)))


def check_submission(path: PathLike, hub: PathLike, *, tasks: PathLike | None = None) -> None:
    """Raise an InputError that says how a file breaks the hub's rules, if it does."""
    path, config = Path(path), Hub(hub, tasks)
    if (name := FileName.of(path)) is None:
        raise InputError(f"{path} must be named DATE-TEAM-MODEL, as 2026-01-10-myteam-abm.csv.")
    round_ = config.round(name.date)
    metadata.check_model_id(name.model_id, config.setting(metadata.SCHEMA))
    if path.resolve().parent.name != name.model_id:
        raise InputError(f"{path} must be in a folder named {name.model_id}.")
    if name.file_format not in round_.formats:
        raise InputError(
            f"{path} must be in a format that the round takes: {listing(round_.formats)}."
        )
    populations = _populations(config, round_)
    check_cells(read_cells(path), round_, str(path), populations, config.opts_into(_DATE_CHECK))


def next_round(data: HubData, horizon_offset: int | None = None) -> dt.date:
    """Return the reference date of the first round that may use the newest count."""
    hub = data.hub
    latest = hub.round(max(hub.rounds))
    observed = observed_targets(latest)
    found = (data.series(target, observed) for target in observed)
    if (newest := next(filter(None, found), None)) is None:
        raise InputError(f"The hub has no counts: {data.places_searched}.")
    last = _as_date(numbered_day(newest.ends[-1], is_dated=True))
    for day in sorted(day for day in hub.rounds if 0 < (day - last).days <= OLDEST_DATA):
        offsets = _offsets(hub, round_ := hub.round(day), horizon_offset)
        if last <= newest_count(round_, min(offsets.values(), default=0)):
            return day
    raise InputError(
        f"The hub's counts end on {last}, and {last + dt.timedelta(7)} is not a round of "
        f"{hub.tasks.path}. Name a round with --reference-date."
    )


def _offsets(hub: Hub, round_: Round, given: int | None) -> dict[str, int]:
    if given is None:
        return horizon_offsets(hub, round_)
    return {target.name: given for target in round_.targets}


def _wanted(target: Target, samples: bool) -> Target:
    """The target without the samples that need not, or should not, be sent."""
    is_sent = samples and target.name not in _WITHOUT_SAMPLES
    outputs = target.outputs.items()
    return replace(
        target, outputs={n: o for n, o in outputs if n != "sample" or is_sent or o.is_required}
    )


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


def _populations(hub: Hub, round_: Round) -> dict[str, int]:
    names = {str(name) for target in round_.targets for name in target.allowed("location")}
    return hub_populations(hub.folder, names)


def _as_date(day: Day | str) -> dt.date:
    if not isinstance(date := as_day(day), dt.date):
        raise InputError(f"A reference date is written as 2026-01-10; got {day!r}.")
    return date
