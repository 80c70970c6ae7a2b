"""AR(1) on log reports: a baseline that knows nothing of transmission or of contacts."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from abm_sandwich.compartmental.discrete_sir import Array
from abm_sandwich.compartmental.sir_fit import as_epicurve
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.errors import InputError


@dataclass(frozen=True, eq=False)
class LogAutoregression:
    """A fitted AR(1) model: log y[t + 1] = intercept + slope · log y[t].

    `fitted` predicts each report from the one observed before it, so its first value is NaN.
    """

    intercept: float
    slope: float
    log_rmse: float
    last_report: float
    fitted: Array = field(repr=False)

    def forecast(self, horizon: int) -> Array:
        """Predict the `horizon` steps after the last report, each from the one before."""
        logs = [np.log(self.last_report)]
        for _ in range(horizon):
            logs.append(self.intercept + self.slope * logs[-1])
        return np.exp(logs[1:])

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the coefficients and the root mean square error in logs, in one row."""
        names = ("intercept", "slope", "log_rmse")
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


def fit_log_autoregression(reports: ArrayLike | Epicurve) -> LogAutoregression:
    """Fit an AR(1) model to the logarithms of reports, by least squares.

    Raises:
        InputError: If there are fewer than 3 reports, or any is zero or missing.
    """
    counts = as_epicurve(reports).counts
    if counts.size < 3 or not (counts > 0).all():
        raise InputError("AR(1) on log reports needs 3 or more reports, none zero or missing.")
    logs = np.log(counts)
    design = np.column_stack([np.ones(logs.size - 1), logs[:-1]])
    coefficients = np.linalg.lstsq(design, logs[1:])[0]
    predicted = design @ coefficients
    return LogAutoregression(
        intercept=float(coefficients[0]),
        slope=float(coefficients[1]),
        log_rmse=float(np.sqrt(np.square(predicted - logs[1:]).mean())),
        last_report=float(counts[-1]),
        fitted=np.append(np.nan, np.exp(predicted)),
    )
