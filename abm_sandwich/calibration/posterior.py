"""The result of a calibration."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.checks import Check
from abm_sandwich.calibration.names import PRESENT, reported_names
from abm_sandwich.calibration.observed import Knowledge
from abm_sandwich.calibration.outlook import fitted_reports
from abm_sandwich.calibration.windows import Windows
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values

INTERVAL = (0.05, 0.5, 0.95)
# A 90% interval that holds this much of the prior is hardly narrower than the prior's own.
HARDLY_NARROWER = 0.72


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Joint `draws` of the parameters and of the state at the last report that was used.

    That report lies `lag` points before the curve's end. `window` is what the calibrator saw,
    and `check` how simulations from the posterior compare with it.
    """

    curve: Epicurve
    calibrator: Calibrator
    knowledge: Knowledge
    window: Windows
    lag: int
    draws: Values
    check: Check
    seed: int

    def __repr__(self) -> str:
        parts = [
            f"{row.parameter} {row.median:.3g} ({row.lower:.3g} to {row.upper:.3g})"
            for row in self.to_frame().head(3).itertuples()
        ]
        flag = f"; {self.check.flag}" if self.check.flag else ""
        return f"Posterior({self.curve.location!r}: {', '.join(parts)}{flag})"

    @property
    def model(self) -> Model:
        return self.calibrator.model

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.check.warnings

    @cached_property
    def prior_draws(self) -> Mapping[str, np.ndarray]:
        """Draws from the priors, narrowed to what the user knows. The present state has none."""
        size, rng, model = 1_000, np.random.default_rng(0), self.model
        values = {name: model.priors[name].sample(rng, size) for name in model.free}
        values |= {name: given.repeat(size) for name, given in self.window.given.items()}
        for name, levels in self.window.ranges.items():
            low, high = levels[0]
            values[name] = model.priors[name].quantile(rng.uniform(low, high, size))
        values = model.complete(values, size)
        present = PRESENT if model.surveillance else ()
        return {name: values[name] for name in reported_names(model) if name not in present}

    def to_frame(self) -> pd.DataFrame:
        """Medians and 90% intervals.

        `informed` is false where the data leave a parameter hardly narrower than its prior.
        """
        names = reported_names(self.model)
        lower, median, upper = np.quantile([self.draws[name] for name in names], INTERVAL, axis=1)
        informed = [
            self.check.is_trusted and self._prior_share(name, low, high) < HARDLY_NARROWER
            for name, low, high in zip(names, lower, upper, strict=True)
        ]
        columns = {"parameter": names, "median": median, "lower": lower, "upper": upper}
        flags = {"informed": informed, "flag": self.check.flag}
        return pd.DataFrame({"location": self.curve.location, **columns, **flags})

    def _prior_share(self, name: str, low: float, high: float) -> float:
        if name not in self.prior_draws:
            return 0.0
        prior = self.prior_draws[name]
        return float(np.mean((prior >= low) & (prior <= high))) if high > low else 1.0

    def fit(self) -> pd.DataFrame:
        """The `count` beside the median and 90% band of reports simulated for the same point.

        A surveillance model is fitted as a filter: each point's band uses the counts up to it.
        """
        reports = fitted_reports(self.calibrator, self.window, self.draws, self.seed)
        lower, median, upper = np.quantile(reports, INTERVAL, axis=0)
        positions = np.arange(-len(median), 0) + len(self.curve) - self.lag
        shown = (positions >= 0) & ~np.isnan(median)
        columns = {"lower": lower[shown], "median": median[shown], "upper": upper[shown]}
        observed = self.curve.to_frame().iloc[positions[shown]][["location", "date", "count"]]
        return observed.assign(**columns).reset_index(drop=True)
