import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import clinic

TABLES = "audit in.csv out.csv --outcome y --site site --patient mrn --logit z"
TRAINING = "audit all.csv --outcome y --exclude z,site --audit-runs 4 --train"


@pytest.fixture
def command(tmp_path, monkeypatch, crossward_command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    frame = clinic().replace({"site": {"h02": "<b>h02"}})
    frame["mrn"] = [f"MRN{7000 + n}" for n in frame.index]
    frame["z"] = (frame["age"] - 60) / 10
    frame.loc[0, "ward"] = "isolation"
    frame.to_csv("all.csv", index=False)
    frame[::2].to_csv("in.csv", index=False)
    frame[1::2].to_csv("out.csv", index=False)

    return crossward_command


@pytest.mark.parametrize("line", [TABLES, f"{TRAINING} sklearn.linear_model:LogisticRegression"])
def test_the_folder_stands_alone_and_names_nobody(command, line):
    status, output = command(f"{line} --subgroups ward --out audit")
    files = {path.name: path.read_text("utf-8") for path in Path("audit").iterdir()}
    assert status == 0 and set(files) == {"privacy.csv", "roc.csv", "report.html", "crossward.json"}
    assert not re.search(r"MRN7|isolation|\bsafe\b|anonym", "".join([output, *files.values()]))
    assert "<svg" in files["report.html"] and "ward = east" in files["report.html"]
    assert not re.search(r"<script|<b>|src=|\bnan\b", files["report.html"])
    privacy = pd.read_csv("audit/privacy.csv")
    assert (privacy["value"].notna() | privacy["note"].notna()).all()


def test_the_users_own_module_is_imported_from_the_current_folder(command, monkeypatch):
    monkeypatch.delitem(sys.modules, "my_recipe", raising=False)
    Path("my_recipe.py").write_text(
        "def train(features, outcome):\n"
        "    seen = dict(zip(features['age'], outcome))\n"
        "    return lambda rows: rows['age'].map(seen).fillna(0.5)\n"
    )
    status, output = command(f"{TRAINING} my_recipe:train")
    assert status == 0 and "found a leak" in output


def test_nothing_is_overwritten_silently(command):
    assert command(f"{TABLES} --out audit")[0] == 0
    Path("audit/report.html").write_text("mine")
    status, output = command(f"{TABLES} --out audit")
    assert status == 2 and "--overwrite" in output
    assert Path("audit/report.html").read_text() == "mine"
    assert command(f"{TABLES} --out audit --overwrite")[0] == 0
    assert Path("audit/report.html").read_text("utf-8") != "mine"
    Path("audit/utility.csv").write_text("a study's")
    assert command(f"{TABLES} --out audit --overwrite")[0] == 2
    assert command(f"{TABLES} --out all.csv --overwrite")[0] == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("audit all.csv --outcome y", "Give two tables"),
        ("audit in.csv none.csv --outcome y --logit z", "none.csv"),
        (f"{TRAINING} model.pkl", "never loaded"),
        (f"{TRAINING} sklearn.svm:Nothing", "cannot be imported"),
        (f"{TRAINING} sklearn.svm:SVC --logit z", "--logit is for tables"),
    ],
)
def test_a_refusal_exits_with_2(command, line, message):
    status, output = command(line)
    assert status == 2 and message in output and "Traceback" not in output


def test_help_imports_no_torch():
    script = (
        "import sys; from crossward.cli.commands import app\n"
        "app(['audit', '--help'], standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "--probability" in done.stdout
    assert "--rounds" not in done.stdout
