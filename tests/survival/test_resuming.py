"""What is reused, what never is, and what is refused."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, FIXED, clinic, follow_up
from runtime.dask_processes import dask_processes
from survival.processes import shown
from torch import nn

import crossward
from crossward import api
from crossward.data.load import load_cohort
from crossward.runtime import fingerprint, forks

SMALL = {**COLUMNS, **FIXED, "folds": 2, "schemes": "alone,fedavg", "jobs": 1}
GOLDEN = Path(__file__).parent / "golden"
"""Written by version 0.1.0, from `clinic()`."""


def unfinished(out, **settings):
    """The results of a study that is interrupted just before it saves them."""

    def stop(results, _):
        raise KeyboardInterrupt(results)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr(api, "write_results", stop)
        crossward.study(clinic(), out=out, **SMALL | settings)
    return caught.value.args[0]


@pytest.mark.parametrize(
    "more", [{"epsilon": "3,inf", "audit_runs": 4}, {"sweep": True, "schemes": "pooled"}]
)
def test_nothing_is_fitted_or_drawn_twice(tmp_path, monkeypatch, caplog, more):
    settings, out = {"site": None, "sites": 2, "rounds": 1, **more}, tmp_path / "out"
    unfinished(out, **settings).save(tmp_path / "first")
    private = [out / ".crossward/checkpoints", *out.glob(".crossward/checkpoints/*")]
    assert not any(path.stat().st_mode & 0o077 for path in private)
    monkeypatch.setattr(forks, "fit", None)
    crossward.study(clinic(), out=out, **SMALL | settings | {"device": "cpu"})
    assert "Resuming" in caplog.text and not (out / ".crossward").exists()
    assert shown(out) == shown(tmp_path / "first")


def test_data_settings_weights_and_source_all_change_the_fingerprint(tmp_path, monkeypatch):
    def of(frame, **settings):
        cohort = load_cohort(crossward.Plan.of(**COLUMNS), frame)
        return fingerprint.fingerprint(cohort, cohort.plan.changed(**settings))

    def of_files(value):
        np.savez(tmp_path / "x.npz", x_train=np.full((20, 4, 4), value), y_train=np.arange(20) % 2)
        cohort = load_cohort(crossward.Plan.of(data=tmp_path / "x.npz", sites=2))
        (tmp_path / "w").write_text(str(value))
        weights = of(clinic(), model="resnet18", pretrained=tmp_path / "w")
        return fingerprint.fingerprint(cohort, cohort.plan), weights

    frame = clinic()
    frame.loc[0, "age"] += 1e-3
    assert of(clinic()) == of(clinic(), jobs=2, device="cpu", scheduler="localhost:1")
    prints = [of(clinic()), of(frame), of(clinic(), seed=1), *of_files(1), *of_files(2)]
    monkeypatch.setattr(fingerprint, "BUILD", "another")
    assert len({*prints, of(clinic())}) == 8


@pytest.mark.parametrize("change", [{"seed": 1}, {"model": lambda s, n: nn.Linear(s[0], n)}])
def test_another_study_reuses_nothing(tmp_path, caplog, change):
    unfinished(tmp_path / "out")
    results = crossward.study(clinic(), out=tmp_path / "out", overwrite=True, **SMALL | change)
    assert "Resuming" not in caplog.text and not (tmp_path / "out/.crossward").exists()
    assert results.utility.equals(crossward.study(clinic(), **SMALL | change).utility)


def flipped(path):
    content = bytearray(whole := path.read_bytes())
    content[len(content) // 2] ^= 1
    for damaged in (content, whole[: len(whole) // 2], b"", b'{"format": 2}'):
        path.write_bytes(damaged)
        yield
    path.write_bytes(whole)


def test_damaged_and_newer_files_are_refused_by_name(tmp_path):
    out = tmp_path / "out"
    unfinished(out).save(tmp_path / "saved")
    for path in (out / ".crossward/checkpoints/0.1-alone-1of1.zip", *out.rglob("study.zip")):
        for _ in flipped(path):
            with pytest.raises(crossward.Refusal, match=path.name):
                crossward.study(clinic(), out=out, **SMALL)
    for path in (tmp_path / "saved/models/fedavg").iterdir():
        for _ in flipped(path):
            with pytest.raises(crossward.Refusal, match=path.name):
                crossward.predict(path.parent, clinic())
    for _ in flipped(tmp_path / "saved/crossward.json"):
        with pytest.raises(crossward.Refusal, match=r"crossward\.json"):
            crossward.study(clinic(), out=tmp_path / "saved", overwrite=True, **SMALL)


def test_released_results_open_predict_the_same_and_can_be_replaced(tmp_path):
    out = shutil.copytree(GOLDEN / "results", tmp_path / "out")
    for scheme in ("alone", "fedavg"):
        got = crossward.predict(out / "models" / scheme, clinic().iloc[::20])["probability_1"]
        np.testing.assert_allclose(got, pd.read_csv(GOLDEN / "predictions.csv")[scheme], atol=1e-5)
    crossward.study(clinic(), out=out, overwrite=True, **SMALL | {"schemes": "pooled", "rounds": 1})
    assert crossward.Plan.read(GOLDEN / "results/plan.toml").schemes == ("alone", "fedavg")
    assert [path.name for path in (out / "models").iterdir()] == ["pooled"]


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    "task", ["--outcome y", "--outcome age --exclude days", "--outcome y --time days"]
)
def test_a_diverging_scheme_is_reported_and_the_rest_finish(
    tmp_path, monkeypatch, crossward_command, task, jobs
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(forks, "_WORTH_FORKING", 0)
    follow_up().to_csv("d.csv", index=False)
    status, output = crossward_command(
        f"study d.csv {task} --site site --schemes fedadam,fedavg --server-rate 1e30 --rounds 2 "
        f"--learning-rate 0.05 --weight-decay 0 --folds 2 --audit-runs 4 --jobs {jobs} --out out"
    )
    assert status == 0 and "fedadam diverged" in " ".join(output.split())
    rest = pd.read_csv("out/utility.csv").query("scheme == 'fedavg' and scope == 'mean'")
    assert rest["value"].notna().any() and "diverged" not in rest.to_csv()


@pytest.mark.slow
def test_a_study_on_a_cluster_resumes_there_or_here(tmp_path, monkeypatch):
    monkeypatch.setattr(forks, "fit", None)
    with dask_processes(tmp_path) as cluster:
        cluster.start_worker("first")
        cluster.start_worker("second")
        remote = {"scheduler": cluster.address, "audit_runs": 4}
        unfinished(tmp_path / "out", **remote).save(tmp_path / "first")
        next(tmp_path.glob("out/.crossward/checkpoints/*fedavg-2of2.zip")).unlink()
        unfinished(tmp_path / "out", **remote)
    crossward.study(clinic(), out=tmp_path / "out", **SMALL | {"audit_runs": 4})
    assert shown(tmp_path / "out") == shown(tmp_path / "first")
