"""A real scheduler and worker processes, on the loopback interface."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from bank_tools import SIRCONN, contents, decay_model, wait_until

import abm_sandwich as sw

pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        self.processes.append(subprocess.Popen(command, cwd=self.folder))
        return self.processes[-1]

    def add_worker(self):
        return self.start("worker", self.address, "--nthreads", "1", "--no-nanny")


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def signing_model(folder):
    """Its runs leave their process's id in `signed`, and wait while there is a file `hold`."""
    (folder / "signed").mkdir()
    lines = [
        "import os, pathlib, time",
        f"folder = pathlib.Path({str(folder)!r})",
        "(folder / 'signed' / str(os.getpid())).touch()",
        "while (folder / 'hold').exists(): time.sleep(0.01)",
    ]
    return decay_model(folder, "\n    ".join(lines))


def test_a_clusters_bank_is_the_local_one_also_when_a_worker_is_killed(cluster, tmp_path):
    signed, hold = tmp_path / "signed", tmp_path / "hold"
    model = signing_model(tmp_path)
    sw.simulate_bank(model, 40, seed=1, out=tmp_path / "local", n_jobs=1)

    hold.touch()
    workers = [cluster.add_worker(), cluster.add_worker()]
    with ThreadPoolExecutor() as background:
        options = {"seed": 1, "out": tmp_path / "remote", "scheduler": cluster.address}
        filling = background.submit(sw.simulate_bank, model, 40, **options)
        try:
            wait_until(lambda: all((signed / str(worker.pid)).exists() for worker in workers))
            workers[0].kill()
        finally:
            hold.unlink()
        filling.result()
    assert contents(tmp_path / "remote") == contents(tmp_path / "local")

    remote = sw.simulate_bank(SIRCONN, 12_000, seed=1, scheduler=cluster.address)
    assert remote.fingerprint == sw.simulate_bank(SIRCONN, 12_000, seed=1).fingerprint


def test_a_lone_late_worker_does_the_work_without_the_models_file(cluster, tmp_path):
    model = signing_model(tmp_path)
    with ThreadPoolExecutor() as background:
        options = {"out": tmp_path / "bank", "scheduler": cluster.address}
        filling = background.submit(sw.simulate_bank, model, 5, **options)
        wait_until((tmp_path / "bank").exists)
        (tmp_path / "decay.py").unlink()
        worker = cluster.add_worker()
        assert len(filling.result()) == 5
    assert list(contents(tmp_path / "signed")) == [str(worker.pid)]


@pytest.fixture
def no_second_tries(monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")


def test_a_run_that_kills_its_workers_is_a_failed_run(no_second_tries, cluster, tmp_path):
    rate = sw.simulate_bank(decay_model(tmp_path), 3, seed=1, n_jobs=1).read().values["rate"][1]
    model = decay_model(tmp_path, f"if parameters['rate'] == {rate}: __import__('os')._exit(1)")
    worker = cluster.add_worker()
    with ThreadPoolExecutor() as background:
        filling = background.submit(sw.simulate_bank, model, 3, seed=1, scheduler=cluster.address)
        for _ in range(2):  # once among the other runs, and once alone
            worker.wait(timeout=120)
            worker = cluster.add_worker()
        bank = filling.result()
    assert (len(bank), [failure.run for failure in bank.failures]) == (2, [1])


def test_faults_of_the_cluster_end_in_a_message(cluster, tmp_path, monkeypatch):
    cluster.add_worker()
    with monkeypatch.context() as patch:
        decay_model(tmp_path)
        patch.syspath_prepend(tmp_path)
        only_here = sw.Model(dynamics="decay:run", days=6, priors={"rate": 0.5})
        with pytest.raises(sw.InputError, match=r"could not load the model.*decay"):
            sw.simulate_bank(only_here, 5, scheduler=cluster.address)

    fatal = decay_model(tmp_path, f"__import__('os').kill({cluster.scheduler.pid}, 9)")
    with pytest.raises(ConnectionError, match="scheduler was lost"):
        sw.simulate_bank(fatal, 1, scheduler=cluster.address)

    monkeypatch.setattr("abm_sandwich.bank.cluster.CONNECT_SECONDS", 0.2)
    with pytest.raises(sw.InputError, match="No Dask scheduler answers"):
        sw.simulate_bank(SIRCONN, 5, out=tmp_path / "bank", scheduler=cluster.address)
    assert not (tmp_path / "bank").exists()
