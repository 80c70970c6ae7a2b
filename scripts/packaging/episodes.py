"""Episodes to train the heads on: a file as a user might have held it, and some forecast dates."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
from real_series import Source, smoothed, varied, with_other_past

import abm_sandwich as sw
from abm_sandwich.calibration.knowledge import Knowledge
from abm_sandwich.data.panel import Origins, Panel
from abm_sandwich.forecasting.calibration import Calibration
from abm_sandwich.forecasting.hindcast import hindcast
from abm_sandwich.heads.tasks import PAST_DRAWS, Mechanistic, Tasks
from abm_sandwich.model.diseases import DISEASES
from abm_sandwich.model.model import PRESET_FOR_STEP
from abm_sandwich.process.advance import YEAR_DAYS
from abm_sandwich.process.worlds import simulate_worlds

EPOCH = dt.date(1970, 1, 1)
# An episode's forecasts come from this many weeks in a row, which share their checks of the fit.
ORIGIN_WEEKS = 10
FORECAST_PLACES = 8
MOST_PLACES = 60
# The usual and the longest horizon, and the steps of it that one example holds, by days in a step.
HORIZONS = {1: (14, 28), 7: (4, 26)}
STEPS = 4
LONG_SHARE = 0.2
SHORT_HISTORY_SHARE = 0.35
# The shares of episodes whose earlier years are unlike the last, and whose first count is partial.
OTHER_PAST_SHARE = 0.5
PARTIAL_START_SHARE = 0.3
# An episode with smaller counts than this is kept less often: they have less to teach.
AMPLE_COUNT = 60
# Simulated outbreaks are used from the first of these ages on, and fully from the second. Younger
# ones are left to the real series: many look like plain growth, and then stall.
OUTBREAK_WEEKS = {1: (3.2, 3.6), 7: (3, 8)}
BURN_IN_WEEKS = 78
WORLD_WEEKS = 6 * 52


@dataclass(frozen=True)
class Episode:
    source: str
    panel: Panel
    disease: str | None
    mechanistic: Mechanistic
    hidden: tuple[str, ...]

    def tasks(self) -> Tasks:
        tasks = Tasks.of(self.panel, self.mechanistic, self.disease).without(*self.hidden)
        # FluSight has one season before the cut-off, whose dates a network would learn by heart.
        return tasks.without("season", "holidays") if self.source.startswith("flusight") else tasks


def simulated_worlds(step_days: int, count: int, rng: np.random.Generator) -> list[Source]:
    """Worlds with seasons. In most, transmission peaks in the northern winter."""
    model = sw.Model.preset("worlds")
    if step_days == 1:
        weekdays = sw.Model.preset("daily").priors["weekday_effect"]
        model = replace(model, step_days=1, priors={**model.priors, "weekday_effect": weekdays})
    weeks = WORLD_WEEKS if step_days == 7 else WORLD_WEEKS // 2
    worlds = simulate_worlds(model, count, BURN_IN_WEEKS + weeks, rng)
    sources = []
    for counts, people, peaks in zip(
        worlds.counts, worlds.values["population"], worlds.values["season_peak"], strict=True
    ):
        winter = rng.normal(0, 25) if rng.random() < 0.7 else rng.uniform(0, YEAR_DAYS)
        first = round(10 * YEAR_DAYS + winter - peaks[0]) + 7 * BURN_IN_WEEKS
        counts = counts[:, BURN_IN_WEEKS * model.week :]
        if rng.random() < 0.4:
            # Other causes of the same symptoms.
            background = counts.mean(axis=1, keepdims=True) * np.exp(rng.uniform(-3.5, 0))
            counts = counts + rng.poisson(background * rng.lognormal(0, 0.08, counts.shape))
        sources.append(Source("simulated/worlds", "", counts, people, first, step_days))
    return sources


def simulated_outbreaks(step_days: int, kind: str, rng: np.random.Generator) -> Source:
    """Unrelated outbreaks from their first case: the default model's, "plain" or "endemic"."""
    model = sw.Model.preset(PRESET_FOR_STEP[step_days])
    priors = {"population": {"loguniform": [500, 1e8]}, "prevalence": {"loguniform": [1e-7, 1e-4]}}
    if kind != "outbreaks":
        slight = {"loguniform": [0.003, 0.1]}
        priors |= {"drift": 0, "waning": 0, "noise": slight, "slow_noise": {"uniform": [0, 0.03]}}
        priors |= {"reported_share": {"piecewise": [[0, 0.02], [0.7, 1], [1, 1]]}}
        priors |= {"population": {"loguniform": [5e3, 1e8]}}
        priors |= {"weekday_effect": slight} if step_days == 1 else {}
        model = replace(model, reporting={"outlier_share": 0, "backlog_share": 0.03})
    if kind == "endemic":
        priors |= {"waning": {"loguniform": [1e-4, 1e-2]}, "drift": {"uniform": [0, 0.01]}}
        priors |= {"reported_share": {"loguniform": [1e-4, 0.1]}}
        priors |= {"population": {"loguniform": [1e5, 1e7]}}
    world = {"places": 4 * FORECAST_PLACES, "unrelated_share": 1}
    model = replace(model, priors={**model.priors, **priors}, world=world, focus=())
    worlds = simulate_worlds(model, 1, 24 if step_days == 1 else 60, rng)
    name = f"simulated/{kind}"
    first = int(rng.integers(3_000, 18_000))
    return Source(name, "", worlds.counts[0], worlds.values["population"][0], first, step_days)


