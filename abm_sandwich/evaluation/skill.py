"""Summarise each task's scores in a table that compares the models."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.bootstrap import ratio_intervals
from abm_sandwich.forecasting.table import day_numbers, forecast_columns, task_columns

GROUPINGS = ("horizon", "location", "age_group", "stream", "origin", "date")


def groupings(by: str | Sequence[str]) -> list[str]:
    """Check the names of the columns by which scores are grouped, and return them as a list."""
    names = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if not set(names) <= set(GROUPINGS):
        raise InputError(f"by takes any of {GROUPINGS}, got {names}.")
    return names


def baseline_model(models: Iterable[str], name: str | None = None) -> str | None:
    """Return the model to compare with: `name`, or the one whose name ends in "baseline"."""
    models = sorted(set(models))
    if name is not None:
        if name not in models:
            raise InputError(f"The baseline {name!r} is not among the models {models}.")
        return name
    ending = [model for model in models if model.lower().endswith("baseline")]
    found = [model for model in ending if f"-{model}".lower().endswith("-baseline")] or ending
    if len(found) > 1:
        raise InputError(f"Any of {found} could be the baseline. Name one as the baseline.")
    return found[0] if found else None


def summary(
    tasks: pd.DataFrame,
    baseline: pd.DataFrame,
    skills: Mapping[str, str],
    by: Sequence[str],
    seed: int,
) -> pd.DataFrame:
    """Tabulate each model's mean scores, the first relative to the baseline, and its skills.

    `tasks` and `baseline` have a row for each forecast, with its horizon and its scores. `skills`
    name the column of relative skill for each score that gets one.
    """
    if absent := [name for name in by if name not in tasks]:
        raise InputError(f"These forecasts cannot be split by {absent[0]}.")
    main, *others = (name for name in tasks if name not in (*forecast_columns(tasks), "horizon"))
    reference = baseline[[*task_columns(tasks), main]].rename(columns={main: "reference"})
    paired = tasks.merge(reference, "left", on=task_columns(tasks))
    groups = paired.groupby(["model", *by], observed=True)
    scores = groups[[main, *others]].mean()
    scores.insert(0, "tasks", groups.size())
    ratios = _ratios(paired.assign(group=groups.ngroup()), main, seed).reindex(range(len(scores)))
    for position, end in enumerate(("", "_lower", "_upper")):
        scores.insert(2 + position, f"relative_{main}{end}", ratios[position].to_numpy())
    for name, column in skills.items():
        skill = _relative_skill(tasks, baseline.dropna(subset=name), name, by)
        scores[column] = pd.Series(skill).groupby(groups.ngroup()).first().to_numpy()
    return scores.reset_index()


def _ratios(tasks: pd.DataFrame, name: str, seed: int) -> pd.DataFrame:
    """Summed score ÷ the baseline's, and its interval, for the groups that share a task with it."""
    shared = tasks.dropna(subset="reference")
    if shared.empty:
        return pd.DataFrame(columns=range(3), dtype=float)
    sums = shared.groupby("group")[[name, "reference"]].sum()
    origins = day_numbers(shared["origin"])
    intervals = ratio_intervals(
        shared[name].to_numpy(),
        shared["reference"].to_numpy(),
        groups=shared["group"].to_numpy(),
        origins=origins,
        reach_days=(day_numbers(shared["date"]) - origins).max(),
        seed=seed,
    )
    columns = np.column_stack([sums[name] / sums["reference"], intervals[sums.index]])
    return pd.DataFrame(columns, index=sums.index)


def _relative_skill(
    tasks: pd.DataFrame, baseline: pd.DataFrame, name: str, by: Sequence[str]
) -> NDArray[np.float64]:
    """For each row, its model's pairwise skill in its group, over that of any baseline."""
    is_listed = baseline["model"].isin(tasks["model"].unique()).all()
    rows = tasks if is_listed else pd.concat([tasks, baseline], ignore_index=True)
    task = rows.groupby(task_columns(rows), observed=True).ngroup().to_numpy()
    model = pd.factorize(rows["model"])[0]
    is_baseline = rows["model"].isin(baseline["model"].unique()).to_numpy()
    values, skill = rows[name].to_numpy(), np.empty(len(rows))
    for group in rows.groupby(list(by) or np.zeros(len(rows)), observed=True).indices.values():
        cell = tuple(np.unique(codes[group], return_inverse=True)[1] for codes in (task, model))
        table = np.full((cell[0].max() + 1, cell[1].max() + 1), np.nan)
        table[cell] = values[group]
        skill[group] = pairwise_skill(table)[cell[1]]
        if len(baseline):
            skill[group] /= np.append(skill[group][is_baseline[group]], np.nan)[0]
    return skill[: len(tasks)]


def pairwise_skill(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute each model's geometric mean ratio to every model's score, on their shared tasks.

    `scores` is (tasks, models), with NaN for no forecast. A pair is left out if it shares no task,
    or if either has a perfect score on those that it shares.
    """
    sums = np.nan_to_num(scores).T @ ~np.isnan(scores)
    is_compared = (sums > 0) & (sums.T > 0)
    logs = np.log(np.where(is_compared, sums, 1))
    pairs = is_compared.sum(axis=1)
    return np.exp((logs - logs.T).sum(axis=1) / np.where(pairs > 0, pairs, np.nan))
