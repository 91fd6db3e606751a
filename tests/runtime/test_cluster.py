"""Studies on a real scheduler and worker processes."""

import shutil
import subprocess
import sys

import pytest
from consortium.test_flare_addresses import addresses_in, traced_to
from helpers import FIXED, clinic
from runtime.dask_processes import MARKER, PATIENCE, dask_processes, until
from runtime.studies import SMALL, assert_same_study
from torch import nn

import crossward

pytestmark = pytest.mark.slow
ANOTHER_BUILD = "from crossward.runtime import build; build.BUILD = '0.0.1'"


def marked():
    frame = clinic()
    frame.loc[0, "age"] = MARKER
    return frame


def holds_data(cluster):
    def on_worker(dask_worker):
        return any(name.startswith("crossward") for name in dask_worker.plugins)

    def on_scheduler(dask_scheduler):
        names = [*dask_scheduler.plugins, *dask_scheduler.worker_plugins]
        return any(name.startswith("crossward") for name in names)

    client = cluster.client
    return client.run_on_scheduler(on_scheduler) or any(client.run(on_worker).values())


@pytest.fixture
def cluster(tmp_path):
    with dask_processes(tmp_path) as processes:
        yield processes


def test_a_study_equals_the_local_one_and_sends_its_data_once(cluster, tmp_path):
    cluster.start_worker("first")
    cluster.start_worker("second", threads=2)
    settings = {**SMALL, "schemes": "all", "rounds": 3}
    spread = crossward.study(marked(), **settings, scheduler=cluster.address, out=tmp_path / "out")
    assert_same_study(crossward.study(marked(), **settings), spread)
    assert cluster.arrivals() == {"scheduler": 1, "first": 1, "second": 1}
    done = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(done.values()) > 0
    assert "scheduler" not in (tmp_path / "out" / "plan.toml").read_text()
    until(lambda: not holds_data(cluster))


@pytest.mark.parametrize("privacy", [{}, {"epsilon": "3,inf", "batch_size": 128, "rounds": 2}])
def test_killed_workers_lose_no_work_and_a_late_one_gets_the_data(cluster, monkeypatch, privacy):
    monkeypatch.setattr("crossward.runtime.simulated.fresh_secret", lambda: 7)
    cluster.start_worker("first")
    cluster.start_worker("second")
    settings = {**SMALL, "schemes": "alone,ensemble,cyclic,fedavg,personalised", **privacy}
    interrupted = []

    def kill_both(activity, done):
        if done > 0 and not interrupted:
            interrupted.append(sum(map(len, cluster.client.processing().values())))
            cluster.kill("first")
            cluster.kill("second")
            cluster.start_worker("late")

    spread = crossward.study(marked(), **settings, scheduler=cluster.address, progress=kill_both)
    assert interrupted[0] > 0
    but = ["models"] if privacy else []
    assert_same_study(crossward.study(marked(), **settings), spread, but)
    assert cluster.arrivals() == {"scheduler": 1, "first": 1, "second": 1, "late": 1}


def test_a_users_own_module_travels_and_so_does_its_refusal(cluster):
    def network(shape, outputs):
        return nn.Sequential(nn.Linear(shape[0], 4), nn.Dropout(0.2), nn.Linear(4, outputs))

    def takes_only_pairs(shape, outputs):
        return nn.Sequential(nn.Unflatten(0, (2, 1)), nn.Flatten(), nn.Linear(shape[0], outputs))

    cluster.start_worker("only", threads=2)
    settings = {**SMALL, **FIXED, "schemes": "alone,fedavg"}
    with pytest.raises(crossward.Refusal, match="custom model failed"):
        crossward.study(clinic(), **settings, model=takes_only_pairs, scheduler=cluster.address)
    spread = crossward.study(clinic(), **settings, model=network, scheduler=cluster.address)
    assert_same_study(crossward.study(clinic(), **settings, model=network), spread)


def test_unfit_clusters_are_refused_before_they_get_the_data(cluster):
    def refusal():
        with pytest.raises(crossward.Refusal) as refused:
            crossward.study(marked(), **SMALL, scheduler=cluster.address)
        return str(refused.value)

    assert "has no workers" in refusal()
    cluster.start_worker("old", prelude=ANOTHER_BUILD)
    cluster.start_worker("bare", prelude="import sys; sys.modules['crossward'] = None")
    message, workers = refusal(), cluster.workers()
    assert f"{workers['old']} has Crossward 0.0.1" in message
    assert f"{workers['bare']} has no usable Crossward" in message
    assert set(cluster.arrivals().values()) == {0}


@pytest.mark.parametrize(
    ("mishap", "error", "message"),
    [
        ("old worker", crossward.Refusal, "joined with Crossward 0.0.1"),
        ("no scheduler", crossward.Refusal, "lost its cluster"),
        ("Ctrl-C", KeyboardInterrupt, None),
    ],
)
def test_a_study_that_cannot_go_on_stops(cluster, mishap, error, message):
    cluster.start_worker("first")

    def happen(activity, done):
        if mishap == "Ctrl-C":
            raise KeyboardInterrupt
        if mishap == "no scheduler":
            cluster.kill("scheduler")
        elif "old" not in cluster.started:
            cluster.kill("first")
            cluster.start_worker("old", prelude=ANOTHER_BUILD)

    with pytest.raises(error, match=message):
        crossward.study(clinic(), **SMALL, scheduler=cluster.address, progress=happen)
    if mishap != "no scheduler":
        until(lambda: not holds_data(cluster))


def command(tmp_path, cluster, *options):
    marked().to_csv(tmp_path / "clinic.csv", index=False)
    study = [sys.executable, "-m", "crossward", "study", tmp_path / "clinic.csv", *options]
    study += ["--outcome", "y", "--site", "site", "--out", tmp_path / "out"]
    return [*study, "--scheduler", cluster.address]


def test_a_killed_client_leaves_no_data_on_the_cluster(cluster, tmp_path):
    cluster.start_worker("only")
    with subprocess.Popen(command(tmp_path, cluster)) as study:
        try:
            until(lambda: any(cluster.client.processing().values()))
            assert holds_data(cluster)
        finally:
            study.kill()
    until(lambda: not holds_data(cluster))


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_no_process_touches_an_address_but_loopback(tmp_path):
    def under(name):
        return traced_to(tmp_path / f"{name}.trace")

    with dask_processes(tmp_path, under) as cluster:
        cluster.start_worker("worker")
        study = command(tmp_path, cluster, "--schemes", "fedavg", "--rounds", "2")
        subprocess.run([*under("client"), *study], check=True, timeout=3 * PATIENCE)
    assert (tmp_path / "out" / "report.html").exists()
    for name in ("scheduler", "worker", "client"):
        assert addresses_in(tmp_path / f"{name}.trace") == {"127.0.0.1"}
