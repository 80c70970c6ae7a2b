"""Batches of epidemics whose people are in groups, which meet by a contact matrix."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abm_sandwich.engine.batch import MAX_RUN_DAYS, Batch, Floats, checked_batch, in_range
from abm_sandwich.errors import InputError

MAX_GROUPS = 32
_BY_GROUP = ("population", "infectious", "exposed", "recovered", "prevalence", "importation")


def checked_groups(
    parameters: dict[str, ArrayLike],
    contact_matrix: ArrayLike,
    contact_multiplier: ArrayLike | None,
    *,
    runs: int | None,
    days: int,
    seed: int | None,
) -> Batch:
    """Check the arguments of `simulate` with a contact matrix, and lay them out group by group."""
    matrix = in_range("contact_matrix", contact_matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) > MAX_GROUPS:
        raise InputError(
            f"contact_matrix must be square, of at most {MAX_GROUPS} groups, not of shape "
            f"{matrix.shape}."
        )
    groups = len(matrix)
    columns = {n: _by_group(n, parameters[n], groups) for n in _BY_GROUP if n in parameters}
    parts = [
        checked_batch(
            parameters | {n: column[..., g] for n, column in columns.items()} | {"contact_rate": 0},
            contact_multiplier,
            runs=runs,
            days=days,
            seed=seed,
        )
        for g in range(groups)
    ]
    first, rows = parts[0], groups * parts[0].runs
    if rows * first.days > MAX_RUN_DAYS:
        raise InputError(
            f"runs × groups × days must be at most {MAX_RUN_DAYS:,}, not {first.runs:,} × "
            f"{groups} × {first.days:,}."
        )
    joined: dict[str, Any] = {
        name: _joined([getattr(part, name) for part in parts])
        for name, value in vars(first).items()
        if isinstance(value, np.ndarray)
    }
    joined["contact_rate"] = np.broadcast_to(1.0, rows)
    batch = replace(first, runs=rows, mixing=np.ascontiguousarray(matrix), **joined)
    _refuse_more_contacts_than_people(batch, matrix)
    return batch


def daily_contacts(batch: Batch) -> Floats:
    """Return each run's daily contacts with all groups, before the day's multiplier."""
    assert batch.contact_rate is not None
    if batch.mixing is None:
        return batch.contact_rate
    return batch.contact_rate * batch.mixing.sum(axis=1).repeat(batch.runs // batch.groups)


def _by_group(name: str, value: ArrayLike, groups: int) -> Floats:
    shape = in_range(name, value).shape
    if len(shape) > 2 or shape[-1:] not in ((), (groups,)):
        raise InputError(
            f"{name} needs a value for each group of the contact_matrix, in shape ({groups},) or "
            f"(runs, {groups}), not {shape}."
        )
    return np.broadcast_to(value, (*shape[:-1], groups))


def _joined(parts: list[Floats]) -> Floats:
    """The groups' arrays end to end. A value that all runs share is not copied."""
    first = parts[0]
    if all(part.strides[0] == 0 and np.array_equal(part[0], first[0]) for part in parts):
        return np.broadcast_to(first[0], (len(parts) * len(first), *first.shape[1:]))
    return np.concatenate(parts)


def _refuse_more_contacts_than_people(batch: Batch, matrix: Floats) -> None:
    people = batch.population.reshape(len(matrix), -1)
    multiplier = batch.contact_multiplier[: people.shape[1]].max(axis=1)
    contacts = matrix.max(axis=0)[:, None] * multiplier
    if (too_many := np.argwhere(contacts > people)).size:
        group, run = too_many[0]
        raise InputError(
            f"contact_matrix gives someone {contacts[group, run]:.15g} contacts a day with group "
            f"{group}, whose population is {people[group, run]:,.0f}. It can be that at most."
        )
