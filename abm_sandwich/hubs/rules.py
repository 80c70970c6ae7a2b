"""Check a submitted file as its hub would."""

import math
from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
import pandas as pd

from abm_sandwich.data.readers.messages import listing
from abm_sandwich.hubs.config import DATE_COLUMNS, OUTPUT_COLUMNS, Output, Round, Target

PMF_TOLERANCE = 1.5e-8
_ID = "output_type_id"


def faults(cells: pd.DataFrame, round_: Round, populations: Mapping[str, int]) -> Iterator[str]:
    """Yield a sentence for each way in which a file's cells break the round's rules."""
    if sorted(cells) != sorted(round_.columns):
        yield f"The columns must be exactly {', '.join(round_.columns)}."
        return
    cells = cells.replace("NA", "")
    tasks = [name for name in cells if name not in OUTPUT_COLUMNS]
    yield from _first(cells, cells.duplicated([*tasks, "output_type", _ID]), "is repeated")
    if round_.date_column:
        is_other = cells[round_.date_column] != round_.date.isoformat()
        yield from _first(cells, is_other, f"is not for the round of {round_.date}")

    is_taken = np.zeros(len(cells), dtype=bool)
    for target in round_.targets:
        is_own = (cells[list(target.keys)] == pd.Series(target.keys, dtype=str)).all(axis=1)
        # A hub may spread one target's output types over several model tasks.
        is_own &= cells["output_type"].isin(list(target.outputs))
        is_taken |= is_own.to_numpy()
        if is_own.any():
            yield from _task_faults(cells[is_own], tasks, target, round_)
            for name, output in target.outputs.items():
                yield from _output_faults(cells[is_own], tasks, name, output)
            if target.units == "count" and "location" in cells:
                rows = cells[is_own & ~cells["output_type"].isin(["pmf", "cdf"])]
                is_everyone = _numbers(rows["value"]) >= _numbers(rows["location"].map(populations))
                yield from _first(rows, is_everyone, "is not below the population")
        elif target.is_required:
            yield f"The required target {target.name!r} is missing."
    yield from _first(cells, ~is_taken, "has a target or an output type that the round lacks")


def _task_faults(
    rows: pd.DataFrame, tasks: list[str], target: Target, round_: Round
) -> Iterator[str]:
    for name in tasks:
        allowed = [str(value) for value in target.allowed(name)] or [""]
        yield from _first(rows, ~rows[name].isin(allowed), f"has a {name} that is not allowed")
    required = {
        name: [str(value) for value in choice.required]
        for name, choice in target.columns.items()
        if choice.required and name not in (*target.keys, round_.date_column, *DATE_COLUMNS)
    }
    present = set(rows[list(required)].itertuples(index=False, name=None))
    if required and (lacking := [c for c in product(*required.values()) if c not in present]):
        yield f"{target.name!r} lacks the required {listing(required)} {listing(lacking[0])}."
    for name in set(DATE_COLUMNS) & set(tasks) if target.allowed("horizon") else ():
        ahead = pd.to_timedelta(_numbers(rows["horizon"]) * (target.step_days or np.nan), unit="D")
        dates = pd.to_datetime(rows[name], format="%Y-%m-%d", errors="coerce")
        is_off = ahead.notna() & (dates != pd.Timestamp(round_.date) + ahead)
        yield from _first(rows, is_off, f"has a {name} that does not match its horizon")


def _output_faults(own: pd.DataFrame, tasks: list[str], name: str, output: Output) -> Iterator[str]:
    task = own.groupby(tasks).ngroup()
    is_kind = own["output_type"] == name
    if output.is_required:
        yield from _first(own, ~task.isin(task[is_kind]), f"lacks the required {name} rows")
    rows, task = own[is_kind], task[is_kind]
    if rows.empty:
        return
    values = _numbers(rows["value"])
    is_within = np.isfinite(values) & values.between(output.minimum, output.maximum)
    bounds = f"from {output.minimum:g} to {output.maximum:g}"
    yield from _first(rows, ~is_within, f"needs a value {bounds}")
    yield from _first(rows, output.is_integer & (values % 1 > 0), "needs a whole number")
    if name == "sample":
        yield from _sample_faults(rows, tasks, task, output)
        return
    ids = [str(each) for each in output.ids.allowed] or [""]
    yield from _first(rows, ~rows[_ID].isin(ids), f"has an {_ID} that is not allowed")
    required = [str(each) for each in output.ids.required]
    held = rows[_ID].isin(required).groupby(task).transform("sum")
    yield from _first(rows, held < len(required), f"lacks some of {listing(required)}")
    if name == "pmf":
        is_off = (values.groupby(task).transform("sum") - 1).abs() > PMF_TOLERANCE
        yield from _first(rows, is_off, "has probabilities that do not sum to 1")
    elif name in ("quantile", "cdf"):
        order = np.argsort(_numbers(rows[_ID]).to_numpy(), kind="stable")
        falls = values.iloc[order].groupby(task.iloc[order]).diff() < 0
        yield from _first(rows.iloc[order], falls, "is below the value of a lower level")


def _sample_faults(
    rows: pd.DataFrame, tasks: list[str], task: pd.Series, output: Output
) -> Iterator[str]:
    rules, ids = output.samples, rows[_ID]
    low, high = rules.get("min_samples_per_task", 1), rules.get("max_samples_per_task", math.inf)
    is_off = ~task.groupby(task).transform("size").between(low, high)
    yield from _first(rows, is_off, f"is in a task that needs {low} to {high} samples")
    if rules.get("type") == "integer":
        yield from _first(rows, ~ids.str.fullmatch(r"\d+"), f"needs a whole number as its {_ID}")
    longest = rules.get("max_length", math.inf)
    is_unfit = ~ids.str.len().between(1, longest)
    yield from _first(rows, is_unfit, f"needs an {_ID} of 1 to {longest} characters")

    compound = rules.get("compound_taskid_set") or tasks
    unit = rows.groupby(list(compound)).ngroup()
    is_shared = unit.groupby(ids).transform("nunique") > 1
    yield from _first(rows, is_shared, f"shares its {_ID} with another {listing(compound)}")
    if along := [name for name in tasks if name not in compound]:
        steps = rows.groupby(along).ngroup()
        is_short = steps.groupby(ids).transform("nunique") < steps.nunique()
        yield from _first(rows, is_short, "is in a sample that lacks rows which others have")


def _numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce").astype(float)


def _first(rows: pd.DataFrame, is_faulty: pd.Series | np.ndarray, fault: str) -> Iterator[str]:
    if count := int(np.sum(is_faulty)):
        row = ",".join(rows.iloc[int(np.argmax(is_faulty))])
        yield f"The row {row} {fault}" + (f" ({count:,} rows)." if count > 1 else ".")
