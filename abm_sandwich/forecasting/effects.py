"""Carrying what a plan does to the ABM's paths over to corrected paths."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.forecasting.trajectories import HALF_A_CASE, Trajectories

Singles = NDArray[np.float32]


class Effect:
    """How a plan changes the ABM's paths, from B `without` it to P as `planned`.

    With C a corrected path, and r = C ÷ (B + ½) the correction, a step under the plan has

        C − r × (B − P)⁺ − r × ½ × (1 − kept) + R × (P − B)⁺.

    A run with no cases shows no effect, so its half case shrinks to the share that all runs have
    `kept`. Of the cases that a plan adds, those that it only put off come back with the correction
    R of the steps that they left, and the rest with that of the path so far. The correction of
    their own step may rest on a run that has died out.
    """

    def __init__(self, without: Trajectories, planned: Trajectories) -> None:
        before, after = (each.paths.astype(np.float32) for each in (without, planned))
        fewer, more = np.maximum(before - after, 0), np.maximum(after - before, 0)
        unseen = HALF_A_CASE * (1 - _share_kept(before, after))
        averted = _running(fewer)
        put_off = (averted - (_running(more) - more)).clip(0, more)
        self._people = planned.people
        self._left = fewer / (before + HALF_A_CASE)
        self._kept = 1 - self._left - unseen / (before + HALF_A_CASE)
        self._returning = put_off / np.maximum(averted, HALF_A_CASE)
        self._added = (more - put_off) / (_running(before) + HALF_A_CASE)

    def on(self, corrected: Trajectories) -> Trajectories:
        """Return the `corrected` paths under the plan."""
        paths = corrected.paths
        counts = paths * self._kept
        counts += _running(paths * self._left) * self._returning
        counts += (_running(paths) + HALF_A_CASE) * self._added
        # Rounding the running sum keeps an effect that is less than a case at every step.
        counts = _running(counts).round()
        counts[..., 1:] -= counts[..., :-1].copy(order="K")
        return replace(corrected, people=self._people).with_counts(counts)


def _share_kept(before: Singles, after: Singles) -> Singles:
    """Estimate from all runs the share (series, steps) of cases that a plan leaves, up to 1.

    No run weighs more than 1, or the few that explode would decide. The step before weighs as one
    run, so its share stands once every run has died out.
    """
    weights = 1 / (np.maximum(before, after) + 1)
    kept, had = (after * weights).sum(axis=0), (before * weights).sum(axis=0)
    share = np.ones(len(kept), np.float32)
    for step in range(kept.shape[1]):
        share = kept[:, step] = np.minimum((kept[:, step] + share) / (had[:, step] + 1), 1)
    return kept


def _running(paths: NDArray[np.floating]) -> NDArray[np.floating]:
    """Sum each path up to each step. Draws lie side by side, where numpy's cumsum is slow."""
    sums = paths.copy(order="K")
    steps = sums.transpose(2, 0, 1)
    for earlier, step in pairwise(steps):
        step += earlier
    return sums