def episode_of_outbreaks(
    source: Source, calibrator: sw.Calibrator, rng: np.random.Generator
) -> Episode | None:
    """Outbreaks, mostly seen alone, at dates on which they are active."""
    panel, week = _panel(source, source.counts, source.populations, 0), 7 // source.step_days
    last_weeks = np.cumsum(source.counts, axis=1)
    last_weeks[:, 2 * week :] -= last_weeks[:, : -2 * week].copy()
    age = (np.cumsum(source.counts, axis=1) > 0).cumsum(axis=1) / week
    is_old = np.interp(age, OUTBREAK_WEEKS[source.step_days], (0, 1))
    chance = (last_weeks >= 5) * is_old / np.maximum(age, 8)
    chance[:, -HORIZONS[source.step_days][0] :] = 0
    if np.count_nonzero(chance) < 60:
        return None
    cells = rng.choice(chance.size, 60, replace=False, p=chance.ravel() / chance.sum())
    origins = Origins(*np.divmod(cells, chance.shape[1]))
    hidden = ("holidays", *("others", "others' years") * (rng.random() < 0.8))
    return _episode(source.name, panel, origins, None, hidden, calibrator, rng)


def episode_of_rises(
    sources: list[Source], calibrator: sw.Calibrator, rng: np.random.Generator
) -> Episode:
    """Real daily series that have just risen, each as a new outbreak of 10 to 50 days.

    Only the counts up to the origin choose them, so what follows is a fair sample.
    """
    longest, reach = 50, HORIZONS[1][1]
    snippets, people = np.full((60, longest + reach), np.nan), np.empty(60)
    for row in range(len(snippets)):
        days = np.empty(0)
        while not days.size:
            source = sources[rng.integers(len(sources))]
            place = rng.integers(len(source.counts))
            counts = np.nan_to_num(source.counts[place])
            weeks = np.convolve(counts, np.ones(7))[: len(counts) - reach]
            now, before, earlier = weeks[14:], weeks[7:-7], weeks[:-14]
            # Sources with few places are chosen less often, or their few waves would be all.
            if rng.random() < len(source.counts) / 30:
                days = 14 + np.flatnonzero(
                    (now > 1.4 * before) & (now > 2.5 * earlier) & (before > 20)
                )
        day, age = rng.choice(days), int(10 + 40 * rng.random() ** 1.5)
        if rng.random() < 0.7:
            size = min(np.exp(rng.uniform(4, 8)) / weeks[day], 1)
            counts = rng.poisson(size * smoothed(counts[None])[0])
        seen = counts[max(day + 1 - age, 0) : day + 1 + reach]
        snippets[row, -len(seen) :] = seen
        people[row] = np.clip(seen[:-reach].sum() * np.exp(rng.uniform(4, 10)), 1e3, 1e9)
    panel = _panel(source, snippets, people, 0)
    origins = Origins(np.arange(len(panel)), np.full(len(panel), longest - 1))
    hidden = ("holidays", "season", "others", "others' years")
    return _episode("rises", panel, origins, None, hidden, calibrator, rng)


