"""Training batches, streamed from a bank one part at a time."""

from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from abm_sandwich.bank.bank import Bank
from abm_sandwich.calibration.encodings import encoding_for
from abm_sandwich.cores import core_count
from abm_sandwich.workers import Results, on_threads

# A part's inputs take about 40 bytes a count, so this bounds the memory of training.
COUNTS_A_PART = 3_000_000

# Inputs are made for this many counts at a time, which keeps the work in the processor's cache.
_COUNTS_AT_ONCE = 100_000
_LEAST_AT_ONCE = 600
# Encoding a batch takes under half of a processor's step, and several of a GPU's.
_ENCODERS_FOR_A_GPU = 4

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
    bank: Bank, runs: int, size: int, seed: int, numbers: range, device: torch.device
) -> Results[Examples]:
    """Yield the batches with these `numbers` from the bank's first `runs` runs.

    Each depends on the seed and its number alone, so that a resumed training is the same training.
    While one part of the bank is visited, spare cores encode the next ones.
    """
    parts = -(-runs // part_size(bank))
    length = runs // parts
    per_visit = max(length // size, 1)
    visits = range(numbers.start // per_visit, -(-numbers.stop // per_visit))

    def encoded(visit: int) -> Examples:
        start = visit % parts * length
        return read_examples(bank, start, start + length, np.random.default_rng([seed, visit, 1]))

    if parts == 1 and not encoding_for(bank.model).is_random:
        only = tuple(part.to(device) for part in encoded(0))
        visited = (only for _ in visits)
    else:
        encoders = min(core_count() - 1, 1 if device.type == "cpu" else _ENCODERS_FOR_A_GPU)
        visited = (
            on_threads(encoded, visits, encoders, ahead=encoders)
            if encoders
            else (encoded(visit) for visit in visits)
        )
    with closing(visited):
        for visit in visits:
            examples = [part.to(device) for part in next(visited)]
            # Failed runs are left out of a part, so it may be shorter than asked for.
            shuffled = np.random.default_rng([seed, visit]).permutation(len(examples[0]))
            first, stop = (max(end - visit * per_visit, 0) for end in (numbers.start, numbers.stop))
            order = np.resize(shuffled, (per_visit, size))[first:stop]
            for rows in torch.from_numpy(order).to(device):
                yield tuple(part.index_select(0, rows) for part in examples)
            examples.clear()  # before the next part takes its memory
