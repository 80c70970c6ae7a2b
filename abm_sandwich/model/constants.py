"""The constants of the surveillance model. Each class is a table of a model file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from math import inf
from typing import Any, Self

import numpy as np

from abm_sandwich.errors import InputError


def _within(default: Any, low: float, high: float, length: int | None = None) -> Any:
    return field(default=default, metadata={"range": (low, high), "length": length})


def _share(default: Any, length: int | None = None) -> Any:
    return _within(default, 0, 1, length)


@dataclass(frozen=True, kw_only=True)
class Constants:
    """Numbers, or lists of numbers, each within the range of its field."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            given, (low, high) = getattr(self, entry.name), entry.metadata["range"]
            is_list, length = isinstance(entry.default, tuple), entry.metadata["length"]
            kind = float if "float" in str(entry.type) else int
            numbers = given if is_list and isinstance(given, list | tuple) else [given]
            if (
                isinstance(given, list | tuple) != is_list
                or len(numbers) != (length or len(numbers))
                or not all(isinstance(n, int | float) and low <= n <= high for n in numbers)
                or (kind is int and any(n % 1 for n in numbers))
            ):
                noun = f"{'whole ' * (kind is int)}number"
                what = f"a list of {length or 'any'} {noun}s" if is_list else f"a {noun}"
                raise InputError(f"{entry.name} must be {what} in {low:g}…{high:g}, got {given!r}.")
            plain = np.array(given, kind).tolist()
            object.__setattr__(self, entry.name, tuple(plain) if is_list else plain)

    @classmethod
    def of(cls, table: Self | Mapping[str, Any]) -> Self:
        """Make the constants from a table of a model file, and refuse unknown keys."""
        if isinstance(table, Constants):
            return table
        names = [entry.name for entry in fields(cls)]
        for name in table:
            if name not in names:
                raise InputError(
                    f"[{cls.__name__.lower()}] has no key {name!r}; it has {', '.join(names)}."
                )
        return cls(**table)


@dataclass(frozen=True, kw_only=True)
class Behaviour(Constants):
    """How contacts drift, jump and respond to growth. Where `drift` is 0, they never change."""

    # Drift and jumps are for a generation of this length, and scale with the root of the true one.
    reference_days: float = _within(5.0, 0.1, inf)
    # The standard deviation of a jump in log contacts, and its highest weekly chance.
    jump_size: float = _within(0.4, 0, 3)
    max_jump_chance: float = _share(1.0)
    # Each week, adaptation moves log contacts against log Rt, by at most the share `max_pull` of
    # it. For this, log Rt is clipped to ± `max_response`.
    max_pull: float = _share(0.5)
    max_response: float = _within(0.7, 0, inf)
    # A cut in response to a rise lowers log Rt by a share that is uniform between these two.
    response_share: tuple[float, ...] = _within((0.5, 1.1), 0, 5, length=2)
    # The highest rate at which people cut contacts as cases rise, in cuts per e-fold rise.
    max_caution: float = _within(2.5, 0, inf)
    # Half of a change in contacts is undone in this time. At 0, changes last.
    half_life_weeks: float = _within(0.0, 0, inf)
    # The same, for a recurrent disease: one whose immunity wanes.
    recurrent_half_life_weeks: float = _within(0.0, 0, inf)
    # Contacts never rise past this R0, or past their start if that is higher.
    max_R0: float = _within(12.0, 0, inf)


