"""The report: one HTML file that needs no network, and reads the same without scripts."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import jinja2
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.backtest import Backtest
from abm_sandwich.evaluation.correction import Correction
from abm_sandwich.files import PathLike, replacing
from abm_sandwich.forecasting.result import SandwichResult
from abm_sandwich.forecasting.summary import Questions
from abm_sandwich.model.days import Day
from abm_sandwich.report import milestones, wording
from abm_sandwich.report.answer import TRENDS
from abm_sandwich.report.forecast_page import forecast_page
from abm_sandwich.report.replay_pages import backtest_page, correction_page
from abm_sandwich.report.shares_page import shares_page

# The results depend on these.
PACKAGES = ("abm-sandwich", "numpy", "scipy", "pandas", "scikit-learn", "torch")
_FILTERS = (
    "between",
    "capital",
    "chance",
    "counted",
    "day",
    "model_label",
    "number",
    "percent",
    "ratio",
    "roughly",
    "scenario_label",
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
        unit: What the counts are called, such as "admissions".
        threshold, stay_days, since: As for `SandwichResult.summary`.

    Raises:
        InputError: If the result is of another kind, or an option does not apply to it.
    """
    questions = Questions(threshold=threshold, stay_days=stay_days, since=since)
    if isinstance(result, SandwichResult):
        questions.check([f.curve for f in result.forecasts], result.forecasts[0].abm.series)
    if isinstance(result, SandwichResult) and result.forecasts[0].scale is not None:
        template, page = "shares.html", shares_page(result, questions, unit)
    elif isinstance(result, SandwichResult):
        template, page = "forecast.html", forecast_page(result, held_out, scores, questions, unit)
    elif not isinstance(result, Backtest | Correction):
        raise InputError(
            "write_report takes the result of run_sandwich, backtest or correct, "
            f"got a {type(result).__name__}."
        )
    elif held_out or scores is not None or title or unit or questions != Questions():
        raise InputError("Of the options, a backtest or a correction takes only command.")
    elif isinstance(result, Backtest):
        template, page = "backtest.html", backtest_page(result)
    else:
        template, page = "correction.html", correction_page(result)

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
