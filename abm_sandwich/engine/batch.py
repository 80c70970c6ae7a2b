"""The arguments of `simulate`, checked and laid out as the engines take them."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abm_sandwich.errors import InputError, whole_number

Floats = NDArray[np.float64]

MAX_POPULATION = 2_000_000_000
MAX_DAYS = 100_000
MAX_RUN_DAYS = 2_000_000_000
MAX_SEED = 2**64 - 1

_RANGES = {
    "population": (1, MAX_POPULATION),
    "infectious": (0, MAX_POPULATION),
    "exposed": (0, MAX_POPULATION),
    "recovered": (0, MAX_POPULATION),
    "prevalence": (0, 1),
    "contact_rate": (0, MAX_POPULATION),
    "transmission_rate": (0, 1),
    "recovery_rate": (0, 1),
    "importation": (0, 1),
    "incubation_days": (0, MAX_DAYS),
    "contact_multiplier": (0, MAX_POPULATION),
    "contact_matrix": (0, MAX_POPULATION),
}
_COUNTS = ("population", "infectious", "exposed", "recovered")


@dataclass(frozen=True, eq=False)
class Batch:
    """The starting states and rates of many runs, as the engines take them.

    Arrays are (runs,), and the multiplier (runs, days). A shared value is not copied.

    `streams` take the place of the `seed`, and have already served `days_before` days. All but
    the `lifelong` immune lose immunity with the daily chance `waning`. The flows come back as
    (runs, days) or, if `is_by_day`, as (days, runs).

    With `mixing` (groups, groups), a run is one group of one epidemic, and the runs go group by
    group. Entry (i, g), times the run's contact rate, is the daily contacts of one person of group
    i with group g.
    """

    runs: int
    days: int
    seed: int
    population: Floats
    susceptible: Floats
    exposed: Floats
    infectious: Floats
    recovered: Floats
    transmission_rate: Floats
    recovery_rate: Floats
    importation: Floats
    contact_multiplier: Floats
    contact_rate: Floats | None = None
    incubation_days: Floats | None = None
    waning: Floats | None = None
    lifelong: Floats | None = None
    streams: NDArray[np.uint64] | None = None
    days_before: int = 0
    is_by_day: bool = False
    mixing: Floats | None = None

    @property
    def groups(self) -> int:
        """The number of runs that make one epidemic."""
        return 1 if self.mixing is None else len(self.mixing)

    def of_runs(self, chosen: NDArray[np.bool]) -> Batch:
        """Keep the `chosen` runs, which must have `streams` of their own."""
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        kept: dict[str, Any] = {name: v[chosen] for name, v in arrays.items() if name != "mixing"}
        return replace(self, runs=int(chosen.sum()), **kept)

    def possible(self, contacts: Floats) -> Floats:
        """Cap daily `contacts` at the population. With groups, the engines cap each pair's."""
        return np.minimum(contacts, self.population) if self.groups == 1 else contacts


def seed_count(prevalence: ArrayLike, population: ArrayLike) -> NDArray[np.int64]:
    """Count the first infected: floor(prevalence × population), so that 0.29 of 100 is 29."""
    share = np.asarray(prevalence)
    rounding = 2 * float(np.finfo(np.float32 if share.dtype == np.float32 else np.float64).eps)
    product = np.asarray(np.multiply(share.astype(np.float64, copy=False), population))
    nearest = np.rint(product)
    product *= 1 + rounding
    return np.subtract(nearest, nearest > product, dtype=np.int64, casting="unsafe")


def checked_seed(seed: int | None) -> int:
    """Return the seed if it is valid, or a fresh one for None."""
    return secrets.randbits(64) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def checked_batch(
    parameters: dict[str, ArrayLike],
    contact_multiplier: ArrayLike | None,
    *,
    runs: int | None,
    days: int,
    seed: int | None,
) -> Batch:
    """Check the per-run `parameters` that were given to `simulate`, and lay them out as a batch."""
    days = whole_number("days", days, 1, MAX_DAYS)
    values = {name: in_range(name, value) for name, value in parameters.items()}
    multiplier = _multiplier(contact_multiplier, days)
    runs = _run_count(values, multiplier, runs)
    if runs * days > MAX_RUN_DAYS:
        raise InputError(
            f"runs × days must be at most {MAX_RUN_DAYS:,}, not {runs:,} × {days:,}. "
            "Use simulate_bank, which writes its runs to disk."
        )
    values |= _start(values, parameters.get("prevalence"))
    values.pop("prevalence", None)
    per_run: dict[str, Any] = {name: np.broadcast_to(value, runs) for name, value in values.items()}
    batch = Batch(
        runs=runs,
        days=days,
        seed=checked_seed(seed),
        contact_multiplier=np.broadcast_to(multiplier, (runs, days)),
        **per_run,
    )
    if "contact_rate" in values:
        refuse_scaled_above(
            "contact_rate",
            values["contact_rate"],
            multiplier,
            values["population"],
            "the population",
        )
    else:
        refuse_scaled_above(
            "transmission_rate", values["transmission_rate"], multiplier, 1, "a probability's limit"
        )
    return batch


