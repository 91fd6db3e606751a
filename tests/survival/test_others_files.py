"""Files that a study did not write are not lost to it."""

import os
import shutil

import pytest
from helpers import COLUMNS, FIXED, clinic

import crossward

SETTINGS = {**COLUMNS, **FIXED, "schemes": "alone,fedavg"}


def interrupted(out):
    def stop(activity, done):
        if "fedavg" in activity:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        crossward.study(clinic(), **SETTINGS, out=out, progress=stop)


def test_a_file_saved_during_the_study_is_kept_and_so_is_the_work(tmp_path):
    mine, trained = tmp_path / "sweep.csv", []
    with pytest.raises(crossward.Refusal, match=r"now holds sweep\.csv"):
        crossward.study(
            clinic(), **SETTINGS, out=tmp_path, progress=lambda *_: mine.write_text("x")
        )
    assert mine.read_text() == "x"
    mine.rename(tmp_path / "mine.csv")
    crossward.study(clinic(), **SETTINGS, out=tmp_path, progress=lambda *news: trained.append(news))
    assert (tmp_path / "report.html").exists() and (tmp_path / "mine.csv").exists()
    assert not trained


def test_resuming_leaves_another_studys_results_and_saving_leaves_checkpoints(tmp_path):
    interrupted(tmp_path / "out")
    other = crossward.study(clinic(), **SETTINGS, seed=7, out=tmp_path / "other")
    with pytest.raises(crossward.Refusal, match="holds an unfinished study"):
        other.save(tmp_path / "out")
    shutil.copytree(tmp_path / "other", tmp_path / "out", dirs_exist_ok=True)
    with pytest.raises(crossward.Refusal, match="now holds"):
        crossward.study(clinic(), **SETTINGS, out=tmp_path / "out")
    assert "seed = 7" in (tmp_path / "out/plan.toml").read_text()


def test_a_study_outlasts_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    crossward.study(clinic(), **SETTINGS, out="out", progress=lambda *_: os.chdir(elsewhere))
    assert (tmp_path / "out/report.html").exists() and not any(elsewhere.iterdir())


def test_a_plan_replaces_neither_its_data_nor_who_may_read_a_file(tmp_path, crossward_command):
    data, plan = tmp_path / "data.csv", tmp_path / "plan.toml"
    clinic().to_csv(data, index=False)
    status, output = crossward_command(f"plan {data} --out {data} --overwrite")
    assert status == 2 and "the data itself" in output
    plan.touch()
    plan.chmod(0o660)
    assert crossward_command(f"plan {data} --out {plan} --overwrite")[0] == 0
    assert plan.stat().st_size and plan.stat().st_mode & 0o777 == 0o660


def test_one_patients_spelling_is_not_shown():
    frame = clinic().assign(person=range(195), status=["hiv", "none", "none"] * 65)
    frame.loc[:79, ["person", "status", "site"]] = [0, "HiV", frame["site"][0]]
    schema = crossward.study(frame, **SETTINGS, patient="person").schema
    assert "HiV" not in schema.model_dump_json() and "hiv" in schema.model_dump_json()
