from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abm_sandwich.engine.batch import Batch

class Family(Enum):
    uniform = ...
    normal = ...
    gamma = ...
    binomial = ...

def draw(
    family: Family,
    rows: int,
    starts: NDArray[np.uint64],
    size: NDArray[np.float64] | None,
    chance: NDArray[np.float64] | None,
    lanes: int,
) -> NDArray[np.float64]: ...
def supported_lanes() -> list[int]: ...
def run_counts(
    batch: Batch, lanes: int, threads: int, advance: Callable[[int], None]
) -> dict[str, NDArray[Any]]: ...
def run_epiworld(
    batch: Batch,
    edges: NDArray[np.int32] | None,
    agent_series: bool,
    threads: int,
    advance: Callable[[int], None],
) -> dict[str, NDArray[Any]]: ...
