"""Training batches, streamed from a bank one part at a time."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.bank.bank import Bank
from abm_sandwich.calibration.coordinates import encode
from abm_sandwich.calibration.inputs import network_inputs
from abm_sandwich.calibration.names import narrowable_names
from abm_sandwich.calibration.windows import Windows

# A part's inputs take about 40 bytes a count, so this bounds the memory of training.
COUNTS_A_PART = 3_000_000

Examples = tuple[Tensor, Tensor, Tensor]


def read_examples(bank: Bank, start: int, stop: int, rng: np.random.Generator) -> Examples:
    """Channels, context and true coordinates of the runs from `start` to `stop`."""
    block = bank.read(start, stop)
    windows = Windows.of_runs(bank.model, block.curves, block.values, rng)
    channels, context = network_inputs(windows, bank.model)
    truth = encode(block.values, windows, bank.model, rng).astype(np.float32)
    return torch.from_numpy(channels), torch.from_numpy(context), torch.from_numpy(truth)


def part_size(bank: Bank) -> int:
    return COUNTS_A_PART // (bank.model.points * len(bank.model.observe))


def batches(
    bank: Bank, runs: int, size: int, seed: int, first: int, device: torch.device
) -> Iterator[Examples]:
    """Endless batches from the bank's first `runs` runs, from batch number `first` on.

    Each depends on the seed and its number alone, so that a resumed training is the same training.
    """
    parts = -(-runs // part_size(bank))
    length = runs // parts
    per_visit = max(length // size, 1)
    is_constant = parts == 1 and not narrowable_names(bank.model)
    examples: list[Tensor] = []
    for visit in count(first // per_visit):
        rng = np.random.default_rng([seed, visit])
        if not (examples and is_constant):
            examples.clear()
            start = visit % parts * length
            reading = np.random.default_rng([seed, 0 if is_constant else visit, 1])
            examples += [x.to(device) for x in read_examples(bank, start, start + length, reading)]
        # Failed runs are left out of a part, so it may be shorter than asked for.
        order = np.resize(rng.permutation(len(examples[0])), (per_visit, size))
        for rows in torch.from_numpy(order[max(first - visit * per_visit, 0) :]).to(device):
            yield examples[0][rows], examples[1][rows], examples[2][rows]
