"""Write the rows of a submission that answer one target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.vintages import Floats
from abm_sandwich.hubs.config import DATE_COLUMNS, OUTPUT_COLUMNS, Output, Round
from abm_sandwich.hubs.paths import Paths
from abm_sandwich.hubs.questions import Question, UnanswerableError
from abm_sandwich.hubs.rules import compound_columns

USUAL_SAMPLES = 100


def answer_rows(question: Question, paths: Paths, round_: Round) -> Iterator[pd.DataFrame]:
    """Yield a table for each output type. A sample's id is still the number of its draw."""
    locations, listed = paths.locations, list(map(str, question.target.allowed("location")))
    if question.kind == "rate change" and np.isnan(paths.populations).all():
        raise UnanswerableError("it needs the populations, in auxiliary-data/locations.csv")
    tasks = _tasks(question, locations, round_)
    answer = question.answer(paths)
    if question.categories:
        answer = answer.reshape(len(tasks), -1)
    else:
        if question.target.units == "count":
            answer = np.fmin(answer, paths.populations[:, None] - 1)
        answer = answer.reshape(len(answer), -1).T
    is_asked = np.repeat(np.isin(locations, listed or locations), len(tasks) // len(locations))
    kept = is_asked & ~np.isnan(answer).any(axis=1)
    if not kept.any():
        return
    tasks, answer = tasks[kept], answer[kept]
    for name, output in question.target.outputs.items():
        if question.categories:
            made = _from_chances(name, output, answer, question.categories)
        else:
            made = _from_draws(name, output, answer)
        if made is not None:
            ids, values = made
            values = values.clip(output.minimum, output.maximum)
            yield tasks.iloc[np.arange(len(tasks)).repeat(len(ids))].assign(
                output_type=name,
                output_type_id=np.tile([str(each) for each in ids], len(tasks)),
                value=(values.round() if output.is_integer else values).ravel(),
            )


def with_sample_ids(rows: pd.DataFrame, output: Output, first: int) -> pd.DataFrame:
    """Number the samples from `first` on, so that only the rows of one path share an id."""
    compound = compound_columns(output.samples, [n for n in rows if n not in OUTPUT_COLUMNS])
    units = rows.groupby(compound, sort=False, dropna=False).ngroup()
    draws = rows["output_type_id"].astype(int)
    return rows.assign(output_type_id=(first + units * (draws.max() + 1) + draws).astype(str))


def _tasks(question: Question, locations: list[str], round_: Round) -> pd.DataFrame:
    """The task columns, for each location and then each horizon."""
    target, steps = question.target, max(len(question.horizons), 1)
    dates = [str(np.datetime64(day, "D")) for day in question.days]
    fixed = target.fixed_cells(round_.date_column)
    cells: dict[str, Any] = {}
    for name, choice in target.columns.items():
        if name == round_.date_column:
            cells[name] = round_.date.isoformat()
        elif name in fixed:
            cells[name] = fixed[name]
        elif name == "location":
            cells[name] = np.repeat(locations, steps)
        elif name == "horizon" and question.horizons:
            cells[name] = pd.array(question.horizons * len(locations), dtype="Int64")
        elif name in DATE_COLUMNS and question.horizons and choice.allowed:
            cells[name] = dates * len(locations)
        elif len(choice.allowed) == 1:
            cells[name] = choice.allowed[0]
        elif choice.allowed:
            raise UnanswerableError(f"its {name} does not follow from a horizon")
    return pd.DataFrame(cells, index=range(steps * len(locations)))


def _from_chances(
    name: str, output: Output, chances: Floats, categories: tuple[str, ...]
) -> tuple[tuple[Any, ...], Floats] | None:
    if name not in ("pmf", "cdf") or not set() < set(output.ids.allowed) <= set(categories):
        return None
    values = chances if name == "pmf" else chances.cumsum(axis=1)
    return output.ids.allowed, values[:, [categories.index(each) for each in output.ids.allowed]]


def _from_draws(name: str, output: Output, draws: Floats) -> tuple[tuple[Any, ...], Floats] | None:
    """The ids of an output type and its values (tasks, ids), from draws (tasks, draws)."""
    ids = output.ids.allowed
    if name in ("quantile", "cdf") and not all(isinstance(each, int | float) for each in ids):
        return None
    ids = tuple(sorted(ids)) if name in ("quantile", "cdf") else ids
    if name == "quantile" and ids:
        return ids, np.quantile(draws, ids, axis=1, method="inverted_cdf").T
    if name in ("mean", "median"):
        return ("",), getattr(np, name)(draws, axis=1, keepdims=True)
    if name == "cdf" and ids:
        return ids, np.stack([(draws <= each).mean(axis=1) for each in ids], axis=1)
    if name == "sample":
        count = int(np.clip(USUAL_SAMPLES, output.samples.fewest, output.samples.most))
        return tuple(range(count)), draws[:, np.arange(count) % draws.shape[1]]
    return None
