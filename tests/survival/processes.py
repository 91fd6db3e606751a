"""Commands in real processes, forked from a server that has loaded torch once."""

import multiprocessing
import os
import resource
import signal
import sys
import time

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["crossward.api", "crossward.engine", "crossward.report.page"])
_CHANGES = {"os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir", "os.mkdir"}


def die_at_step(step, after=""):
    """`kill -9` before this process's nth change to the disk, from the first that names `after`."""
    seen = []

    def count(event, arguments):
        if event in _CHANGES and (seen or after in str(arguments)):
            seen.append(event)
            if len(seen) == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)


def _command(line, folder, log, step=None, after="", most_bytes=None):
    from crossward.cli.main import main
    from crossward.runtime import forks

    os.setsid()
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    forks._WORTH_FORKING, sys.argv = 0, ["crossward", *line.split()]
    if step:
        die_at_step(step, after)
    if most_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    main()


class Command:
    def __init__(self, line, folder, **faults):
        self._output, far = _CONTEXT.Pipe(duplex=False)
        self.process = _CONTEXT.Process(target=_command, args=(line, folder, far), kwargs=faults)
        self.process.start()
        far.close()

    def wait_for(self, folder, pattern):
        while self.process.is_alive() and not list(folder.glob(pattern)):
            time.sleep(0.002)
        return self

    def ending(self):
        """Its status and output. The pipe stays open while any worker lives."""
        with open(self._output.fileno(), closefd=False) as output:
            text = output.read()
        self.process.join()
        return self.process.exitcode, text


def shown(folder):
    """The files that a reader of the folder gets."""
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {n: p.read_bytes() for n, p in files.items() if p.is_file() and not n.startswith(".")}
