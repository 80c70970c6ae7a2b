"""Rebuild the heads that ship in the package, from simulated worlds and from real series.

It reads the real series from the folder in ABM_SANDWICH_DATA, and needs the packaged calibrators.
One trunk is trained first, for daily and weekly counts and with no ABM in the loop. Then the ABM
forecasts further panels, and the three heads and their blend are fitted on those forecasts.
"""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

import examples
import joblib
import numpy as np
from hindcasts import Hindcasts, hindcasts_of
from panels import RealPanels, SimulatedPanels
from real_series import CUTOFF, Source, read_sources

import abm_sandwich as sw
from abm_sandwich.heads.blend import Blend
from abm_sandwich.heads.corrector import PACKAGED
from abm_sandwich.heads.network import HEADS, ML_ALONE
from abm_sandwich.heads.tasks import Tasks
from abm_sandwich.model.model import PRESET_FOR_STEP
from abm_sandwich.progress import progress_bar
from abm_sandwich.training.heads import Schedule, trained_head, with_mechanism
from abm_sandwich.training.trunk import trained_trunk
from abm_sandwich.weight_files import Arrays

Result = TypeVar("Result")

TRUNK_STEPS = 5_000
WORLDS = 3_000
# The batches of panels that the ABM forecasts, by the days in a step. A sixth are held out.
BATCHES = {7: 300, 1: 180}
# The trunk's own head has met hundreds of times more forecasts, so the weekly heads barely move.
# Daily counts are more often of a new outbreak, where it pays to learn when the ABM is right.
SCHEDULES = {
    7: Schedule(steps=250, batch_size=1024, peak_rate=1e-4, new_layers_rate=4e-3),
    1: Schedule(steps=1_000, batch_size=1024, peak_rate=1e-3, new_layers_rate=8e-3),
}


@cache
def real_sources() -> list[Source]:
    return list(read_sources(Path(os.environ["ABM_SANDWICH_DATA"])))


def real_panels(rng: np.random.Generator, held_out: bool = False) -> RealPanels:
    return RealPanels([source for source in real_sources() if source.is_held_out == held_out], rng)


def train_trunk(steps: int, seed: int, uses_abm: bool) -> tuple[Arrays, Arrays]:
    """The trunk, and the head that knows no ABM."""
    rng = np.random.default_rng([seed, 0])
    simulated = SimulatedPanels(WORLDS, rng) if uses_abm else None
    batches = examples.batches(real_panels(rng), simulated, rng)
    with progress_bar("Training the trunk", steps, True) as advance:
        return trained_trunk(batches, steps, seed, lambda loss: advance(1))


def make_hindcasts(calibrator: sw.Calibrator, batches: int) -> list[list[Hindcasts]]:
    """The ABM's forecasts of panels to fit the heads on, and of those that are held out."""
    step_days = calibrator.model.step_days
    rng = np.random.default_rng([step_days, 1])
    groups = (
        (real_panels(rng), SimulatedPanels(WORLDS // 4, rng), batches - batches // 6),
        (real_panels(rng, held_out=True), None, batches // 6),
    )
    return [
        [
            hindcasts_of(examples.examples(real, simulated, step_days, rng), calibrator, rng)
            for _ in range(count)
        ]
        for real, simulated, count in groups
    ]


def fit_heads(alone: sw.Corrector, hindcasts: list[list[Hindcasts]], seed: int) -> sw.Corrector:
    """Fit the three heads, starting from the one that knows no ABM, and then their blend."""
    tasks, held_out = (Tasks.joined([h.tasks(alone.trunk) for h in group]) for group in hindcasts)
    start, schedule = alone.networks[ML_ALONE], SCHEDULES[alone.step_days]
    networks = {
        head: trained_head(head, with_mechanism(head, start), tasks, schedule, 3 * seed + number)
        for number, head in enumerate(HEADS)
    }
    heads = replace(alone, networks=networks | {ML_ALONE: start})
    even = Blend(dict.fromkeys(("abm", *HEADS), 1 / (1 + len(HEADS))))
    names = Counter(name for h in hindcasts[0] for name in h.examples.names[h.rows].tolist())
    return replace(
        heads,
        blend=even.fitted(heads.changes(held_out), held_out),
        training={**alone.training, "tasks": dict(names)},
    )


def without_abm(step_days: int, trunk: Arrays, head: Arrays) -> sw.Corrector:
    """A corrector whose heads all give the forecast of the one that knows no ABM."""
    return sw.Corrector(
        step_days=step_days,
        trunk=trunk,
        networks={name: with_mechanism(name, head) for name in (*HEADS, ML_ALONE)},
        blend=Blend({"abm": 0.0, "mechanistic_penalty": 1.0}),
        data_end=CUTOFF,
    )


def stage(
    folder: Path | None, name: str, make: Callable[..., Result], *arguments: object
) -> Result:
    """Make a stage's result, or take it from the folder if it is there."""
    if folder and (folder / name).exists():
        return joblib.load(folder / name)
    started = time.process_time()
    result = make(*arguments)
    print(f"{name}: {time.process_time() - started:.0f} s of CPU time", flush=True)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        joblib.dump(result, folder / name)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PACKAGED)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=TRUNK_STEPS, help="of the trunk's training")
    parser.add_argument("--batches", type=float, default=1, help="the share of the hindcasts")
    parser.add_argument("--no-abm", action="store_true", help="use neither worlds nor hindcasts")
    parser.add_argument("--cache", type=Path, help="keeps each stage; empty it if the code changes")
    parser.add_argument("--trunk-only", action="store_true", help="stop once it is in the cache")
    args = parser.parse_args()
    if "ABM_SANDWICH_DATA" not in os.environ:
        raise SystemExit("Set ABM_SANDWICH_DATA to the folder of real data.")

    name = f"trunk-{args.seed}-{args.steps}{'-no-abm' * args.no_abm}"
    trunk, head = stage(args.cache, name, train_trunk, args.steps, args.seed, not args.no_abm)
    weekly = None
    for step_days in () if args.trunk_only else (7, 1):
        preset, heads = PRESET_FOR_STEP[step_days], without_abm(step_days, trunk, head)
        if not args.no_abm:
            calibrator = sw.calibrator_for(sw.Model.preset(preset))
            batches = round(BATCHES[step_days] * args.batches)
            name = f"hindcasts-{preset}-{batches}-{calibrator.fingerprint[:12]}"
            hindcasts = stage(args.cache, name, make_hindcasts, calibrator, batches)
            heads = replace(heads, training={"calibrator": calibrator.fingerprint})
            heads = stage(None, f"heads-{preset}", fit_heads, heads, hindcasts, args.seed)
        args.out.mkdir(parents=True, exist_ok=True)
        replace(heads, weekly=weekly).save(args.out / f"{preset}.safetensors")
        print(f"{heads}: {heads.blend}", flush=True)
        weekly = heads


if __name__ == "__main__":
    main()
