"""The result of a calibration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from abm_sandwich.calibration.calibrator import Calibrator
from abm_sandwich.calibration.encodings.partial_curves import points_seen
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.calibration.windows import Array, Windows
from abm_sandwich.data.epicurve import Epicurve
from abm_sandwich.data.keys import key_table
from abm_sandwich.data.panel import Origins, Panel, Positions
from abm_sandwich.engine.streams import Streams
from abm_sandwich.forecasting.epiworld import epiworld_arguments
from abm_sandwich.forecasting.fit_check import FitCheck
from abm_sandwich.forecasting.heading import LIKELY
from abm_sandwich.forecasting.kinds import kind_of
from abm_sandwich.forecasting.kinds.from_state import FromState
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import Values
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process import delays
from abm_sandwich.process.drawing import draw_parameters

INTERVAL = (0.05, 0.5, 0.95)
# A 90% interval that holds this much of the prior is hardly narrower than the prior's own.
HARDLY_NARROWER = 0.72
PRIOR_DRAWS = 1_000


@dataclass(frozen=True)
class NarrowedPrior:
    """A calibrator's prior within some `ranges` of CDF levels, and with some `given` values."""

    calibrator: Calibrator
    ranges: tuple[tuple[str, tuple[float, ...]], ...]
    given: tuple[tuple[str, float], ...]

    @classmethod
    def of(cls, calibrator: Calibrator, window: Windows) -> NarrowedPrior:
        """Return the prior of a window. Series with the same prior share its draws."""
        ranges = tuple((name, tuple(levels[0].tolist())) for name, levels in window.ranges.items())
        # Populations differ from one series to the next, so theirs stays the prior's own.
        given = tuple((n, float(v[0])) for n, v in window.given.items() if n != "population")
        return _shared(cls(calibrator, ranges, given))

    @cached_property
    def draws(self) -> Values:
        """Draws of every parameter."""
        model, ranges, values = self.calibrator.model, dict(self.ranges), {}
        rng = np.random.default_rng(0)
        levels = rng.random((len(model.free), PRIOR_DRAWS))
        for name, level in zip(model.free, levels, strict=True):
            low, high = ranges.get(name, (0, 1))
            values[name] = model.priors[name].quantile(low + (high - low) * level)
        if isinstance(model, SurveillanceModel):
            mixed = draw_parameters(replace(model, focus=()), PRIOR_DRAWS, rng)
            narrowed = {name for name, (low, high) in ranges.items() if high - low < 1}
            values |= {name: mixed[name] for name in model.free if name not in narrowed}
        given = {name: np.full(PRIOR_DRAWS, value) for name, value in self.given}
        return model.complete(values | given, PRIOR_DRAWS)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The quantities that a posterior reports."""
        return tuple(self.calibrator.encoding.reported)

    def is_narrowed_by(self, lower: Array, upper: Array) -> NDArray[np.bool]:
        """Say for each of the `names` whether an interval tells more than the prior does."""
        draws, is_present, can_be_told = self._by_name
        inside = np.count_nonzero((draws >= lower[:, None]) & (draws <= upper[:, None]), axis=1)
        return is_present | (can_be_told & (inside < HARDLY_NARROWER * PRIOR_DRAWS))

    @cached_property
    def _by_name(self) -> tuple[Array, NDArray[np.bool], NDArray[np.bool]]:
        """Each quantity's draws, whether it is of the present, and whether counts can tell it."""
        is_present = np.isin(self.names, self.calibrator.model.present)
        draws = np.zeros((len(self.names), PRIOR_DRAWS))
        draws[~is_present] = [self.draws[name] for name in np.array(self.names)[~is_present]]
        can_be_told = np.ptp(draws, axis=1) > 1e-9 * np.abs(draws).max(axis=1)
        # Counts tell R0 and the contact rate only together with the share who were immune.
        if dict(self.ranges).get("immunity") == (0, 1):
            can_be_told &= ~np.isin(self.names, ["R0", "contact_rate"])
        return draws, is_present, can_be_told


@lru_cache(maxsize=16)
def _shared(prior: NarrowedPrior) -> NarrowedPrior:
    """Return the first of all equal priors, whose draws may have been made already."""
    return prior


