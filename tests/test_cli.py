import subprocess
import sys
from importlib.metadata import version

import pandas as pd
import pytest
from helpers import clinic
from survival.processes import shown

QUICK = "--rounds 2 --learning-rate 0.05 --weight-decay 0 --audit-runs 4 --schemes alone,fedavg"
STUDY = f"study clinic.csv --outcome y --site site {QUICK} --out out"


@pytest.fixture
def command(tmp_path, monkeypatch, crossward_command):
    monkeypatch.chdir(tmp_path)
    clinic().to_csv("clinic.csv", index=False)

    return crossward_command


def test_a_study_writes_its_folder_and_its_model_predicts(command, tmp_path):
    status, output = command(STUDY)
    assert status == 0 and "fedavg" in output
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {
        *("report.html", "plan.toml", "models"),
        *("history.csv", "utility.csv", "privacy.csv", "roc.csv", "settings.csv", "sites.csv"),
    }
    assert command("predict out/models/fedavg clinic.csv --out p.csv")[0] == 0
    assert len(pd.read_csv("p.csv")) == 195
    status, output = command("predict out/models/fedavg clinic.csv --out p.csv")
    assert status == 2 and "--overwrite" in output


def test_results_are_replaced_only_on_request_and_other_files_never(command, tmp_path):
    command(STUDY)
    (tmp_path / "out/models/fedavg/notes.txt").write_text("mine")
    before = (tmp_path / "out/utility.csv").read_text()
    status, output = command(f"{STUDY} --seed 1")
    assert status == 2 and "--overwrite" in output
    assert (tmp_path / "out/utility.csv").read_text() == before
    assert command(f"{STUDY} --schemes pooled --overwrite")[0] == 0
    assert [path.parent.name for path in tmp_path.glob("out/models/*/model.json")] == ["pooled"]
    assert (tmp_path / "out/models/fedavg/notes.txt").read_text() == "mine"


def test_a_failed_overwrite_leaves_the_earlier_results_whole(command, tmp_path):
    def contents():
        return shown(tmp_path / "out")

    command(STUDY)
    (tmp_path / "out/sites.csv").unlink()
    (tmp_path / "out/sites.csv").mkdir()
    before = contents()
    status, output = command(f"{STUDY} --seed 1 --overwrite")
    assert status == 2 and "as they were" in output
    assert contents() == before


def test_overwrite_spares_a_folder_that_no_study_wrote(command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/plan.toml").touch()
    status, output = command(f"{STUDY} --overwrite")
    assert status == 2 and "not a results folder" in output


@pytest.mark.parametrize(
    ("change", "causes"),
    [
        ("--outcome outcom", ["outcom"]),
        ("--where site=h00", ["site"]),
        ("--where y=1", ["'y'"]),
        ("--rounds 0 --schemes fedsgd --model tree", ["--rounds", "fedsgd", "--model"]),
        ("--audit-runs 2", ["multiple of 2 from 4"]),
        ("--model cnn", ["needs images"]),
        ("--dropout 0.5", ["--model mlp"]),
        ("--out clinic.csv", ["Choose another --out"]),
    ],
)
def test_bad_input_is_refused_with_its_cause(command, tmp_path, change, causes):
    status, output = command(f"{STUDY} {change}")
    assert status == 2
    assert all(cause in output for cause in causes), output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["absent.csv", "empty.csv", "absent.toml"])
def test_a_missing_or_empty_file_is_refused(command, tmp_path, name):
    (tmp_path / "empty.csv").touch()
    status, output = command(STUDY.replace("clinic.csv", name))
    assert status == 2 and name in output


def test_names_stay_text_in_a_spreadsheet(command):
    clinic().replace({"h00": "=1+1", "h01": "@x"}).to_csv("clinic.csv", index=False)
    command(STUDY)
    for table, column in (("utility", "group"), ("sites", "site"), ("privacy", "group")):
        assert {"'=1+1", "'@x"} <= set(pd.read_csv(f"out/{table}.csv")[column])


def test_the_demo_runs(command, tmp_path):
    status, output = command("demo")
    assert status == 0 and "simulated" in output
    assert "malignant" in (tmp_path / "crossward-demo/report.html").read_text()


@pytest.mark.parametrize("arguments", [["--help"], ["study", "--help"]])
def test_help_does_not_import_torch(arguments):
    script = "from crossward.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script, *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Usage" in done.stdout and "crossward.plan" in done.stderr
    assert "torch" not in done.stderr


def test_a_plain_study_loads_no_library_that_it_does_not_use(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "crossward", *STUDY.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "torch" in loaded
    assert not loaded & {"clevercsv", "dp_accounting", "scipy.optimize", "scipy.stats", "sklearn"}


def test_the_version_is_shown(crossward_command):
    status, output = crossward_command("--version")
    assert status == 0 and output.startswith(f"Crossward {version('crossward')} (source ")
