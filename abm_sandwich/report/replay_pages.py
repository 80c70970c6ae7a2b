"""What the pages of a `Backtest` and of a `Correction` show.

They lead with the first stream, for all ages. The other series get a row of scores each.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError
from abm_sandwich.evaluation.backtest import Backtest
from abm_sandwich.evaluation.correction import SUFFIX, Correction
from abm_sandwich.evaluation.matching import series_rows
from abm_sandwich.evaluation.scoring import Comparison
from abm_sandwich.forecasting.summary import stream_order
from abm_sandwich.model.age_groups import ALL_AGES, age_order
from abm_sandwich.report.past_forecasts import past_forecasts_chart
from abm_sandwich.report.score_charts import horizon_chart, scores_chart
from abm_sandwich.report.svg import MAX_DRAWN, image
from abm_sandwich.report.wording import age_label, stream_label

Page = dict[str, Any]
_KINDS = ["stream", "age_group"]


def replay_page(result: object) -> tuple[str, Page]:
    """Choose the template for a backtest or a correction, and gather what it needs."""
    if isinstance(result, Backtest):
        return "backtest.html", _backtest_page(result)
    if isinstance(result, Correction):
        return "correction.html", _correction_page(result)
    raise InputError(
        "write_report takes the result of run_sandwich, backtest or correct, "
        f"got a {type(result).__name__}."
    )


def _backtest_page(result: Backtest) -> Page:
    shown = _Shown(result.forecasts, result.observed)
    page = shown.replay(result.scores, "sandwich", "abm")
    page["figures"]["scores"] = image(scores_chart(pd.DataFrame(page["scores"])))
    page["scores"].sort(key=lambda row: row["wis"])
    return page | {"notes": result.notes}


def _correction_page(result: Correction) -> Page:
    model = result.forecasts["model"].iloc[0]
    latest_model = model + SUFFIX * result.is_corrected
    latest = result.forecasts.assign(model=latest_model)
    origin, past = latest["origin"].iloc[0], result.backtest
    if result.is_corrected:
        latest = pd.concat([latest, past[(past["model"] == model) & (past["origin"] == origin)]])
    newest = _Shown(latest, result.observed)
    page: Page = newest.outline() | {"scores": []}
    if len(result.scores):
        shown, scores = _Shown(past, result.observed), Comparison.of(past, result.observed, model)
        page = shown.replay(scores.summary, model + SUFFIX, model)
    beside = model if result.is_corrected else None
    return page | {
        "result": result,
        "model": model,
        "latest_model": latest_model,
        "origin": origin,
        "latest_figures": newest.figures(page["anchors"], latest_model, beside),
    }


class _Shown:
    """The series of a forecast table that a page leads with, one for each location."""

    def __init__(self, forecasts: pd.DataFrame, observed: Sequence[Epicurve]) -> None:
        rows, self._streams = series_rows(forecasts, observed), stream_order(observed)
        held, firsts = np.unique(rows, return_index=True)
        names = dict(zip(held.tolist(), forecasts["location"].iloc[firsts], strict=True))
        kinds = {row: (observed[row].stream, observed[row].age_group) for row in names if row >= 0}
        self._kinds = sorted(set(kinds.values()), key=self._rank)
        shown = [row for row, kind in kinds.items() if kind == self._kinds[0]]
        self._forecasts = forecasts if len(shown) == len(held) else forecasts[np.isin(rows, shown)]
        self._curves = {names[row]: observed[row] for row in shown}
        self._unit = stream_label(self._kinds[0][0]) if len(self._streams) > 1 else None

    def outline(self) -> Page:
        """Give the dates and locations that are covered, and choose those that get figures."""
        curves = self._curves
        largest = sorted(curves, key=lambda name: -np.nansum(curves[name].counts))[:MAX_DRAWN]
        drawn = sorted(largest, key=str.casefold)
        return {
            "curves": curves,
            "anchors": {name: f"place-{number}" for number, name in enumerate(drawn, 1)},
            "origins": self._forecasts["origin"].drop_duplicates().sort_values().tolist(),
            "horizon": int(self._forecasts["horizon"].max()),
            "unit": next(iter(curves.values())).unit,
            "stream": self._unit,
        }

    def replay(self, scores: Callable[[list[str]], pd.DataFrame], model: str, beside: str) -> Page:
        """Tabulate and draw `model` and the one `beside` it. `scores` splits by given columns."""
        outline, by_kind = self.outline(), scores(_KINDS)
        by_horizon, by_location = (
            self._own(scores([*_KINDS, by])) for by in ("horizon", "location")
        )
        by_horizon = by_horizon[by_horizon["model"].isin([model, beside, "baseline"])]
        locations = _paired(by_location, ["location"], model, beside).sort_values("relative_wis")
        kinds = _paired(by_kind, _KINDS, model, beside).to_dict("records")
        kinds.sort(key=lambda row: self._rank((row["stream"], row["age_group"])))
        return outline | {
            "scores": self._own(by_kind).to_dict("records"),
            "by_series": [row | {"name": self._name(row)} for row in kinds if len(kinds) > 1],
            "by_location": locations.to_dict("records"),
            "figures": {"horizon": image(horizon_chart(by_horizon, outline["unit"]))},
            "past_figures": self.figures(outline["anchors"], model, beside),
        }

    def figures(self, names: Mapping[str, str], model: str, beside: str | None) -> dict[str, str]:
        """Draw the forecasts of those of the named locations that the table has."""
        drawn = self._forecasts[self._forecasts["model"].isin([model, beside])]
        return {
            name: image(past_forecasts_chart(rows, self._curves[name], model, beside, self._unit))
            for name, rows in drawn.groupby("location", observed=True)
            if name in names
        }

    def _rank(self, kind: tuple[str, str]) -> tuple[Any, ...]:
        return self._streams.index(kind[0]), age_order(kind[1])

    def _own(self, scores: pd.DataFrame) -> pd.DataFrame:
        return scores[(scores[_KINDS] == list(self._kinds[0])).all(axis=1)].drop(columns=_KINDS)

    def _name(self, row: Mapping[str, Any]) -> str:
        has_ages = any(age_group != ALL_AGES for _, age_group in self._kinds)
        names = {stream_label(row["stream"]): self._unit, age_label(row["age_group"]): has_ages}
        return ", ".join(name for name, is_shown in names.items() if is_shown)


def _paired(scores: pd.DataFrame, keys: list[str], model: str, beside: str) -> pd.DataFrame:
    """Put the scores of the model `beside` next to those of `model`, in columns `…_beside`."""
    own, others = (scores[scores["model"] == name] for name in (model, beside))
    return own.merge(others, "left", on=keys, suffixes=("", "_beside"))
