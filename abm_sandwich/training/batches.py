"""Training batches, streamed from a bank one part at a time."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.bank.bank import Bank
from abm_sandwich.calibration.encodings import encoding_for

# A part's inputs take about 40 bytes a count, so this bounds the memory of training.
COUNTS_A_PART = 3_000_000

# Inputs are made for this many counts at a time, which keeps the work in the processor's cache.
_COUNTS_AT_ONCE = 100_000
_LEAST_AT_ONCE = 600

Examples = tuple[Tensor, ...]


def read_examples(bank: Bank, start: int, stop: int, rng: np.random.Generator) -> Examples:
    """Encode the runs from `start` to `stop` as channels, context, truth and past growth."""
    block, encoding = bank.read(start, stop), encoding_for(bank.model)
    windows, truth = encoding.examples(block.curves, block.values, rng)
    size = max(_COUNTS_AT_ONCE // bank.model.points + 1, _LEAST_AT_ONCE)
    inputs = [
        encoding.inputs(windows[first : first + size]) for first in range(0, len(block), size)
    ]
    past = encoding.past_growth(block.values, len(block))
    arrays = (*map(np.concatenate, zip(*inputs, strict=True)), truth, past)
    return tuple(torch.from_numpy(np.ascontiguousarray(array, np.float32)) for array in arrays)


def part_size(bank: Bank) -> int:
    """Return the number of runs that training holds in memory at once."""
    return COUNTS_A_PART // (bank.model.points * len(bank.model.observe))


def batches(
    bank: Bank, runs: int, size: int, seed: int, first: int, device: torch.device
) -> Iterator[Examples]:
    """Yield batches from the bank's first `runs` runs without end, from number `first` on.

    Each depends on the seed and its number alone, so that a resumed training is the same training.
    """
    parts = -(-runs // part_size(bank))
    length = runs // parts
    per_visit = max(length // size, 1)
    is_constant = parts == 1 and not encoding_for(bank.model).is_random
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
            yield tuple(part.index_select(0, rows) for part in examples)