@dataclass(frozen=True, kw_only=True)
class Reporting(Constants):
    """How reports scatter around the cases, and when there are none."""

    # This share of reports is multiplied by a lognormal factor with this standard deviation.
    outlier_share: float = _share(0.02)
    outlier_size: float = _within(0.6, 0, 3)
    # The correlation of slow noise from one report to the next.
    daily_memory: float = _share(0.85)
    weekly_memory: float = _share(0.55)
    # In this share of systems, noise, slow noise and weekdays lie at one level of their priors, so
    # that clean ones are clean in every way.
    linked_noise: float = _share(0.0)
    # This share of daily series has closed days, whose cases come on the next open day.
    backlog_share: float = _share(0.15)
    # The weights of 1, 2, … 6 closed days a week.
    closed_days: tuple[float, ...] = _share((0.15, 0.7, 0.0, 0.0, 0.0, 0.15), length=6)
    # The shares of series with scattered gaps or one long gap, and the most that each takes.
    scattered_gaps: tuple[float, ...] = _share((0.3, 0.6), length=2)
    long_gap: tuple[float, ...] = _share((0.15, 0.8), length=2)
    # The shares of series that omit their closed days, omit two days a week, or begin late.
    closed_days_missing: float = _share(0.35)
    weekends_missing: float = _share(0.03)
    late_start: float = _share(0.35)
    # This share of series has reports of no cases from before its outbreak began.
    early_start: float = _share(0.0)
    # This share of series holds cases back, and reports them in batches so many days apart.
    batched_share: float = _share(0.0)
    batch_days: tuple[float, ...] = _within((2.0, 16.0), 1, 365, length=2)
    # This share of series loses reports over holidays, which last up to `holiday_days`.
    holiday_share: float = _share(0.0)
    holidays_a_year: float = _within(8.0, 0, 365)
    holiday_days: int = _within(5, 1, 7)
    # In this share of series the newest count will be revised upward, by a mean of
    # `revision_size` in logs. Each count before it lacks `revision_decay` as much.
    revised_share: float = _share(0.0)
    revision_size: float = _within(0.15, 0, 3)
    revision_decay: float = _share(0.4)
    # The most by which the reported share changes in a year: a standard deviation, in logs.
    yearly_share_change: float = _within(0.0, 0, 3)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(self.closed_days):
            raise InputError("closed_days needs a weight above 0. For none, set backlog_share = 0.")


@dataclass(frozen=True, kw_only=True)
class Sampling(Constants):
    """Which windows on simulated outbreaks a bank holds."""

    # An outbreak runs this much longer than a window.
    lead_weeks: int = _within(16, 0, 520)
    # How strongly windows favour young outbreaks: one ends at the share u^youth of the run, for
    # a uniform u.
    youth: float = _within(1.0, 0.1, 10)
    # The number of windows on each outbreak, each at its own time and with its own reporting.
    # Simulating an outbreak costs more than reporting it.
    windows_an_outbreak: int = _within(6, 1, 100)
    # A recurrent disease runs this long instead, unless this is 0, and gets this many windows. Its
    # first `settling_weeks`, in which it finds its rhythm, are never seen.
    recurrent_weeks: int = _within(0, 0, 1040)
    windows_a_recurrence: int = _within(24, 1, 1000)
    settling_weeks: int = _within(26, 0, 520)
    # Most forecasts are wanted on the way up, so a bank keeps these shares of the windows whose
    # last `recent_days` fell, or that hold under `quiet_total` cases in twice that time. The
    # choice depends on the reports alone, so it changes no posterior.
    recent_days: int = _within(21, 7, 3650)
    falling_kept: float = _within(0.4, 0.01, 1)
    quiet_total: float = _within(8.0, 0, inf)
    quiet_kept: float = _within(0.12, 0.01, 1)
    # The share of outbreaks that are drawn within an entry of the model's `focus`.
    focus_share: float = _share(0.2)
    # Rt is also recorded this many days before a window's end.
    past_days: tuple[int, ...] = _within((), 1, 3650)


@dataclass(frozen=True, kw_only=True)
class World(Constants):
    """Places that are simulated side by side, and the seasons and strains that they meet."""

    places: int = _within(1, 1, 1000)
    # In this share of worlds, places have nothing in common.
    unrelated_share: float = _share(0.0)
    # Related places share their parameters, but for a lognormal spread in contacts and in the
    # reported share, with these standard deviations.
    contact_spread: float = _within(0.0, 0, 1)
    share_spread: float = _within(0.0, 0, 3)
    # The share of changes in behaviour and reporting that they have in common: uniform in this.
    coupling: tuple[float, ...] = _share((0.0, 0.0), length=2)
    # The share of their contacts that are with other places: log-uniform in this range.
    travel: tuple[float, ...] = _within((1e-4, 1e-4), 1e-12, 1, length=2)
    # The standard deviation of the day on which places' seasons peak.
    season_spread_days: float = _within(0.0, 0, 365)
    # The shares of diseases that spread best in the northern and in the southern winter, on a day
    # with this standard deviation around the solstice. The others may peak on any day.
    winter_shares: tuple[float, ...] = _share((0.0, 0.0), length=2)
    winter_spread_days: float = _within(25.0, 0, 365)
    # The half-yearly term of the seasons is at most this part of the yearly one.
    half_yearly: float = _share(0.0)
    # A new strain escapes at most this share of immunity.
    max_escape: float = _share(0.0)


TABLES: dict[str, type[Constants]] = {
    "behaviour": Behaviour,
    "reporting": Reporting,
    "sampling": Sampling,
    "world": World,
}
