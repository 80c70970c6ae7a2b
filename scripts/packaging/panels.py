"""Panels to train on: files as users might have held them, real and simulated, with what followed.

Every panel spans `WEEKS`: a history, the weeks from which forecasts are made, and their future.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import simulated_series as simulated
from real_series import OUTBREAK_CASES, Source
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from abm_sandwich.heads.corrector import REACH
from abm_sandwich.heads.inputs import HISTORY_WEEKS
from abm_sandwich.process.seasons import YEAR_DAYS

READ_WEEKS = 56
# No forecast is made from the first of those, which lack the weeks before them.
UNUSED_WEEKS = 8
FIRST = HISTORY_WEEKS + UNUSED_WEEKS
PRESENT = HISTORY_WEEKS + READ_WEEKS
WEEKS = PRESENT + REACH[7]
TOLD_AS = {"influenza": "flu", "covid19": "covid"} | {
    name: name for name in ("rsv", "measles", "pertussis", "dengue", "ebola", "zika", "cholera")
}
# Textbook epidemics are forecast from this report on. Before it, many a real one looks the same.
TEXTBOOK_CASES = 200
# An irregular year is off by these standard deviations, in weeks and in logs, times a factor that
# is uniform in the range.
YEAR_SHIFT_WEEKS, YEAR_SIZE, IRREGULARITY = 6, 0.6, (0.3, 1.5)


@dataclass(frozen=True, eq=False)
class Series:
    """Reports (streams, places, points) over `WEEKS`, which end on the `last_days` (places,).

    Forecasts are made from the week `first` on. `has_holidays` is false for simulated series.
    `knowledge` is what a user might tell the calibrator. With a `file_size`, each so many places in
    a row make a file of their own.
    """

    name: str
    counts: np.ndarray
    lateness: np.ndarray
    populations: np.ndarray
    last_days: np.ndarray
    has_holidays: bool
    first: int = FIRST
    knowledge: dict[str, Any] = field(default_factory=dict)
    file_size: int | None = None


class RealPanels:
    """Draws panels from real sources, by one rule: in proportion to the cube root of their size.

    The rule chooses a collection, and then one of its sources.
    """

    def __init__(self, sources: list[Source], rng: np.random.Generator) -> None:
        self.sources, self.rng = sources, rng
        self._is_daily = np.array([source.step_days == 1 for source in sources])
        self._ongoing = self._chances([np.sum(s.weekly.counts >= OUTBREAK_CASES) for s in sources])
        self._new = self._chances([len(source.onsets) for source in sources])
        self._by_week = {s: (s.sizes**0.25).sum(axis=(0, 1)) for s in sources}

    def ongoing(self, streams: int, places: int, step_days: int) -> Series:
        """Up to so many streams and places of one source. Only their past chooses them."""
        rng, source = self.rng, self._source(self._ongoing, step_days)
        # A panel may begin before its source does.
        by_week = np.pad(self._by_week[source][:-4], (UNUSED_WEEKS, 0), mode="edge") + 1e-9
        week = _choice(by_week, rng) - UNUSED_WEEKS
        sizes = source.sizes[:, :, min(max(week, 8), source.sizes.shape[2] - 1)] ** 0.25 + 1e-6
        chosen = _some(sizes.sum(axis=1), streams, rng)
        chosen = chosen[sizes[chosen].max(axis=1) > 1e-3 * sizes[chosen].max()]
        rows = _some(sizes[chosen[0]], places, rng)
        if rng.random() < 0.3:
            # Neighbours in a file are the age groups of one place, or the towns of one region.
            rows = (rows[0] + np.arange(len(rows))) % sizes.shape[1]
        counts, last_day = self._cut(source, np.ix_(chosen, rows), week - FIRST, step_days)
        counts = self._varied(counts, step_days)
        days = np.full(len(rows), last_day)
        lateness, people = source.lateness[chosen], source.populations[rows]
        told = {"disease": TOLD_AS[source.disease]} if source.disease in TOLD_AS else {}
        return Series(source.collection, counts, lateness, people, days, True, FIRST, told)

    def outbreaks(self, places: int, step_days: int) -> Series:
        """Unrelated outbreaks, each from its first case, and forecast from its tenth."""
        parts, people, days = [], [], []
        for _ in range(places):
            source = self._source(self._new, step_days)
            stream, row, week = source.onsets[self.rng.integers(len(source.onsets))]
            counts, day = self._cut(source, np.ix_([stream], [row]), week - FIRST - 1, step_days)
            parts.append(counts)
            people.append(source.populations[row])
            days.append(day)
        counts = from_first_case(np.concatenate(parts, axis=1), step_days, self.rng)
        return Series(
            "outbreaks",
            counts,
            np.zeros(1),
            np.array(people),
            np.array(days),
            True,
            FIRST + 1,
            {},
            1,
        )

    def _chances(self, sizes: list[int]) -> np.ndarray:
        roots, totals, shares = np.cbrt(sizes), Counter[str](), Counter[str]()
        for source, size, root in zip(self.sources, sizes, roots, strict=True):
            totals[source.collection] += size
            shares[source.collection] += root
        return roots * [
            np.cbrt(totals[s.collection]) / (shares[s.collection] or 1) for s in self.sources
        ]

    def _source(self, chances: np.ndarray, step_days: int) -> Source:
        # Nearly all daily series are of COVID-19, so half of the daily panels may be of any source.
        if step_days == 1 and self.rng.random() < 0.5:
            chances = chances * self._is_daily
        return self.sources[_choice(chances, self.rng)]

    def _cut(
        self, source: Source, rows: tuple[np.ndarray, ...], start: int, step_days: int
    ) -> tuple[np.ndarray, int]:
        """The `WEEKS` from the week `start` of a source, and their last day."""
        source = source.weekly if step_days == 7 else source
        week = 7 // source.step_days
        shift = int(self.rng.integers(7)) if step_days == 1 else 0
        first = start * week - shift * (week == 7)
        known = source.counts[..., max(first, 0) : first + WEEKS * week][rows]
        counts = np.full((*known.shape[:2], WEEKS * week), np.nan, np.float32)
        counts[..., max(-first, 0) :][..., : known.shape[2]] = known
        last_day = source.first_day + (first + WEEKS * week - 1) * source.step_days
        if source.step_days > step_days:
            counts, last_day = np.roll(self._by_day(counts), shift, axis=2), last_day - shift
        return counts, last_day

    def _by_day(self, weekly: np.ndarray) -> np.ndarray:
        """Daily reports of the epidemics in weekly counts, of which the last years are kept."""
        rng, kept = self.rng, weekly[..., -simulated.DAILY_WEEKS :]
        is_known, days = (
            ~np.isnan(kept).repeat(7, axis=2),
            np.nan_to_num(kept).repeat(7, axis=2) / 7,
        )
        rates = gaussian_filter1d(days, 4) / np.maximum(gaussian_filter1d(is_known * 1.0, 4), 0.1)
        counts = np.full((*weekly.shape[:2], 7 * WEEKS), np.nan, np.float32)
        for stream, rate, known in zip(counts, rates, is_known, strict=True):
            values = simulated.noise_of(len(rate), rng) | {
                "reported_share": np.full(len(rate), 0.1)
            }
            reports = simulated.reported(10 * rate, values, 1, rng.random(), rng)
            stream[:, -rate.shape[1] :] = np.where(known, reports, np.nan)
        return counts

    def _varied(self, counts: np.ndarray, step_days: int) -> np.ndarray:
        """The same epidemics made steeper or flatter, and seen through fewer or more cases.

        Real series hold few independent seasons, which a network would learn by heart.
        """
        rng, week = self.rng, 7 // step_days
        if rng.random() < 0.3:
            return counts
        is_known = ~np.isnan(counts)
        known, memory = np.nan_to_num(counts), 0.4 ** (1 / week)
        # The wave is a running mean of the past, so no count comes to tell of the next.
        total, weight = (lfilter([1 - memory], [1, -memory], v) for v in (known, is_known))
        wave = total / (weight + 1e-9) + 0.5 / week
        low, high = np.quantile(wave[..., ::week], (0.3, 0.95), axis=2, keepdims=True)
        # A syndrome is a disease on a background, so the flatter a series the steeper it may get.
        steepest = np.clip(2 / np.log(np.median(high / low, axis=1, keepdims=True) + 1), 0.3, 1.2)
        factors = np.minimum(wave / high, 3) ** (rng.uniform(-0.2, 1) * steepest)
        factors *= np.exp(rng.uniform(-1.5, 0.7, (len(counts), 1, 1)))
        factors *= simulated.wandering(*counts.shape[1:], step_days, rng)
        times = np.floor(factors)
        counts = counts.copy()
        counts[is_known] = (times * known)[is_known] + rng.binomial(
            known[is_known].astype(np.int64), (factors - times)[is_known]
        )
        return counts


class SimulatedPanels:
    """Draws panels from simulated worlds and outbreaks, whose reports are made afresh each time."""

    def __init__(self, worlds: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.worlds = [
            w for _ in range(worlds // 100) for w in simulated.recurrent_worlds(100, rng)
        ]
        self._peaks = np.array([world.season_peak for world in self.worlds])
        self._outbreaks = [simulated.new_outbreaks(3 * worlds, rng, kind) for kind in (False, True)]

    def ongoing(self, streams: int, places: int, step_days: int) -> Series:
        """A world's places, in which a second strain may go round beside the first."""
        rng, week = self.rng, 7 // step_days
        world = self.worlds[rng.integers(len(self.worlds))]
        rows = np.sort(rng.permutation(len(world.cases[7]))[:places])
        cases, people = world.cases[step_days][rows], world.values["population"][rows]
        if rng.random() < 0.35:
            apart = (self._peaks - world.season_peak + YEAR_DAYS / 2) % YEAR_DAYS - YEAR_DAYS / 2
            other = self.worlds[_choice(np.exp(-((apart / 45) ** 2)), rng)]
            second = other.cases[step_days][rows] / other.values["population"][rows, None]
            second *= cases.mean() / people.mean() / (second.mean() + 1e-12) * rng.uniform(0.2, 1)
            cases = cases + second * people[:, None]
        spare = int(rng.integers(simulated.WORLD_WEEKS - WEEKS if week == 1 else 7))
        cases = cases[:, : cases.shape[1] - spare][:, -WEEKS * week :]
        lateness = rng.choice(3, streams, p=(0.5, 0.35, 0.15))
        counts = np.full((streams, len(rows), WEEKS * week), np.nan, np.float32)
        for stream, late in zip(counts, lateness, strict=True):
            # The first weeks lack the delayed cases of those before them.
            reports = simulated.stream_of(cases, late, step_days, rng)[:, 4 * week :]
            stream[:, -reports.shape[1] :] = reports
        days = np.full(len(rows), world.last_day - spare * step_days)
        return Series("simulated worlds", counts, lateness * 1.0, people, days, False)

    def outbreaks(self, places: int, step_days: int) -> Series:
        """Outbreaks of like diseases, each from its first report. Half are textbook ones."""
        rng, week, is_textbook = self.rng, 7 // step_days, int(self.rng.integers(2))
        made, least = self._outbreaks[is_textbook], (OUTBREAK_CASES, TEXTBOOK_CASES)[is_textbook]
        totals = made.cases[7][:, :26].cumsum(axis=1) * made.values["reported_share"][:, None]
        rows = np.flatnonzero(totals[:, -1] >= least)
        names = ("reported_share", "infectious_days", "latent_days")
        logs = np.log([made.values[name][rows] + (name == "latent_days") for name in names])
        rows = rows[
            np.argsort(np.abs(logs.T - logs[:, rng.integers(len(rows))]).max(axis=1))[:places]
        ]
        # An outbreak may be counted in several groups, such as ages, that rise and fall together.
        groups = int(rng.choice((1, 4, 10), p=(0.5, 0.35, 0.15)))
        rows = rows[: places // groups].repeat(groups)
        parts = rng.dirichlet(np.full(groups, 2), places // groups).ravel()
        values = {name: value[rows] for name, value in made.values.items()}
        cases = made.cases[step_days][rows] * parts[:, None]
        reports = simulated.reported(cases, values, step_days, 0, rng)
        shifts = rng.integers(week, size=places // groups).repeat(groups)
        starts = (FIRST - np.argmax(totals[rows] >= least, axis=1)) * week + shifts
        counts = np.full((1, places, WEEKS * week), np.nan, np.float32)
        for series, own, start in zip(counts[0], reports, starts, strict=True):
            series[start:][: len(own)] = own
        counts = from_first_case(counts, step_days, rng)
        days = rng.uniform(0, YEAR_DAYS, places // groups).repeat(groups)
        told = {name: (values[name].min(), values[name].max()) for name in names}
        people = np.maximum(values["population"] * parts, 100)
        return Series(
            "simulated outbreaks", counts, np.zeros(1), people, days, False, FIRST, told, groups
        )


def from_first_case(counts: np.ndarray, step_days: int, rng: np.random.Generator) -> np.ndarray:
    """Start each outbreak at its first case of the last months, or some weeks of zeros before."""
    week, position = 7 // step_days, np.arange(counts.shape[2])
    first = np.argmax((counts > 0) & (position >= (FIRST - 12) * week), axis=2)
    first -= rng.integers(26 * week, size=first.shape) * (rng.random(first.shape) < 0.3)
    return np.where(position >= first[..., None], counts, np.nan)


def with_other_past(counts: np.ndarray, week: int, rng: np.random.Generator) -> np.ndarray:
    """Move each earlier year in time and in size.

    The long series that we hold are mostly regular ones. A user's earlier years may have had other
    strains, other testing or a pandemic, and the trunk must trust them only where they agree.
    """
    varied, strength = counts.copy(), rng.uniform(*IRREGULARITY)
    stop = (FIRST - int(rng.integers(4, 14))) * week
    for end in range(stop, 0, -52 * week):
        points = np.arange(max(end - 52 * week, 0), end)
        shift = week * round(rng.normal(0, YEAR_SHIFT_WEEKS * strength))
        moved = counts[..., np.clip(points + shift, 0, stop - 1)]
        varied[..., points] = np.round(moved * rng.lognormal(0, YEAR_SIZE * strength))
    return varied


def with_stream(series: Series, counts: np.ndarray, rng: np.random.Generator) -> Series:
    """Add a stream (places, points) that has nothing to do with the others."""
    added = np.full_like(series.counts[:1], np.nan)
    added[0, : len(counts)] = counts[: added.shape[1]]
    lateness = np.append(series.lateness, rng.choice(series.lateness) * rng.integers(2))
    return replace(series, counts=np.concatenate([series.counts, added]), lateness=lateness)


def _choice(weights: np.ndarray, rng: np.random.Generator) -> int:
    totals = weights.cumsum()
    return int(np.searchsorted(totals, rng.random() * totals[-1]))


def _some(weights: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Choose up to `most` without replacement, the heavier ones more often."""
    return np.argsort(rng.exponential(size=len(weights)) / weights)[:most]
