"""The result of a calibration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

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
from abm_sandwich.forecasting.narrowed_prior import NarrowedPrior
from abm_sandwich.model.model import Model
from abm_sandwich.model.parameters import MIN_RT, Values, growth_of_cases
from abm_sandwich.model.surveillance import SurveillanceModel
from abm_sandwich.process import delays

INTERVAL = (0.05, 0.5, 0.95)
# Past growth is turned into Rt with so many draws of the periods.
PERIOD_DRAWS = 200
# A report tells of these draws for every place, and of others only for those that it draws.
_MAIN_STATE = ("Rt", "growth_rate", "imported_share")
_MAIN_PARAMETERS = (
    "contact_change",
    "community",
    "seasonality",
    "other_share",
    "introductions",
    "reported_share",
)


def interval_of(draws: Array) -> Array:
    """Take the `INTERVAL` of the last axis."""
    return np.sort(draws)[..., (np.array(INTERVAL) * draws.shape[-1]).astype(int)]


def _singles(values: Values, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    return {name: values[name].astype(np.float32) for name in names if name in values}


def draw_values(
    calibrator: Calibrator,
    knowledge: Knowledge,
    curves: Sequence[Epicurve],
    windows: Windows,
    checks: Sequence[FitCheck],
    streams: Streams,
) -> Values:
    """Draw from the network for a window of each curve, and add that curve's delay."""
    values = calibrator.draw(windows, streams, np.array([not c.is_trusted for c in checks]))
    if not calibrator.model.present:
        return values
    ranges = np.array([knowledge.delay_of(curve) for curve in curves], float)
    low, high = ranges.repeat(len(streams) // len(curves), axis=0).T
    return values | {"delay_days": low + (high - low) * streams["delay"].uniform(1)[0]}


class Recent(NamedTuple):
    """A posterior's Rt at the steps that no report shows yet, and then at its last report.

    `rt` and the daily `growth` are intervals (steps, 3). `periods` are some draws of the latent and
    the infectious days.
    """

    rt: Array
    growth: Array
    chance_of_growth: Array
    periods: Values


@dataclass(frozen=True, eq=False, kw_only=True)
class Posteriors:
    """The posteriors at several `origins`. `values` and `streams` run over origins × draws.

    Unless it `keeps_draws`, the batch splits into posteriors that hold only their summaries.
    """

    calibrator: Calibrator
    knowledge: Knowledge
    seed: int
    origins: Origins
    lags: Positions
    windows: Windows
    checks: Sequence[FitCheck]
    values: Values
    streams: Streams
    keeps_draws: bool = True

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
        return posteriors if self.keeps_draws else list(map(LightPosterior.of, posteriors))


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

    @cached_property
    def delay_days(self) -> float:
        """The mean days from becoming infectious to being counted, or 0 for a model without."""
        return float(np.mean(self.draws.get("delay_days", 0)))

    @cached_property
    def main_draws(self) -> Values:
        """The few `draws` on which a report's sentences rest, in single precision."""
        return _singles(self.draws, (*_MAIN_STATE, *_MAIN_PARAMETERS))

    @cached_property
    def main_state(self) -> Values:
        """Those of them that `state` has otherwise."""
        return _singles(self.state, _MAIN_STATE)

    @cached_property
    def recent(self) -> Recent:
        """What Rt by date takes from the draws."""
        step_days, draws = self.curve.step_days, self.draws
        steps = np.arange(round(self.delay_days / step_days), 0, -1)
        days = np.minimum(steps * step_days, len(self.recent_rt) - 1)
        projected = np.maximum(self.recent_rt[days].reshape(-1, len(draws["Rt"])), MIN_RT)
        rt = np.vstack([projected, draws["Rt"]])
        growth = np.vstack([growth_of_cases(projected, draws), draws["growth_rate"]])
        some = np.arange(PERIOD_DRAWS) % len(draws["Rt"])
        periods = {name: draws[name][some] for name in ("infectious_days", "latent_days")}
        return Recent(interval_of(rt), interval_of(growth), np.mean(rt > 1, axis=1), periods)

    def as_batch(self, seed: int | None = None) -> Posteriors:
        """Make a batch of this one posterior, with the random streams of `seed`."""
        seed = self.seed if seed is None else seed
        size = len(next(iter(self.draws.values())))
        return self._batch(self.state, seed, self.window.streams(seed).split(size))

    def _batch(self, values: Values, seed: int, streams: Streams) -> Posteriors:
        return Posteriors(
            calibrator=self.calibrator,
            knowledge=self.knowledge,
            seed=seed,
            origins=Panel.of(self.curve).ends,
            lags=np.array([self.lag]),
            windows=self.window,
            checks=[self.check],
            values=values,
            streams=streams,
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
        lower, median, upper = interval_of(np.array([self.draws[name] for name in names])).T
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


class LightPosterior(Posterior):
    """One of many posteriors, which makes its draws again when they are first asked for.

    They take 300 kB, and what the tables and the report need of them takes 50.
    """

    _size: int

    @classmethod
    def of(cls, full: Posterior) -> LightPosterior:
        """Summarise a posterior, and keep all of it but the draws."""
        light, names = cls.__new__(cls), {field.name for field in fields(full)}
        names -= {"draws", "state", "recent_rt"}
        names |= {"summary", "delay_days", "main_draws", "main_state"}
        names |= {"recent"} if full.has_present else set()
        size = len(next(iter(full.draws.values())))
        vars(light).update({name: getattr(full, name) for name in names}, _size=size)
        return light

    @cached_property
    def _full(self) -> Posterior:
        streams = self.window.streams(self.seed).split(self._size)
        values = draw_values(
            self.calibrator, self.knowledge, [self.curve], self.window, [self.check], streams
        )
        return self._batch(values, self.seed, streams).each(Panel.of(self.curve))[0]

    @cached_property
    def draws(self) -> Values:
        return self._full.draws

    @cached_property
    def state(self) -> Values:
        return self._full.state

    @cached_property
    def recent_rt(self) -> Array:
        return self._full.recent_rt


def parameter_table(posteriors: Sequence[Posterior]) -> pd.DataFrame:
    """Join the `to_frame` tables of several posteriors, with the keys that tell them apart."""
    summaries = [posterior.summary for posterior in posteriors]
    keys = key_table([p.curve for p in posteriors], [len(s["parameter"]) for s in summaries])
    rest = [name for name in summaries[0] if name not in keys]
    return keys.assign(**{name: np.concatenate([s[name] for s in summaries]) for name in rest})