@dataclass(frozen=True, eq=False, kw_only=True)
class Posteriors:
    """The posteriors at several `origins`. `values` and `streams` run over origins × draws."""

    calibrator: Calibrator
    knowledge: Knowledge
    seed: int
    origins: Origins
    lags: Positions
    windows: Windows
    checks: Sequence[FitCheck]
    values: Values
    streams: Streams

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def draws(self) -> int:
        return len(self.streams) // len(self)

    @cached_property
    def until_today(self) -> tuple[Values, Array]:
        """Where reports are delayed, today's state, and Rt (days, draws) from today backwards."""
        model = self.calibrator.model
        if isinstance(model, SurveillanceModel) and delays.whole_days(self.values).any():
            return FromState(model).until_today(self.values, self.streams)
        return {}, np.empty((0, len(self.streams)))

    @cached_property
    def is_growing(self) -> NDArray[np.bool]:
        """Whether cases probably grow, as reports show them or today, by a trusted posterior."""
        if not self.calibrator.model.present:
            return np.zeros(len(self), bool)
        rt = np.array([self.values["Rt"], self.until_today[0].get("Rt", self.values["Rt"])])
        chances = (rt > 1).reshape(2, len(self), -1).mean(axis=2).max(axis=0)
        return (chances.round(2) >= LIKELY) & [check.is_trusted for check in self.checks]

    def each(self, panel: Panel) -> list[Posterior]:
        """Split into a `Posterior` for each origin, which must end its curve in `panel`."""
        today, recent_rt = self.until_today
        posteriors = []
        for number, row in enumerate(self.origins.rows):
            own = slice(number * self.draws, (number + 1) * self.draws)
            state = {name: value[own] for name, value in self.values.items()}
            window = self.windows[number : number + 1]
            is_delayed = bool(today) and delays.whole_days(state).any()
            posteriors.append(
                Posterior(
                    curve=panel[row],
                    calibrator=self.calibrator,
                    knowledge=self.knowledge,
                    window=window,
                    lag=int(self.lags[number]),
                    draws=state | {n: value[own] for n, value in today.items() if is_delayed},
                    state=state,
                    recent_rt=recent_rt[: len(recent_rt) * is_delayed, own],
                    check=self.checks[number],
                    seed=self.seed,
                    prior=NarrowedPrior.of(self.calibrator, window),
                )
            )
        return posteriors


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """What the counts of one curve say about the parameters, as `calibrate` returns it.

    Attributes:
        curve: The counts as they were given.
        draws: Joint draws, an array for each name: the parameters and, for a surveillance model,
            the state at the last report that was used, such as "Rt". Where reports are
            delayed, "Rt", "growth_rate" and "prevalence" are projected to that report's date.
        state: The same draws with those three as the reports show them, one delay earlier.
        recent_rt: With a delay, draws of Rt (days, draws) on that date and on each day before it.
        lag: The number of points between that report and the curve's end.
        window: The counts that the calibrator saw.
        check: How simulations from the posterior compare with those counts: a `flag`, which is
            empty if all is well, the `warnings`, and whether the result `is_trusted`.
    """

    curve: Epicurve
    calibrator: Calibrator
    knowledge: Knowledge
    window: Windows
    lag: int
    draws: Values
    state: Values
    recent_rt: Array
    check: FitCheck
    seed: int
    prior: NarrowedPrior

    def __repr__(self) -> str:
        parts = [
            f"{row.parameter} {row.median:.3g} ({row.lower:.3g} to {row.upper:.3g})"
            for row in self.to_frame().head(3).itertuples()
        ]
        flag = f"; {self.check.flag}" if self.check.flag else ""
        return f"Posterior({self.curve.location!r}: {', '.join(parts)}{flag})"

    @property
    def model(self) -> Model:
        """The model that was calibrated."""
        return self.calibrator.model

    @property
    def warnings(self) -> tuple[str, ...]:
        """What the fit check found, in sentences for the user."""
        return self.check.warnings

    @property
    def has_present(self) -> bool:
        """Whether the draws hold the present state, with Rt, as those of surveillance models do."""
        return bool(self.model.present)

    @cached_property
    def window_start(self) -> int:
        """The position in the curve of the first count that the window reaches back to."""
        return max(len(self.curve) - self.lag - self.model.points, 0)

    @cached_property
    def used_counts(self) -> Array:
        """The counts that the calibrator saw, in the curve's own positions, and NaN elsewhere."""
        counts, end = np.full(len(self.curve), np.nan), len(self.curve) - self.lag
        # A window that starts on day 1 is padded after its last report, and any other before.
        seen = self.window.counts[0, 0, : points_seen(self.window)[0]][-end:]
        counts[end - len(seen) : end] = seen
        return counts

    @cached_property
    def set_aside(self) -> Positions:
        """The positions in the curve of the recent counts that the calibrator did not use."""
        is_unused = np.isnan(self.used_counts) & ~np.isnan(self.curve.counts)
        return self.window_start + np.flatnonzero(is_unused[self.window_start :])

    @property
    def delay_days(self) -> float:
        """The mean days from becoming infectious to being counted, or 0 for a model without."""
        return float(np.mean(self.draws.get("delay_days", 0)))

    def as_batch(self, seed: int | None = None) -> Posteriors:
        """Make a batch of this one posterior, with the random streams of `seed`."""
        seed = self.seed if seed is None else seed
        return Posteriors(
            calibrator=self.calibrator,
            knowledge=self.knowledge,
            seed=seed,
            origins=Panel.of(self.curve).ends,
            lags=np.array([self.lag]),
            windows=self.window,
            checks=[self.check],
            values=self.state,
            streams=self.window.streams(seed).split(len(next(iter(self.draws.values())))),
        )

    @property
    def prior_draws(self) -> Mapping[str, Array]:
        """Draws from the priors, narrowed to what the user knows. The present state has none."""
        present = self.model.present
        return {n: self.prior.draws[n] for n in self.prior.names if n not in present}

    @cached_property
    def summary(self) -> Mapping[str, Any]:
        """The columns of `to_frame`."""
        names = self.prior.names
        ordered = np.sort([self.draws[name] for name in names], axis=1)
        lower, median, upper = ordered[:, (np.array(INTERVAL) * ordered.shape[1]).astype(int)].T
        informed = self.prior.is_narrowed_by(lower, upper) & self.check.is_trusted
        columns = {"location": [self.curve.location] * len(names), "parameter": names}
        estimates = {"median": median, "lower": lower, "upper": upper, "informed": informed}
        return {**columns, **estimates, "flag": [self.check.flag] * len(names)}

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each parameter's `median` and its 90% interval, from `lower` to `upper`.

        `informed` is false where the data leave a parameter hardly narrower than its prior, and
        `flag` is that of the fit check.
        """
        return parameter_table([self])

    def to_epiworld(self) -> dict[str, Any]:
        """Return keyword arguments for epiworld's `ModelSIRCONN` that reproduce the curve.

        They are one joint point of the posterior. Each parameter's own median would not fit.

        Raises:
            InputError: If the model is not that one, as the preset "epiworld-sir" is.
        """
        used = self.curve.between(0, len(self.curve) - self.lag)
        return epiworld_arguments(self.model, used, self.draws, self.seed)

    def fit(self) -> pd.DataFrame:
        """Tabulate each `count` beside the median and 90% band of simulated reports.

        A surveillance model is fitted as a filter: each point's band uses the counts up to it.
        """
        reports = kind_of(self.model).fitted(self.calibrator, self.window, self.state, self.seed)
        # A function's failed runs are all NaN.
        has_run = ~np.isnan(reports).all(axis=1)
        reports = reports[has_run if has_run.any() else slice(1), : points_seen(self.window)[0]]
        lower, median, upper = np.quantile(reports, INTERVAL, axis=0)
        positions = np.arange(-len(median), 0) + len(self.curve) - self.lag
        shown = (positions >= 0) & ~np.isnan(median)
        return pd.DataFrame(
            {
                "location": self.curve.location,
                "date": self.curve.dates_at(positions[shown]),
                "count": self.curve.counts[positions[shown]],
                "lower": lower[shown],
                "median": median[shown],
                "upper": upper[shown],
            }
        )


def parameter_table(posteriors: Sequence[Posterior]) -> pd.DataFrame:
    """Join the `to_frame` tables of several posteriors, with the keys that tell them apart."""
    summaries = [posterior.summary for posterior in posteriors]
    keys = key_table([p.curve for p in posteriors], [len(s["parameter"]) for s in summaries])
    rest = [name for name in summaries[0] if name not in keys]
    return keys.assign(**{name: np.concatenate([s[name] for s in summaries]) for name in rest})
