"""The report: one HTML file that needs no network, and reads the same without scripts."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.files import PathLike, replacing
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.model.days import Day
from abm_sandwich.report import milestones, wording
from abm_sandwich.report.forecast_page import forecast_page
from abm_sandwich.report.outlook import TRENDS
from abm_sandwich.report.places import places_of

if TYPE_CHECKING:
    from abm_sandwich.evaluation.backtest import Backtest
    from abm_sandwich.evaluation.changes import Changes
    from abm_sandwich.evaluation.correction import Correction

# The results depend on these.
PACKAGES = ("abm-sandwich", "numpy", "scipy", "pandas", "scikit-learn", "torch")
_FILTERS = (
    "age_label",
    "capital",
    "chance",
    "counted",
    "day",
    "listed",
    "model_label",
    "number",
    "percent",
    "ratio",
    "roughly",
    "scenario_label",
    "span",
    "whole",
)


def write_report(
    result: SandwichResult | Backtest | Correction,
    path: PathLike,
    *,
    command: str | None = None,
    held_out: Sequence[Epicurve] = (),
    scores: pd.DataFrame | None = None,
    title: str | None = None,
    unit: str | None = None,
    threshold: float | Mapping[str, float] | None = None,
    stay_days: float | None = None,
    since: Day | str | None = None,
    previous: PathLike | Changes | None = None,
) -> None:
    """Write a result as one HTML file that needs no network, whole or not at all.

    A backtest or a correction takes only `command`.

    Args:
        result: What `run_sandwich`, `backtest` or `correct` returned.
        path: The file to write.
        command: The command that repeats the result, which the page shows.
        held_out: The curves as they went on after the forecast's origin.
        scores: The table that `score` gives for those.
        title: The page's heading.
        unit: What the counts are called, such as "admissions". With several streams, the first's.
        threshold, stay_days, since: As for `SandwichResult.summary`.
        previous: An earlier run's folder, or what `changes_since` made of it. The page then opens
            with what changed.

    Raises:
        InputError: If the result is of another kind, or an option does not apply to it.
    """
    questions = Questions(threshold=threshold, stay_days=stay_days, since=since)
    # The evaluation is imported only where it is needed, since a plain forecast would wait for it.
    if isinstance(result, SandwichResult):
        places = places_of(result, questions, unit)
        template, page = "forecast.html", forecast_page(result, places, held_out, scores)
        page["changes"] = None
        if previous is not None:
            from abm_sandwich.report.changes import changes_section

            page["changes"] = changes_section(result, previous, places)
    else:
        from abm_sandwich.report.replay_pages import replay_page

        template, page = replay_page(result)
        if held_out or scores is not None or title or unit or previous or questions != Questions():
            raise InputError("Of the options, a backtest or a correction takes only command.")

    versions = {name: version(name) for name in PACKAGES} | {"Python": platform.python_version()}
    html = (
        _environment()
        .get_template(template)
        .render(page, title=title, command=command, seed=result.seed, versions=versions)
    )
    with replacing(path) as scratch:
        # A file's name in the command need not be valid Unicode.
        scratch.write_text(html, encoding="utf-8", errors="backslashreplace")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("abm_sandwich.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({name: getattr(wording, name) for name in _FILTERS})
    environment.globals.update(FLAGS=wording.FLAGS, TRENDS=TRENDS, day=wording.day)
    environment.filters["date_range"] = milestones.date_range
    return environment
