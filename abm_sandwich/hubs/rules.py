"""Check a submitted file as its hub would."""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.messages import listing
from abm_sandwich.errors import InputError
from abm_sandwich.hubs.config import (
    DATE_COLUMNS,
    OUTPUT_COLUMNS,
    Output,
    Round,
    SampleRules,
    Target,
)
from abm_sandwich.hubs.horizons import shown_offsets, target_rows

PMF_TOLERANCE = 1.5e-8
_ID = "output_type_id"
_MOST_FAULTS = 5


def check_cells(
    cells: pd.DataFrame,
    round_: Round,
    what: str,
    populations: Mapping[str, int] | None = None,
    counts_from_round: bool = False,
) -> None:
    """Raise an InputError that says how the cells of `what` break the round's rules, if they do.

    Where the hub `counts_from_round`, horizon 0 is the round's own date. Elsewhere it may be any
    date, but the same on all of a target's rows.
    """
    if faults := list(_faults(cells, round_, populations or {}, counts_from_round)):
        more = [f"There are {len(faults) - _MOST_FAULTS} more."] * (len(faults) > _MOST_FAULTS)
        lines = [f"{what} breaks the hub's rules.", *faults[:_MOST_FAULTS], *more]
        raise InputError("\n".join(lines))


def _faults(
    cells: pd.DataFrame, round_: Round, populations: Mapping[str, int], counts_from_round: bool
) -> Iterator[str]:
    if sorted(cells) != sorted(round_.columns):
        yield f"The columns must be exactly {', '.join(round_.columns)}, with commas between them."
        return
    cells = cells.replace("NA", "").reset_index(drop=True)
    # Levels are numbers, so 0.010 is 0.01.
    levels = cells.loc[cells["output_type"].isin(["quantile", "cdf"]), _ID]
    cells.loc[levels.index, _ID] = levels.map({text: _as_number(text) for text in set(levels)})
    tasks = [name for name in cells if name not in OUTPUT_COLUMNS]
    yield from _first(cells, cells.duplicated([*tasks, "output_type", _ID]), "is repeated")
    if round_.date_column:
        is_other = cells[round_.date_column] != round_.date.isoformat()
        yield from _first(cells, is_other, f"is not for the round of {round_.date}")

    owners = _owners(cells, tasks, round_)
    for position, target in enumerate(round_.targets):
        if len(own := cells[owners == position]):
            yield from _task_faults(own, tasks, target, round_)
            yield from _horizon_faults(own, target, round_, counts_from_round)
            for name, output in target.outputs.items():
                yield from _output_faults(own, tasks, name, output)
            if target.units == "count" and "location" in cells:
                rows = own[~own["output_type"].isin(["pmf", "cdf"])]
                is_everyone = _numbers(rows["value"]) >= _numbers(rows["location"].map(populations))
                yield from _first(rows, is_everyone, "is not below the population")
        elif target.is_required:
            yield f"The required target {target.name!r} is missing."
    yield from _first(cells, owners < 0, "has a target or an output type that the round lacks")


def _owners(cells: pd.DataFrame, tasks: list[str], round_: Round) -> np.ndarray:
    """Each row's target, or −1. A hub may spread a target over several model tasks."""
    owners = np.full(len(cells), -1)
    for position, target in enumerate(round_.targets):
        rows = target_rows(cells, target)
        rows = rows[rows["output_type"].isin(list(target.outputs))]
        fits = np.all([_is_allowed(rows, name, target) for name in tasks], axis=0)
        owners[rows.index[fits | (owners[rows.index] < 0)]] = position
    return owners


def _is_allowed(rows: pd.DataFrame, name: str, target: Target) -> pd.Series:
    return rows[name].isin([str(value) for value in target.allowed(name)] or [""])


def _task_faults(
    rows: pd.DataFrame, tasks: list[str], target: Target, round_: Round
) -> Iterator[str]:
    for name in tasks:
        yield from _first(
            rows, ~_is_allowed(rows, name, target), f"has a {name} that is not allowed"
        )
    required = {
        name: [str(value) for value in choice.required]
        for name, choice in target.columns.items()
        if choice.required and name not in (*target.keys, round_.date_column, *DATE_COLUMNS)
    }
    present = set(rows[list(required)].itertuples(index=False, name=None))
    if required and (lacking := [c for c in product(*required.values()) if c not in present]):
        yield f"{target.name!r} lacks the required {listing(required)} {listing(lacking[0])}."


