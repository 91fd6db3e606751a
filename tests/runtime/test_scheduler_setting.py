"""--scheduler where there is no cluster."""

import socket
import subprocess
import sys

import pytest
from helpers import COLUMNS, clinic

import crossward
from crossward.consortium.agreement import Agreement
from crossward.resolve import Outline


def test_a_local_study_never_imports_dask(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    script = """
import sys, crossward
crossward.study(sys.argv[1], outcome="y", site="site", schemes="fedavg", rounds=1, audit_runs=0)
print(sorted({"dask", "distributed"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, tmp_path / "clinic.csv"]
    assert subprocess.check_output(command, text=True).strip() == "[]"


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "crossward.runtime.cluster", raising=False)
    with pytest.raises(crossward.Refusal, match=r"extra `cluster`.* pip install"):
        crossward.study(clinic(), **COLUMNS, scheduler="127.0.0.1:1")


@pytest.mark.parametrize("listening", [False, True])
def test_a_closed_or_silent_port_is_refused(monkeypatch, listening):
    monkeypatch.setattr("crossward.runtime.cluster._PATIENCE_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        with pytest.raises(crossward.Refusal, match="No Dask scheduler answers at tcp://127"):
            crossward.study(clinic(), **COLUMNS, scheduler=f"127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "127.0.0.1", ":8786", "inproc://127.0.0.1/1/1"])
def test_an_address_needs_a_host_and_a_port(address):
    with pytest.raises(crossward.Refusal, match=r"--scheduler cannot be .* Give HOST:PORT"):
        crossward.Plan.of(scheduler=address)


def test_the_address_survives_changes_but_is_not_stored():
    plan = crossward.Plan.of(scheduler="[::1]:8786").changed(seed=1).with_defaults(images=False)
    assert plan.scheduler == "tcp://[::1]:8786"
    assert "scheduler" not in plan.to_toml()
    # An agreement drawn up before the setting existed must keep its code.
    assert "scheduler" not in crossward.Plan().model_dump_json()


def test_real_sites_refuse_it():
    plan = crossward.Plan.of(scheduler="127.0.0.1:1")
    with pytest.raises(crossward.Refusal, match="--scheduler sends all records"):
        Agreement.draw_up(plan, Outline.of_plan(plan), [])


def test_a_plan_from_someone_else_cannot_name_a_scheduler(tmp_path):
    (tmp_path / "plan.toml").write_text('scheduler = "127.0.0.1:1"')
    with pytest.raises(crossward.Refusal, match="names a scheduler"):
        crossward.study(tmp_path / "plan.toml")
