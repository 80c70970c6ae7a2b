"""Run numbered tasks on a Dask cluster, through joblib. Importing this needs Dask."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

from abm_sandwich.errors import InputError
from abm_sandwich.workers import Result, Results, Task, WorkerDied, through_joblib

CONNECT_SECONDS = 10


def connect(address: str) -> Client:
    """Connect to the Dask scheduler at `address`."""
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that "
            "`dask scheduler` prints, as in tcp://HOST:8786."
        ) from error


def on_cluster(task: Task[Result], numbers: range, client: Client) -> Results[Result]:
    """Run `task` for each of `numbers` on the cluster, and yield the results in order.

    All tasks are handed over at once, so workers that join late get their share.
    """
    checked = partial(_in_release, version("abm-sandwich"), task)
    try:
        yield from through_joblib(
            checked, numbers, backend=_Backend(client=client), batch_size=1, pre_dispatch="all"
        )
    except CancelledError as error:
        raise ConnectionError(
            "The scheduler was lost. Start it again, and the same command goes on from the runs "
            "that are stored."
        ) from error


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """Claim two jobs, or joblib would give up on queued workers and ignore a lone one."""
        return 2

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """Submit a task and report Dask's own errors, for which joblib would wait for ever."""

        def report(future: Future[Any]) -> None:
            if error := future.exception():
                callback(_explained(error))

        future = super().submit(func, callback)
        future.add_done_callback(report)
        return future


def _explained(error: BaseException) -> Exception:
    if isinstance(error, KilledWorker):
        return WorkerDied(
            "One worker after another died on the same runs. See the workers' logs; "
            "the same command goes on from the runs that are stored."
        )
    return InputError(
        f"The cluster could not load the model: {error.__cause__ or error}. Install abm-sandwich, "
        "and whatever the model imports, where the scheduler and the workers run."
    )


def _in_release(release: str, task: Task[Result], number: int) -> Result:
    if release != (own := version("abm-sandwich")):
        raise InputError(
            f"A worker has abm-sandwich {own} and this machine has {release}, so their "
            "runs may differ. Install one release on both."
        )
    return task(number)
