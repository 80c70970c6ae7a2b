"""How many threads torch uses while the package trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let torch use `count` threads within this block, or this decorated function.

    Its threads spin while they wait, so two trainings that each took every core would each take
    tens of times as long. Our networks are small, and gain little from more than one.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
