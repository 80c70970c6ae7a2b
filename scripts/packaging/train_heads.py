"""Rebuild the heads that ship in the package, from simulated worlds and from real series.

It reads the real series from the folder in ABM_SANDWICH_DATA, and needs the packaged calibrators.
"""

import argparse
import os
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import episodes
import numpy as np
from joblib import Parallel, delayed
from real_series import CUTOFF, Source, read_sources

import abm_sandwich as sw
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.corrector import PACKAGED
from abm_sandwich.heads.network import HEADS, ML_ALONE
from abm_sandwich.heads.tasks import Tasks
from abm_sandwich.model.model import PRESET_FOR_STEP
from abm_sandwich.training.heads import Schedule, new_head, trained_head

STEP_DAYS = {"weekly": 7, "daily": 1}
EPISODES = {7: 6_000, 1: 4_500}
SCHEDULES = {7: Schedule(steps=1_000), 1: Schedule(steps=800)}
# The share of episodes of each kind, by the days in a step.
KINDS = {
    7: {"real": 0.7, "worlds": 0.26, "outbreaks": 0.025, "plain": 0.015},
    1: {"real": 0.77, "rises": 0.12, "worlds": 0.04, "outbreaks": 0.02, "plain": 0.05},
}
# Sources give episodes in proportion to the root of their size, times this. Most forecasts are of
# respiratory diseases today, and most of the corpus is of other diseases long ago.
EMPHASIS = {"tycho_us": 0.5, "ilinet": 2.2, "italy_ili": 2, "flusight": 0.6, "jhu_covid_daily": 0.4}
# Examples of these kinds are drawn more or less often, and so are those of three weeks or less. The
# simulated outbreaks act as the prior that clean growth goes on.
WEIGHTS = {
    "simulated/worlds": 1.7,
    "simulated/strangers": 2,
    "simulated/outbreaks": 0.4,
    "simulated/plain": 0.5,
}
YOUNG_WEIGHT = 3
# Where those fall, nothing real speaks against them, and the real series have few clean falls.
FALLING_WEIGHT = 3
EPISODES_A_JOB = 100
# One job in so many makes places that do not follow those beside them.
STRANGERS_EVERY = 20
# Users' data come from systems that the heads have never met. So the blend is fitted on these
# sources, with heads that were trained without them.
HELD_OUT = {
    7: ("flusight", "italy_ili", "canada", "outbreaks", "respinow_syndromic", "tycho_us/pertussis"),
    1: ("canada", "outbreaks"),
}
MOST_HELD_OUT = 20_000


def real_sources(step_days: int) -> list[Source]:
    sources = list(read_sources(Path(os.environ["ABM_SANDWICH_DATA"])))
    if step_days == 7:
        return [source if source.step_days == 7 else source.weekly() for source in sources]
    return [source for source in sources if source.step_days == 1]


def make_episodes(step_days: int, sources: list[Source], job: int) -> list[episodes.Episode]:
    rng = np.random.default_rng([step_days, job])
    calibrator = sw.calibrator_for(sw.Model.preset(PRESET_FOR_STEP[step_days]))
    sizes = np.array([np.count_nonzero(s.counts > 0) ** 0.5 for s in sources])
    sizes *= [EMPHASIS.get(source.name.partition("/")[0], 1) for source in sources]
    kinds = rng.choice(list(KINDS[step_days]), EPISODES_A_JOB, p=list(KINDS[step_days].values()))
    if job % STRANGERS_EVERY == STRANGERS_EVERY - 1:
        kinds = np.full(2 * EPISODES_A_JOB, "strangers")
    worlds = episodes.simulated_worlds(step_days, max(np.sum(kinds == "worlds"), 1), rng)
    made = []
    for kind in kinds:
        episode = None
        while episode is None:
            if kind in ("outbreaks", "plain"):
                source = episodes.simulated_outbreaks(step_days, kind, rng)
                episode = episodes.episode_of_outbreaks(source, calibrator, rng)
            elif kind == "strangers":
                source = sources[rng.choice(len(sources), p=sizes / sizes.sum())]
                episode = episodes.episode_of_strangers(source, calibrator, rng)
            elif kind == "rises":
                episode = episodes.episode_of_rises(sources, calibrator, rng)
            else:
                pool, chances = (sources, sizes / sizes.sum()) if kind == "real" else (worlds, None)
                episode = episodes.episode_of(
                    pool[rng.choice(len(pool), p=chances)], calibrator, rng
                )
        made.append(episode)
    return made