def refuse_scaled_above(
    name: str, rate: Floats, multiplier: Floats, limit: ArrayLike, limit_name: str
) -> None:
    """Refuse a rate that passes its limit on some day, once multiplied."""
    # The maximum of each run's days is slow, and seldom needed.
    if (rate * multiplier.max() <= limit).all():
        return
    highest, limit = np.broadcast_arrays(rate * np.atleast_1d(multiplier).max(axis=-1), limit)
    if (too_high := highest > limit).any():
        scaled = name if (multiplier == 1).all() else f"{name} × contact_multiplier"
        raise InputError(
            f"{scaled} must be at most {limit_name}, {limit[too_high][0]:,.10g}, "
            f"not {_first(highest, too_high)}."
        )


def in_range(name: str, value: ArrayLike) -> Floats:
    """Return an argument of `simulate` as an array, or raise an error that names it."""
    try:
        array = np.require(value, np.float64, ["ALIGNED", "ENSUREARRAY"])
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number or numbers, not {value!r:.60}.") from None
    if array.size == 0:
        raise InputError(f"{name} is empty. Give it at least one value.")
    low, high = _RANGES[name]
    if not (low <= array.min() and array.max() <= high):
        outside = ~((low <= array) & (array <= high))
        raise InputError(f"{name} must be from {low} to {high:,}, not {_first(array, outside)}.")
    if name in _COUNTS and (fractional := array != np.floor(array)).any():
        raise InputError(f"{name} must be a whole number, not {_first(array, fractional)}.")
    return array


def _first(values: Floats, faulty: NDArray[np.bool_]) -> str:
    """The first faulty value, with its index if there are several values."""
    index = np.argwhere(np.atleast_1d(faulty))[0]
    value = np.broadcast_to(values, faulty.shape)[faulty][0]
    return f"{value:.15g}" + (
        f" (at index {', '.join(map(str, index))})" if faulty.size > 1 else ""
    )


def _multiplier(value: ArrayLike | None, days: int) -> Floats:
    if value is None:
        return np.ones(())
    multiplier = in_range("contact_multiplier", value)
    if multiplier.ndim not in (1, 2) or multiplier.shape[-1] != days:
        raise InputError(
            f"contact_multiplier needs a value for each day, in shape ({days},) or (runs, {days}), "
            f"not {multiplier.shape}."
        )
    return multiplier


def _run_count(values: dict[str, Floats], multiplier: Floats, runs: int | None) -> int:
    for name, value in values.items():
        if value.ndim > 1:
            raise InputError(f"{name} must be one value, or one a run, not of shape {value.shape}.")
    lengths = {name: len(value) for name, value in values.items() if value.ndim == 1}
    if multiplier.ndim == 2:
        lengths["contact_multiplier"] = len(multiplier)
    if runs is not None:
        lengths["runs"] = whole_number("runs", runs, 1, MAX_RUN_DAYS)
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} gives {length:,}" for name, length in lengths.items())
        raise InputError(f"The number of runs is unclear: {found}. Give one value, or one a run.")
    return max(lengths.values(), default=1)


def _start(values: dict[str, Floats], prevalence: ArrayLike | None) -> dict[str, Floats]:
    """The states before day 1, in arrays of their own. `prevalence` is as the caller gave it."""
    population, has_exposed = values["population"], "incubation_days" in values
    if "exposed" in values and not has_exposed and values["exposed"].any():
        raise InputError("exposed needs an SEIR model. Give incubation_days too.")
    if ("prevalence" in values) == ("infectious" in values or "exposed" in values):
        raise InputError("Start from either prevalence, or the counts infectious and exposed.")

    start = {name: np.array(values.get(name, 0.0)) for name in ("exposed", "infectious")}
    if prevalence is not None:
        seeds = np.asarray(seed_count(prevalence, population), np.float64)
        if not seeds.all():
            raise InputError(
                f"prevalence {_first(values['prevalence'], seeds == 0)} seeds nobody. "
                "Make it at least 1 / population, or give infectious."
            )
        start["exposed" if has_exposed else "infectious"] = seeds

    susceptible = population - values["recovered"] - start["exposed"] - start["infectious"]
    if susceptible.min() < 0:
        raise InputError(
            "exposed + infectious + recovered must be at most the population, "
            f"not {_first(population - susceptible, susceptible < 0)}."
        )
    return start | {"susceptible": susceptible}
