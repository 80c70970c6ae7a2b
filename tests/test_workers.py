import os
import threading
import time
from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import abm_sandwich as sw
from abm_sandwich import workers
from abm_sandwich.cli.main import SUMMARIES, main
from abm_sandwich.cores import core_count
from abm_sandwich.workers import WorkerDied, in_batches, in_parallel


@dataclass(frozen=True, eq=False)
class Weights:
    values: np.ndarray


@given(size=st.integers(0, 60), most=st.integers(1, 20), cores=st.integers(1, 5))
def test_batches_cover_the_items_in_order_whatever_the_cores(size, most, cores):
    batches = list(in_batches(lambda batch: range(size)[batch], size, most, cores))
    assert [item for batch in batches for item in batch] == list(range(size))
    assert all(0 < len(batch) <= most for batch in batches)
    assert batches == list(in_batches(lambda batch: range(size)[batch], size, most, 1))


def test_a_small_job_starts_no_process():
    assert set(in_parallel(lambda _: os.getpid(), range(50), 4)) == {os.getpid()}


def test_a_job_that_proves_large_moves_to_processes():
    parent = os.getpid()

    def busy_here(number):
        began = time.thread_time()
        while os.getpid() == parent and time.thread_time() - began < 0.1:
            pass
        return number, os.getpid()

    numbers, processes = zip(*in_parallel(busy_here, range(200), 2), strict=True)
    assert numbers == tuple(range(200))
    assert processes.count(parent) < 20


def test_what_a_task_holds_comes_back_as_itself(large_jobs):
    weights = Weights(np.arange(5.0))
    results = list(in_parallel(lambda n: (weights, Weights(weights.values * n)), range(12), 2))
    assert all(held is weights for held, _ in results)
    assert [made.values.sum() for _, made in results] == [10 * n for n in range(12)]


def test_a_task_is_sent_only_once_the_threads_have_stopped_filling_its_caches(monkeypatch):
    monkeypatch.setattr(workers, "_is_large", lambda seconds, begun, *_: begun > 0)
    parent, cache = os.getpid(), {}

    def fill_slowly(number):
        if os.getpid() == parent:
            time.sleep(0.5)
            cache["filled"] = True
        return "filled" in cache

    assert all(in_parallel(fill_slowly, range(12), 2))


def test_tasks_do_not_share_out_their_own_work(large_jobs):
    assert set(in_parallel(lambda _: core_count(8), range(12), 2)) == {1}


def test_a_workers_error_is_raised_as_it_was(large_jobs):
    def refuse(number):
        if number == 9:
            raise sw.InputError("Nine is refused.")

    with pytest.raises(sw.InputError, match=r"^Nine is refused\.$"):
        list(in_parallel(refuse, range(12), 2))


def test_a_dead_worker_is_explained_and_replaced(large_jobs):
    parent = os.getpid()
    with pytest.raises(WorkerDied, match="--jobs"):
        list(in_parallel(lambda _: os.getpid() == parent or os._exit(1), range(12), 2))
    assert list(in_parallel(abs, range(12), 2)) == list(range(12))


def test_only_a_few_tasks_run_ahead_of_the_reader():
    begun = []
    results = in_parallel(begun.append, range(1_000), 2)
    next(results)
    time.sleep(0.05)
    assert len(begun) <= 2 * workers.THREADS
    results.close()


def test_a_limit_holds_for_tasks_and_libraries_and_then_ends():
    with sw.limit_cores(1.0):
        assert set(in_parallel(lambda _: threading.get_ident(), range(9), 4)) == {
            threading.get_ident()
        }
        assert {library["num_threads"] for library in threadpool_info()} == {1}
    assert core_count(4) == 4


def test_a_limit_never_gives_a_library_more_threads():
    before = threadpool_info()
    with sw.limit_cores(4_000):
        assert threadpool_info() == before


@pytest.mark.parametrize("command", SUMMARIES)
def test_every_command_takes_jobs(command):
    result = CliRunner().invoke(main, [command, "--jobs", "0"])
    assert result.exit_code == 2
    assert "give 1 to 4,096 cores" in result.output


def test_jobs_limits_a_command_and_leaves_the_environment_as_it_was(monkeypatch):
    from abm_sandwich.cli import inspect

    seen, before = [], dict(os.environ)
    monkeypatch.setattr(
        inspect.command,
        "callback",
        lambda **_: seen.append((core_count(8), os.environ["MKL_NUM_THREADS"])),
    )
    CliRunner().invoke(main, ["inspect", "cases.csv", "--jobs", "1"])
    assert seen == [(1, "1")]
    assert dict(os.environ) == before


def test_a_forecast_is_the_same_in_processes_as_on_one_core(large_jobs):
    rng = np.random.default_rng(1)
    curves = [
        sw.Epicurve(
            rng.poisson(np.linspace(20, 20 + place, 30)), location=f"{place}", population=1e5
        )
        for place in range(9)
    ]
    shared = sw.run_sandwich(curves, 3, draws=8_000, adapt=False)
    with sw.limit_cores(1):
        alone = sw.run_sandwich(curves, 3, draws=8_000, adapt=False)
    assert shared.to_table().equals(alone.to_table())
