"""Kills, Ctrl-C and full disks, in real processes."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from helpers import clinic
from survival.processes import Command, shown

STUDY = "study clinic.csv --outcome y --site site --folds 2 --audit-runs 4 --rounds 3 --out out"
ONE_SCHEME = f"{STUDY} --schemes fedavg --jobs 1"
TRIALS = int(os.environ.get("CROSSWARD_TEST_KILLS", 20))


class Trial:
    """A study, its unbroken result, and the earlier results that it replaces."""

    def __init__(self, folder, line):
        self.folder, self.out, self.line = folder, folder / "out", line
        clinic().to_csv(folder / "clinic.csv", index=False)
        assert Command(f"{STUDY} --schemes pooled --jobs 1", folder).ending()[0] == 0
        self.earlier = shown(self.out) if "--overwrite" in line else {}
        self.out.rename(folder / "earlier")
        began = time.monotonic()
        assert self.start().ending()[0] == 0
        self.seconds, self.unbroken = time.monotonic() - began, shown(self.out)

    def start(self, **faults):
        shutil.rmtree(self.out, ignore_errors=True)
        if self.earlier:
            shutil.copytree(self.folder / "earlier", self.out)
        return Command(self.line, self.folder, **faults)

    def check_resumes(self):
        before = shown(self.out)
        assert before in (self.earlier, self.unbroken)
        begun = (self.out / ".crossward/checkpoints/study.zip").exists()
        finished = before == self.unbroken and not begun
        status, output = Command(self.line, self.folder).ending()
        assert status == (2 if finished and not self.earlier else 0), output
        assert ("Resuming" in output) == begun
        assert shown(self.out) == self.unbroken
        assert not [p for p in self.out.rglob("*") if p.is_symlink() or p.name.startswith(".")]


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--jobs 1", "--jobs 2 --overwrite"])
@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_signals_at_random_moments(tmp_path, options, sign):
    trial = Trial(tmp_path, f"{STUDY} --schemes alone,fedavg,personalised {options}")
    moments, hits = random.Random(sign), 0
    for _ in range(TRIALS):
        command = trial.start().wait_for(trial.out, ".crossward")
        time.sleep(moments.random() * trial.seconds * 0.8)
        with suppress(ProcessLookupError):
            # A terminal signals the whole group; `kill -9` leaves the workers orphans.
            (os.killpg if sign == signal.SIGINT else os.kill)(command.process.pid, sign)
        status, output = command.ending()
        assert "Traceback" not in output
        assert status != 130 or output.count("Interrupted.") == 1
        hits += status != 0
        trial.check_resumes()
    print(f"survived {hits} of {sign.name} with {options}")
    assert hits


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--overwrite"])
def test_a_kill_at_each_step_of_a_studys_swap(tmp_path, options):
    trial = Trial(tmp_path, f"{ONE_SCHEME} {options}")
    for step in itertools.count(1, int(os.environ.get("CROSSWARD_TEST_STRIDE", 1))):
        if trial.start(step=step, after="swap.json").ending()[0] == 0:
            break
        trial.check_resumes()
    print(f"survived kills up to step {step} with '{options}'")
    assert step > 50


@pytest.mark.slow
def test_a_really_full_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path]).returncode:
        pytest.skip("no right to mount a tmpfs")
    try:
        trial = Trial(tmp_path, f"{ONE_SCHEME} --overwrite")
        for n, room in enumerate(itertools.count(0, 32_768)):  # noqa: B007
            shutil.rmtree(trial.out)
            shutil.copytree(tmp_path / "earlier", trial.out)
            (tmp_path / "ballast").write_bytes(bytes(shutil.disk_usage(tmp_path).free - room))
            status, output = Command(trial.line, tmp_path).ending()
            (tmp_path / "ballast").unlink()
            if status == 0:
                break
            assert status == 2 and output.count("\n") == 1 and "No space left" in output
            assert shown(trial.out) == trial.earlier
            trial.check_resumes()
        print(f"survived {n} full disks")
        assert n > 2
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_ctrl_c_a_rival_and_a_file_size_limit(tmp_path):
    trial = Trial(tmp_path, f"{STUDY} --schemes alone,fedavg --jobs 2 --overwrite")
    command = trial.start().wait_for(trial.out, ".crossward/checkpoints/*of*.zip")
    os.killpg(command.process.pid, signal.SIGSTOP)
    rival = Command(trial.line, tmp_path).ending()
    for sign in (signal.SIGINT, signal.SIGCONT):
        os.killpg(command.process.pid, sign)
    status, output = command.ending()
    assert rival[0] == 2 and "Another Crossward command" in rival[1]
    assert status == 130 and output.startswith("Interrupted.") and output.count("\n") == 1
    status, output = Command(trial.line, tmp_path, most_bytes=2000).ending()
    assert status == 2 and output.count("Error") == 1 and "Traceback" not in output
    trial.check_resumes()

    (tmp_path / "p.csv").write_text("earlier")
    line = "predict out/models/fedavg clinic.csv --out p.csv --overwrite"
    assert Command(line, tmp_path, most_bytes=2000).ending()[0] == 2
    assert (tmp_path / "p.csv").read_text() == "earlier"
