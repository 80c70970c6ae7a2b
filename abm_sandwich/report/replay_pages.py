"""What the pages of a `Backtest` and of a `Correction` show."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.evaluation.backtest import Backtest
from abm_sandwich.evaluation.correction import SUFFIX, Correction
from abm_sandwich.evaluation.scoring import score
from abm_sandwich.forecasting.table import matching_curves
from abm_sandwich.report import sketches
from abm_sandwich.report.curve_figures import plot_past_forecasts
from abm_sandwich.report.images import LABELLED, MAX_DETAILED, MAX_DRAWN, image
from abm_sandwich.report.score_figures import plot_scores, plot_scores_by_horizon


def backtest_page(result: Backtest) -> dict[str, Any]:
    """Gather the values and figures that the template `backtest.html` needs."""
    page = _replay(result.forecasts, result.observed, "sandwich", "abm", "baseline")
    scores = result.scores()
    page["figures"]["scores"] = image(partial(plot_scores, scores), LABELLED)
    return page | {"scores": scores.sort_values("wis").to_dict("records"), "notes": result.notes}


def correction_page(result: Correction) -> dict[str, Any]:
    """Gather the values and figures that the template `correction.html` needs."""
    model = result.forecasts["model"].iloc[0]
    latest_model = model + SUFFIX * result.is_corrected
    latest = result.forecasts.assign(model=latest_model)
    page = _outline(latest, result.observed)
    if len(result.scores):
        page = _replay(result.backtest, result.observed, model + SUFFIX, model, model)
    # The latest forecasts may be for other locations than the past ones.
    curves = matching_curves(latest, result.observed)
    drawn = {name: curves[name] for name in page["anchors"] if name in curves}
    origin = latest["origin"].iloc[0]
    original = result.backtest.query("model == @model and origin == @origin")
    both = pd.concat([latest, original]) if result.is_corrected else latest
    beside = model if result.is_corrected else None
    return page | {
        "result": result,
        "model": model,
        "latest_model": latest_model,
        "origin": origin,
        "scores": result.scores.to_dict("records"),
        "latest_figures": _figures(both, drawn, latest_model, beside),
    }


def _outline(forecasts: pd.DataFrame, observed: Sequence[Epicurve]) -> dict[str, Any]:
    """Find the dates and locations that a table covers, and choose those that get figures."""
    curves = matching_curves(forecasts, observed)
    largest = sorted(curves, key=lambda name: -np.nansum(curves[name].counts))[:MAX_DRAWN]
    drawn = sorted(largest, key=str.casefold)
    return {
        "curves": curves,
        "anchors": {name: f"place-{number}" for number, name in enumerate(drawn, 1)},
        "origins": forecasts["origin"].drop_duplicates().sort_values().tolist(),
        "horizon": int(forecasts["horizon"].max()),
        "unit": next(iter(curves.values())).unit,
    }


def _replay(
    forecasts: pd.DataFrame, observed: Sequence[Epicurve], model: str, beside: str, baseline: str
) -> dict[str, Any]:
    """Score `model` and the one `beside` it against `baseline`, by horizon and by location."""
    page = _outline(forecasts, observed)
    compared = forecasts[forecasts["model"].isin([model, beside, baseline])]
    by_horizon, by_location = (
        score(compared, observed, by=by, baseline=baseline) for by in ("horizon", "location")
    )
    own, others = (by_location[by_location["model"] == name] for name in (model, beside))
    table = own.merge(others, "left", on="location", suffixes=("", "_beside"))
    drawn = {name: page["curves"][name] for name in page["anchors"]}
    return page | {
        "by_location": table.sort_values("relative_wis").to_dict("records"),
        "figures": {
            "horizon": image(partial(plot_scores_by_horizon, by_horizon, unit=page["unit"]))
        },
        "past_figures": _figures(compared, drawn, model, beside),
    }


def _figures(
    forecasts: pd.DataFrame, curves: Mapping[str, Epicurve], model: str, beside: str | None
) -> dict[str, str]:
    def drawn(rows: pd.DataFrame, curve: Epicurve) -> str:
        if len(curves) > MAX_DETAILED:
            return sketches.past_forecasts(rows, curve, model=model, beside=beside)
        return image(partial(plot_past_forecasts, rows, curve, model=model, beside=beside))

    tables = forecasts.groupby("location", observed=True)
    return {name: drawn(tables.get_group(name), curve) for name, curve in curves.items()}
