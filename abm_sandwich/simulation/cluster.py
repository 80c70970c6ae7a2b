"""Run numbered tasks on a Dask cluster, through joblib."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from abm_sandwich.errors import InputError
from abm_sandwich.simulation.workers import Result, Results, Task, through_joblib

CONNECT_SECONDS = 10


@contextmanager
def cluster(address: str) -> Iterator[Callable[[Task[Any], range], Results[Any]]]:
    """Yield a function that gives the results of tasks in order."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'abm-sandwich[cluster]'.") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that "
            "`dask scheduler` prints, as in tcp://HOST:8786."
        ) from error
    with client:
        yield partial(_on_cluster, client)


def _on_cluster(client: Any, task: Task[Result], numbers: range) -> Results[Result]:
    from joblib import parallel_config

    client.wait_for_workers(1)
    with parallel_config(backend="dask", client=client):
        results = through_joblib(task, numbers, n_jobs=-1, batch_size=1, pre_dispatch="all")
    yield from results
