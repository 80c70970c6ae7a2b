import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import abm_sandwich as sw
from abm_sandwich import cores, workers
from abm_sandwich.cli.main import SUMMARIES, main
from abm_sandwich.cores import core_count
from abm_sandwich.model.intervention import Action
from abm_sandwich.workers import WorkerDied, in_batches, in_parallel


@dataclass(frozen=True, eq=False)
class Weights:
    values: np.ndarray


@pytest.fixture(params=["spawn", *["fork"] * (sys.platform == "linux")])
def processes(request, monkeypatch):
    monkeypatch.setattr(workers, "_start_method", lambda *_: request.param)


@given(size=st.integers(0, 60), most=st.integers(1, 20), jobs=st.integers(1, 5))
def test_batches_cover_the_items_in_order_whatever_the_cores(size, most, jobs):
    batches = list(in_batches(lambda batch: range(size)[batch], size, most, jobs, seconds=0))
    assert [item for batch in batches for item in batch] == list(range(size))
    assert all(0 < len(batch) <= most for batch in batches)
    assert batches == list(in_batches(lambda batch: range(size)[batch], size, most, 1))


def test_a_small_job_starts_no_process():
    assert set(in_parallel(lambda _: os.getpid(), range(50), 4, seconds=1e-4)) == {os.getpid()}


def test_only_a_lone_thread_without_torch_forks(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(threading, "active_count", lambda: 1)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert [workers._start_method(seconds, 2) for seconds in (0.1, 1)] == [None, "fork"]
    for change in (
        lambda patch: patch.setattr(sys, "platform", "darwin"),
        lambda patch: patch.setattr(threading, "active_count", lambda: 2),
        lambda patch: patch.setitem(sys.modules, "torch", None),
    ):
        with monkeypatch.context() as patch:
            change(patch)
            assert [workers._start_method(seconds, 2) for seconds in (1, 10)] == [None, "spawn"]


def test_what_is_shared_comes_back_as_itself(processes):
    weights = Weights(np.arange(5.0))
    task = lambda n: (os.getpid(), weights, Weights(weights.values * n))  # noqa: E731
    pids, held, made = zip(*in_parallel(task, range(12), 2, shared=[weights]), strict=True)
    assert os.getpid() not in pids
    assert all(each is weights for each in held)
    assert [each.values.sum() for each in made] == [10 * n for n in range(12)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_workers_end_when_their_parent_is_killed():
    code = (
        "import os, time; from abm_sandwich.workers import in_parallel\n"
        "for _ in in_parallel(lambda _: os.getpid(), range(9), 2, seconds=1):\n"
        "    print(_ != os.getpid(), flush=True); time.sleep(60)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"True"
        parent.kill()
        parent.communicate(timeout=20)  # the workers hold the pipe open for as long as they live


def test_tasks_do_not_share_out_their_own_work(processes):
    assert set(in_parallel(lambda _: core_count(8), range(12), 2)) == {1}


def test_a_workers_error_is_raised_as_it_was(processes):
    def refuse(number):
        if number == 9:
            raise sw.InputError("Nine is refused.")

    with pytest.raises(sw.InputError, match=r"^Nine is refused\.$"):
        list(in_parallel(refuse, range(12), 2))


def test_a_dead_worker_is_explained_and_replaced(processes):
    parent = os.getpid()
    with pytest.raises(WorkerDied, match="--jobs"):
        list(in_parallel(lambda _: os.getpid() == parent or os._exit(1), range(12), 2))
    assert list(in_parallel(abs, range(12), 2)) == list(range(12))


def test_only_a_few_tasks_run_ahead_of_the_reader():
    begun = []
    results = in_parallel(begun.append, range(1_000), 2, seconds=0)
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


def places(count):
    rng = np.random.default_rng(1)
    means = [np.linspace(20, 20 + 9 * place, 30) for place in range(count)]
    return [
        sw.Epicurve(rng.poisson(mean), location=f"{place}", population=1e5)
        for place, mean in enumerate(means)
    ]


def test_a_forecast_is_the_same_in_processes_as_on_one_core(processes, monkeypatch):
    monkeypatch.setattr("abm_sandwich.forecasting.hindcast.BATCH_DRAWS", 300)
    monkeypatch.setattr("abm_sandwich.forecasting.calibration.MOST_WITH_DRAWS", 2)
    monkeypatch.setattr("abm_sandwich.forecasting.rt._DATES_AT_ONCE", 100)

    @dataclass(frozen=True, kw_only=True)
    class Halving(Action):
        def act(self, state, binomial):
            return replace(state, contact_rate=state.contact_rate / (1 + self.is_on(state.day)))

        def describe(self, spell):
            return "half the contacts"

    run = partial(sw.run_sandwich, places(9), 3, draws=100, interventions=[Halving(start=32)])
    with sw.limit_cores(1):
        alone = run()
        rt = alone.rt()
    shared = run()
    assert shared.rt().equals(rt)
    assert shared.to_frame().equals(alone.to_frame())
    assert shared.parameters().equals(alone.parameters())
    assert len({id(posterior.calibrator) for posterior in shared.posteriors}) == 1


def test_many_posteriors_drop_their_draws_and_make_the_same_again(monkeypatch, tmp_path):
    def run(name):
        result = sw.run_sandwich(places(6), 3, draws=100, delay_days=(6, 10))
        sw.write_report(result, tmp_path / name)
        return result

    monkeypatch.setattr("abm_sandwich.report.forecast_page.MAX_DRAWN", 0)
    full = run("full.html")
    monkeypatch.setattr("abm_sandwich.forecasting.calibration.MOST_WITH_DRAWS", 2)
    light = run("light.html")
    assert (tmp_path / "light.html").read_text("utf-8") == (tmp_path / "full.html").read_text(
        "utf-8"
    )
    assert light.rt().equals(full.rt())
    assert light.parameters().equals(full.parameters())
    # Neither the tables nor what the report says of every place needed the draws.
    assert not any({"draws", "state"} & set(vars(posterior)) for posterior in light.posteriors)
    for again, kept in zip(light.posteriors, full.posteriors, strict=True):
        assert again.draws.keys() == kept.draws.keys()
        for name, draws in kept.draws.items():
            np.testing.assert_allclose(again.draws[name], draws, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, cores.MAX_JOBS),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, cores.MAX_JOBS),
    ],
)
def test_a_containers_quota_bounds_the_cores(files, most, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_CGROUP", tmp_path)
    assert cores._container_cores.__wrapped__() == most
