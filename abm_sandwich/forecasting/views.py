"""The quantiles, totals and findings of a series' paths, which are small enough to keep."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from abm_sandwich.forecasting.levels import SUMMARY_LEVELS
from abm_sandwich.forecasting.paths import ByScenario, SeriesPaths, paths_of
from abm_sandwich.forecasting.summary import Findings, Questions, findings
from abm_sandwich.forecasting.trajectories import Array, sample_quantiles
from abm_sandwich.model.scenarios import BASELINE, UNCHANGED, averted_by, per_doses_by
from abm_sandwich.workers import in_parallel

# The draws × steps of one task.
_TASK_COUNTS = 120_000
_SUMMARY = list(SUMMARY_LEVELS.values())


@dataclass(frozen=True)
class View:
    """By scenario: `quantiles` (horizon, 23), and the median, lower and upper end of `totals`."""

    quantiles: Mapping[str, Array]
    totals: Mapping[str, Array]


@dataclass(frozen=True, eq=False, repr=False)
class SeriesViews(SeriesPaths):
    """A series' paths, with the summaries that have been made of them so far.

    `set_aside` are the positions in the curve of the counts that calibration did not use.
    """

    set_aside: ArrayLike = ()
    _views: dict[str, View] = field(default_factory=dict, init=False)
    _findings: dict[str, Findings] = field(default_factory=dict, init=False)

    @property
    def shown(self) -> list[str]:
        """The names of the scenarios that tables and reports show, with the baseline first.

        "unchanged_contacts" tells what happens if nothing slows the growth. Where the forecast
        itself has more cases, it would only mislead, and is left out.
        """
        return list(self.view(self.best).quantiles)

    def view(self, model: str) -> View:
        """Summarise a model's trajectories as quantiles and totals."""
        summarise([self], [model])
        return self._views[model]

    def findings(self, questions: Questions) -> Findings:
        """Answer the `questions` from the reported model's paths, by scenario and quantity."""
        summarise([self], [self.best], questions)
        return self._findings[repr(questions)]


def summarise(
    series: Sequence[SeriesViews],
    models: Sequence[str] | None = None,
    questions: Questions | None = None,
) -> None:
    """Make and keep the views of the `models`, and the findings, of all series that lack any."""
    models, asked = models or series[0].models, repr(questions)
    lacking = [
        each
        for each in series
        if any(model not in each._views for model in models)
        or (questions is not None and asked not in each._findings)
    ]
    if not lacking:
        return
    best = series[0].best
    others = [m for m in models if m != best and any(m not in each._views for each in lacking)]
    batches = list(_batches(lacking))
    summaries = in_parallel(lambda batch: _summaries(batch, [best, *others], questions), batches)
    for batch, summarised in zip(batches, summaries, strict=True):
        for each, (views, found) in zip(batch, summarised, strict=True):
            each._views.update(views)
            if found is not None:
                each._findings[asked] = found


def _batches(series: Sequence[SeriesViews]) -> Iterator[list[SeriesViews]]:
    """Split the series into tasks, with the age groups of one total in the same."""
    batch: list[SeriesViews] = []
    for _, together in groupby(series, lambda each: each.ages or each):
        batch += together
        if len(batch) * batch[0].abm.paths.size >= _TASK_COUNTS:
            yield batch
            batch = []
    if batch:
        yield batch


def _summaries(
    series: Sequence[SeriesViews], models: Sequence[str], questions: Questions | None
) -> list[tuple[dict[str, View], Findings | None]]:
    """Make each series' views by model, and its findings. The reported model must come first."""
    views: list[dict[str, View]] = [{} for _ in series]
    found: list[Findings | None] = [None] * len(series)
    for position, model, scenarios in paths_of(series, models):
        own, best = series[position], views[position].get(models[0])
        unchanged = scenarios.pop(UNCHANGED, None)
        view = _view(own, scenarios)
        if best is None and unchanged is not None:
            best = _view(own, {UNCHANGED: unchanged})
        if best is not None and unchanged is not None and _adds_cases(best, view):
            scenarios[UNCHANGED], view = unchanged, _with_unchanged(view, best)
        views[position][model] = view
        if questions is not None and model == own.best:
            found[position] = findings(own.curve, own.nowcast, scenarios, questions, own.set_aside)
    return list(zip(views, found, strict=True))


def _view(series: SeriesPaths, scenarios: ByScenario) -> View:
    sums = {name: paths.totals()[:, 0] for name, paths in scenarios.items()}
    for name in (name for name in series.planned if name in scenarios):
        averted = sums[averted_by(name)] = sums[BASELINE] - sums[name]
        if (doses := series.scenarios[name].doses) is not None and doses.any():
            sums[per_doses_by(name)] = (1000 * averted / np.maximum(doses[:, 0], 1)).round(4)
    totals = sample_quantiles(np.array(list(sums.values())).T, _SUMMARY)
    quantiles = {name: paths.quantiles()[0] for name, paths in scenarios.items()}
    return View(quantiles, dict(zip(sums, totals, strict=True)))


def _adds_cases(source: View, view: View) -> bool:
    """Whether `source` has unchanged contacts, with some cases and no fewer than `view` has."""
    median = source.totals[UNCHANGED][0] if UNCHANGED in source.totals else 0
    return bool(median and median >= view.totals[BASELINE][0])


def _with_unchanged(view: View, source: View) -> View:
    """Add the unchanged contacts of `source`, after the scenarios and before the cases averted."""
    totals = {name: view.totals[name] for name in view.quantiles}
    return replace(
        view,
        quantiles={**view.quantiles, UNCHANGED: source.quantiles[UNCHANGED]},
        totals={**totals, UNCHANGED: source.totals[UNCHANGED], **view.totals},
    )
