"""Follows a page's examples in order, in the working folder, as its reader would."""

import configparser
import contextlib
import glob
import io
import os
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

from consortium.flare_parties import PATIENCE, free_port, wait_for
from docs.manual import commands, flags_in, options
from docs.samples import SAMPLES, patients

from crossward import Plan
from crossward.cli.main import main
from crossward.consortium.site_folder import SiteSettings


def check_syntax(line):
    """For a command that is only described: it exists, and so do its options."""
    name = max((name for name in commands() if f"{line} ".startswith(f"{name} ")), key=len)
    rest = line.removeprefix(name).split()
    assert not (hasattr(commands()[name], "commands") and rest and rest[0].islower()), line
    assert flags_in(line) <= options(commands()[name]), line


class Reader(contextlib.ExitStack):
    """`printed` is what the last command printed. Whatever was started ends with the reader."""

    samples = SAMPLES.items()
    programs = Path(sys.executable).parent

    def __init__(self):
        super().__init__()
        self.printed, self._names = "", {}

    @property
    def environment(self):
        return os.environ | {"PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}"}

    def follow(self, example):
        for name, make in self.samples:
            if re.search(rf"(?<![\w/]){re.escape(name)}", example.text) and not Path(name).exists():
                make(Path(name))
        getattr(self, f"_{example.language}")(example)

    def crossward(self, words):
        paths = [sorted(glob.glob(word)) if "*" in word else [word] for word in words]  # noqa: PTH207
        self.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        with (
            mock.patch.object(sys, "argv", [word for found in paths for word in found]),
            contextlib.redirect_stdout(io.StringIO()) as output,
        ):
            try:
                main()
            except SystemExit as stop:
                assert stop.code == 0, words
        self.printed = output.getvalue()

    def start(self, words, **streams):
        process = subprocess.Popen(words, env=self.environment, start_new_session=True, **streams)
        self.callback(_end, process)
        return process

    def _sh(self, example):
        if example.words[0] == "crossward":
            self.crossward(example.words)
        else:
            assert self.start(["bash", "-c", example.text]).wait(PATIENCE) == 0, example.text

    def _inline(self, example):
        self._sh(example)

    def _python(self, example):
        exec(example.text, self._names)

    def _toml(self, example):
        """A block that begins with a file's name in a comment is saved under it."""
        settings = tomllib.loads(example.text)
        named = re.match(r"# (\S+\.toml)\n", example.text)
        path = Path(named[1] if named else "example.toml")
        path.write_text(example.text)
        if path.name == "site.toml":
            SiteSettings(**settings)
        else:
            Plan.read(path)

    def _ini(self, example):
        unit = configparser.ConfigParser()
        unit.read_string(example.text)
        check_syntax(unit["Service"]["ExecStart"].split("/bin/")[1])

    def _text(self, example):
        """Output. A command must not hide from the tests in it."""
        assert not re.search(r"^(\$ )?(crossward|make|pip|python) ", example.text, re.MULTILINE)


def _end(process):
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class TutorialReader(Reader):
    """Starts with no files, and expects the output that the page shows. Digits may differ."""

    samples = ()

    def _text(self, example):
        def form(text):
            return re.sub(r"[\d.]*\d", "0", " ".join(text.split()))

        for part in example.text.split("..."):
            assert form(part) in form(self.printed)


class ClusterReader(Reader):
    """Takes a free port in place of the page's, and waits for the workers."""

    def __init__(self):
        super().__init__()
        self._port = str(free_port())

    def _sh(self, example):
        words = [word.replace("8786", self._port) for word in example.words]
        if words[0] != "dask":
            return self.crossward(words)
        assert "--host 127.0.0.1 " in example.text
        assert example.text.endswith("--dashboard-address 127.0.0.1:0 &")
        log = Path(f"{words[1]}.log")
        self.start(words[:-1], stderr=self.enter_context(log.open("w")))
        sign, count = ("Scheduler at", 1) if words[1] == "scheduler" else ("Registered to", 2)
        return wait_for(lambda: log.read_text().count(sign) >= count)


class ConsortiumReader(Reader):
    """Is the coordinator, on loopback, and each of the three sites."""

    def __init__(self):
        super().__init__()
        self._told, self._sites = {}, []

    def crossward(self, words):
        words = [self._told.get(word, word) for word in words]
        step = words[2]
        if step == "setup":
            super().crossward([*words, "--host", "localhost", "--port", str(free_port())])
            self._told["F"] = self.printed.splitlines()[-1]
        elif step in ("request", "check", "join"):
            for name, records in patients().groupby("hospital"):
                records.to_csv("records.csv", index=False)
                self._as_site(name, [re.sub("north|^here$", name, word) for word in words])
        else:
            super().crossward(words)
        if step == "enrol":
            self._told["C"] = self.printed.split("approval code is ")[1].strip()
            _deliver("hub/*.invitation.json")
        elif step == "run":
            assert [site.wait(PATIENCE) for site in self._sites] == [0, 0, 0]
            Path("north").rename("here")

    def _as_site(self, name, words):
        if words[2] == "join":
            self._sites.append(self.start(words))
        else:
            super().crossward(words)
            _deliver(f"{name}/*.request.json")


def _deliver(pattern):
    for path in Path().glob(pattern):
        Path(path.name).write_bytes(path.read_bytes())