def _horizon_faults(
    rows: pd.DataFrame, target: Target, round_: Round, counts_from_round: bool
) -> Iterator[str]:
    offsets = shown_offsets(rows, target, pd.Timestamp(round_.date))
    if offsets.notna().any():
        is_off = offsets.notna() & (offsets != (0 if counts_from_round else offsets.mode()[0]))
        yield from _first(rows, is_off, "has a target date that does not match its horizon")


def _output_faults(own: pd.DataFrame, tasks: list[str], name: str, output: Output) -> Iterator[str]:
    task = own.groupby(tasks).ngroup()
    is_kind = own["output_type"] == name
    if output.is_required:
        yield from _first(own, ~task.isin(task[is_kind]), f"lacks the required {name} rows")
    rows, task = own[is_kind], task[is_kind]
    if rows.empty:
        return
    values = _numbers(rows["value"])
    is_outside = ~(np.isfinite(values) & values.between(output.minimum, output.maximum))
    needs = f"needs a value from {output.minimum:g} to {output.maximum:g}"
    yield from _first(rows, is_outside & (values < 0), f"is negative, and {needs}")
    yield from _first(rows, is_outside & ~(values < 0), needs)
    yield from _first(rows, output.is_integer & (values % 1 > 0), "needs a whole number")
    if name == "sample":
        yield from _sample_faults(rows, tasks, task, output.samples)
        return
    spelled = _as_number if name in ("quantile", "cdf") else str
    ids = [spelled(each) for each in output.ids.allowed] or [""]
    yield from _first(rows, ~rows[_ID].isin(ids), f"has an {_ID} that is not allowed")
    required = [spelled(each) for each in output.ids.required]
    held = rows[_ID].isin(required).groupby(task).transform("sum")
    wanted = f"the {len(required)} {'quantile levels' if name == 'quantile' else 'ids'}"
    yield from _first(rows, held < len(required), f"lacks some of {wanted} {listing(required)}")
    if name == "pmf":
        is_off = (values.groupby(task).transform("sum") - 1).abs() > PMF_TOLERANCE
        yield from _first(rows, is_off, "has probabilities that do not sum to 1")
    elif name in ("quantile", "cdf"):
        order = np.argsort(_numbers(rows[_ID]).to_numpy(), kind="stable")
        falls = values.iloc[order].groupby(task.iloc[order]).diff() < 0
        yield from _first(rows.iloc[order], falls, "falls below the value of a lower level")


def _sample_faults(
    rows: pd.DataFrame, tasks: list[str], task: pd.Series, rules: SampleRules
) -> Iterator[str]:
    ids = rows[_ID]
    is_off = ~task.groupby(task).transform("size").between(rules.fewest, rules.most)
    yield from _first(
        rows, is_off, f"is in a task that needs {rules.fewest} to {rules.most} samples"
    )
    if rules.has_integer_ids:
        yield from _first(rows, ~ids.str.fullmatch(r"\d+"), f"needs a whole number as its {_ID}")
    is_unfit = ~ids.str.len().between(1, rules.longest_id)
    yield from _first(rows, is_unfit, f"needs an {_ID} of 1 to {rules.longest_id} characters")

    # Samples may be joint over more than the hub asks for, as over locations, but not over less.
    compound = compound_columns(rules, tasks)
    varies = rows.groupby(ids)[compound].nunique().max() > 1
    if along := [name for name in tasks if name not in compound or varies[name]]:
        steps = rows.groupby(along).ngroup()
        is_short = steps.groupby(ids).transform("nunique") < steps.nunique()
        yield from _first(rows, is_short, "is in a sample that lacks rows which others have")


def compound_columns(rules: SampleRules, tasks: list[str]) -> list[str]:
    """Return the task columns in which a sample's rows agree. A target date follows its horizon."""
    compound = list(rules.compound or tasks)
    derived = [name for name in DATE_COLUMNS if name in tasks and "horizon" in compound]
    return list(dict.fromkeys(compound + derived))


def _as_number(value: object) -> str:
    try:
        return f"{float(str(value)):.10g}"
    except ValueError:
        return str(value)


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce").astype(float)


def _first(rows: pd.DataFrame, is_faulty: pd.Series | np.ndarray, fault: str) -> Iterator[str]:
    if count := int(np.sum(is_faulty)):
        row = ",".join(rows.iloc[int(np.argmax(is_faulty))])
        yield f"The row {row} {fault}" + (f" ({count:,} rows)." if count > 1 else ".")