def make_tasks(step_days: int, sources: list[Source], job: int) -> tuple[Tasks, np.ndarray]:
    """One job's tasks, and the source of each."""
    made = make_episodes(step_days, sources, job)
    parts = [episode.tasks() for episode in made]
    return Tasks.joined(parts), np.repeat([e.source for e in made], list(map(len, parts)))


def train(step_days: int, parallel: Parallel) -> sw.Corrector:
    sources = real_sources(step_days)
    jobs = range(EPISODES[step_days] // EPISODES_A_JOB)
    parts, names = zip(
        *parallel(delayed(make_tasks)(step_days, sources, j) for j in jobs), strict=True
    )
    return fit(step_days, Tasks.joined(parts), np.concatenate(names), parallel)


def fit(step_days: int, tasks: Tasks, names: np.ndarray, parallel: Parallel) -> sw.Corrector:
    is_held_out = np.any([np.char.startswith(names, source) for source in HELD_OUT[step_days]], 0)
    probe = trained(step_days, tasks[~is_held_out], names[~is_held_out], HEADS, parallel)
    held_out = tasks[is_held_out][:: is_held_out.sum() // MOST_HELD_OUT + 1]
    blend = probe.blend.fitted(probe.changes(held_out), held_out)
    return replace(trained(step_days, tasks, names, (*HEADS, ML_ALONE), parallel), blend=blend)


def trained(
    step_days: int, tasks: Tasks, names: np.ndarray, heads: tuple[str, ...], parallel: Parallel
) -> sw.Corrector:
    """These heads after training, with an even blend."""
    schedule, chances = SCHEDULES[step_days], chances_of(tasks, names)
    networks = parallel(
        delayed(trained_head)(head, new_head(head, tasks, seed), tasks, schedule, seed, chances)
        for seed, head in enumerate(heads)
    )
    return sw.Corrector(
        step_days=step_days,
        features=tasks.names,
        step_features=tasks.step_names,
        networks=dict(zip(heads, networks, strict=True)),
        blend=Blend(dict.fromkeys(("abm", *HEADS), 1 / (1 + len(HEADS)))),
        data_end=CUTOFF,
        training={
            "calibrator": sw.calibrator_for(
                sw.Model.preset(PRESET_FOR_STEP[step_days])
            ).fingerprint,
            "tasks": dict(Counter(names.tolist())),
        },
    )


def chances_of(tasks: Tasks, names: np.ndarray) -> np.ndarray:
    is_young = tasks.features[:, tasks.names.index("own: age")] < np.log(3.5) - 3
    weights = np.array([WEIGHTS.get(name, 1.0) for name in names.tolist()])
    is_outbreak = np.isin(names, ["simulated/outbreaks", "simulated/plain", "simulated/strangers"])
    weights[is_outbreak & (tasks.mechanistic[:, :, 1].mean(axis=1) < -0.25)] = FALLING_WEIGHT
    weights[is_young] *= YOUNG_WEIGHT
    return weights / weights.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=STEP_DAYS)
    parser.add_argument("--out", type=Path, default=PACKAGED)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    if "ABM_SANDWICH_DATA" not in os.environ:
        raise SystemExit("Set ABM_SANDWICH_DATA to the folder of real data.")
    with Parallel(n_jobs=args.jobs, mmap_mode="c") as parallel:
        for name in [args.only] if args.only else STEP_DAYS:
            started = time.perf_counter()
            corrector = train(STEP_DAYS[name], parallel)
            corrector.save(args.out / f"{name}.safetensors")
            print(f"{corrector}: {corrector.blend}, in {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