def episode_of(
    source: Source, calibrator: sw.Calibrator, rng: np.random.Generator
) -> Episode | None:
    """Some of a source's places, for some years or some weeks up to a few forecast dates."""
    week, (places, points) = 7 // source.step_days, source.counts.shape
    dates = ORIGIN_WEEKS * max(FORECAST_PLACES // (2 * places), 1)
    last = int(rng.integers(2 * week, points + (dates - 1) * week - 1))
    positions = last - week * np.arange(dates)
    is_short = rng.random() < SHORT_HISTORY_SHARE
    history = int(40 * rng.random() ** 1.5) - 3 if is_short else rng.integers(40, 330)
    start = max(int(positions[-1] - history * week), 0)
    positions = positions[(positions >= start + week) & (positions < points - 1)] - start
    counts = source.counts[:, start : last + HORIZONS[source.step_days][1] + 1]

    active = np.flatnonzero(np.nansum(counts[:, positions], axis=1) > 0)
    if not len(active):
        return None
    size = MOST_PLACES if rng.random() < 0.6 else int(np.exp(rng.uniform(1.1, np.log(MOST_PLACES))))
    rows = rng.permutation(active)[:size]
    counts = counts[rows].astype(float)
    if not source.name.startswith("simulated"):
        counts = varied(source, counts, rng)
    usual = np.quantile(np.nan_to_num(counts[:, positions]).mean(axis=1), 0.8) * week
    if rng.random() > np.clip(usual / AMPLE_COUNT, 0.02, 1) ** 0.5:
        return None
    if rng.random() < OTHER_PAST_SHARE:
        counts = with_other_past(counts, positions[-1] - 26 * week, week, rng)
    if is_short and rng.random() < PARTIAL_START_SHARE:
        # A new reporting system seldom has all of its first week.
        shares = rng.random((len(rows), 1)) ** rng.uniform(0.1, 1)
        counts[:, :week] = np.round(counts[:, :week] * shares)
    # Where the corpus has no population, one is made up from the counts before the first origin.
    known, so_far = source.populations[rows], np.nan_to_num(counts[:, : positions[-1] + 1])
    guess = (so_far.max(axis=1) * week + 5) * np.exp(rng.uniform(6, 10))
    people = np.clip(np.where(np.isnan(known), guess, known), 100, 1.4e9)

    # Larger counts weigh more in scores, and tell more of the epidemic.
    sizes = (np.nansum(counts[:, positions], axis=1) + 1) ** 0.25
    chosen = rng.choice(len(rows), min(FORECAST_PLACES, len(rows)), False, sizes / sizes.sum())
    origins = Origins(chosen.repeat(len(positions)), np.tile(positions, len(chosen)))
    origins = origins[~np.isnan(counts[origins.rows, origins.positions])]
    if not len(origins):
        return None
    disease = source.disease if source.disease in DISEASES and rng.random() < 0.35 else None
    panel = _panel(source, counts, people, start)
    hidden = ("holidays",) * source.name.startswith("simulated")
    return _episode(source.name, panel, origins, disease, hidden, calibrator, rng)


def episode_of_strangers(
    source: Source, calibrator: sw.Calibrator, rng: np.random.Generator
) -> Episode | None:
    """Simulated places that have nothing to do with a real wave in the places beside them."""
    week, places = 7 // source.step_days, FORECAST_PLACES
    guests = simulated_outbreaks(source.step_days, rng.choice(["plain", "endemic"]), rng)
    longest = min(guests.counts.shape[1], source.counts.shape[1])
    points = int(rng.integers(min(16 * week, longest), longest + 1))
    positions = points - 1 - week * np.arange(4, 4 + ORIGIN_WEEKS // 2)
    # Of a few stretches, the one in which the hosts had lately changed most.
    starts = rng.integers(source.counts.shape[1] - points + 1, size=15)
    totals = np.log(np.convolve(np.nansum(source.counts, axis=0), np.ones(week)) + 20)
    changes = totals[starts + positions[-1]] - totals[starts + positions[-1] - 6 * week]
    start = int(starts[np.argmax(np.maximum(changes, -changes / 3))])
    hosts = source.counts[:, start : start + points]
    hosts = rng.permutation(hosts[np.nansum(hosts, axis=1) > 0])[: rng.integers(10, MOST_PLACES)]
    if len(hosts) < places:
        return None

    is_active = guests.counts[:, -8 * week : -4 * week].sum(axis=1) > 2
    chances = np.where(is_active, 1, 0.1)
    chosen = rng.choice(len(chances), places, replace=False, p=chances / chances.sum())
    counts = np.vstack([guests.counts[chosen, -points:], varied(source, hosts, rng)])
    people = np.r_[guests.populations[chosen], np.full(len(hosts), 1e6)]
    origins = Origins(np.arange(places).repeat(len(positions)), np.tile(positions, places))
    panel = _panel(source, counts, people, start)
    return _episode("simulated/strangers", panel, origins, None, (), calibrator, rng)


def _panel(source: Source, counts: np.ndarray, people: np.ndarray, start: int) -> Panel:
    first = EPOCH + dt.timedelta(source.first_day + start * source.step_days)
    return Panel.of(
        sw.Epicurve(series, first, source.step_days, str(row), int(population))
        for row, (series, population) in enumerate(zip(counts, people, strict=True))
    )


def _episode(
    name: str,
    panel: Panel,
    origins: Origins,
    disease: str | None,
    hidden: tuple[str, ...],
    calibrator: sw.Calibrator,
    rng: np.random.Generator,
) -> Episode:
    horizon = HORIZONS[panel.step_days][int(rng.random() < LONG_SHARE)]
    calibration = Calibration(calibrator, Knowledge(disease=disease), PAST_DRAWS)
    mechanistic = Mechanistic.of(hindcast(panel, origins, horizon, calibration))
    columns = rng.random((len(origins), horizon)).argsort(axis=1)[:, :STEPS]
    return Episode(name, panel, disease, mechanistic.at_steps(columns), hidden)
