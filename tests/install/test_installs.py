"""The manual's own install commands, each route in an empty environment outside the checkout.

They need a package index, and about 2 GB of disk at a time.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from contextlib import chdir, contextmanager
from pathlib import Path

import numpy as np
import pytest
from data.test_image_files import save_dicom
from docs.manual import ROOT, Example, examples, shell_commands
from docs.reader import ClusterReader
from docs.samples import patients

pytestmark = pytest.mark.slow

BRIEF = "--schemes fedavg --rounds 1 --folds 2 --audit-runs 0 --overwrite"
TABLE = f"patients.csv --outcome died --site hospital {BRIEF}"
NEEDS = {
    "export": "crossward export crossward-demo/models/fedavg --out model.onnx --overwrite",
    "imaging": f"crossward study scans --sites 2 {BRIEF} --out imaging",
    "consortium": f"crossward consortium rehearse {TABLE} --out consortium",
    "cluster": f"crossward study {TABLE} --scheduler tcp://127.0.0.1:8786 --out cluster",
}
PIP = shell_commands("pip")
ROUTES = {
    "wheel": [line for line in PIP if "dist" in line],
    "git": [line for line in PIP if "git+" in line],
    "checkout": [line for line in PIP if "dist" not in line and "git+" not in line],
}
SCRIPT = """
import crossward

reveal_type(crossward.study("patients.csv", outcome="died").findings[0].code)
crossward.predict("results/models/fedavg", "patients.csv", site=3)
"""


class Newcomer(ClusterReader):
    """Has a clone of the working tree, an activated environment, and a folder to work in."""

    samples = ()

    def __init__(self, root):
        super().__init__()
        self.clone, self.work = root / "clone", root / "work"
        self.programs = root / "environment/bin"

    def run(self, line, folder=None, status=0):
        environment = {k: v for k, v in self.environment.items() if k != "PYTHONPATH"}
        done = subprocess.run(
            ["bash", "-c", line],
            cwd=folder or self.work,
            env=environment | {"PIP_COMPILE": "false"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )
        assert done.returncode == status, f"{line}\n{done.stdout}"
        return done.stdout

    def crossward(self, words):
        self.run(" ".join(words))

    def install(self, route):
        venv.create(self.programs.parent, with_pip=True)
        assert ROUTES[route]
        for line in ROUTES[route]:
            self.run(line, self.clone)

    def use(self, extra):
        if extra == "cluster":
            for example in examples("cluster.md"):
                if example.language == "sh" and example.words[0] == "dask":
                    self.follow(example)
        self.follow(Example("sh", NEEDS[extra]))
        made = "model.onnx" if extra == "export" else f"{extra}/report.html"
        assert (self.work / made).stat().st_size


@contextmanager
def newcomer():
    with tempfile.TemporaryDirectory() as root, Newcomer(Path(root)) as user:
        listing = "git ls-files --cached --others --exclude-standard"
        for name in subprocess.check_output(listing.split(), cwd=ROOT, text=True).splitlines():
            if (ROOT / name).is_file():
                (user.clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, user.clone / name)
        author = "-c user.name=test -c user.email=test@example.org"
        user.run(f"git init -q && git add . && git {author} commit -qm all", user.clone)
        user.work.mkdir()
        patients().to_csv(user.work / "patients.csv", index=False)
        for n, pixels in enumerate(np.random.default_rng(0).integers(4096, size=(60, 8, 8))):
            save_dicom(user.work / f"scans/{n % 2}/{n}.dcm", pixels)
        with chdir(user.work):
            yield user


def check_the_package(user):
    shutil.rmtree(user.clone)
    assert "Report: crossward-demo/report.html" in user.run("crossward demo")
    assert "<svg" in (user.work / "crossward-demo/report.html").read_text()

    (installed,) = user.programs.parent.glob("lib/*/site-packages/crossward")
    source = ROOT / "src/crossward"
    data = [*source.rglob("templates/*"), source / "py.typed"]
    assert [path for path in data if not (installed / path.relative_to(source)).exists()] == []

    (user.work / "script.py").write_text(SCRIPT)
    mypy = f"{sys.executable} -m mypy --python-executable {user.programs}/python script.py"
    said = user.run(f"{mypy} --cache-dir {os.devnull}", status=1)
    assert re.search(r'Revealed type is "(builtins\.)?str"', said)
    assert 'Argument "site" to "predict" has incompatible type "int"' in said
    assert "Found 1 error" in said


def add_as_told(user, extra):
    said = user.run(NEEDS[extra], status=2)
    assert f"extra `{extra}`" in said
    assert "Traceback" not in said
    command = re.search(r"pip install( '.+?')+", said)[0]
    user.run(f"{command} --constraint {ROOT / 'constraints.txt'}")


def test_from_a_wheel_and_then_each_missing_extra_as_its_refusal_says():
    with newcomer() as user:
        user.install("wheel")
        check_the_package(user)
        for extra in NEEDS:
            add_as_told(user, extra)
            user.use(extra)


def test_from_a_git_url_with_one_extra_and_then_another():
    with newcomer() as user:
        user.install("git")
        check_the_package(user)
        user.use("export")
        add_as_told(user, "imaging")
        user.use("imaging")


def test_from_a_checkout_with_every_extra():
    with newcomer() as user:
        user.install("checkout")
        assert "No broken requirements" in user.run("pip check")
        check_the_package(user)
        for extra in NEEDS:
            user.use(extra)


def test_make_demo_in_a_fresh_clone():
    with newcomer() as user:
        user.run(f"make demo PYTHON={sys.executable}", user.clone)
        assert (user.clone / "crossward-demo/report.html").is_file()
        assert user.run("git status --porcelain", user.clone) == ""
