"""The swap alone, killed at each of its steps."""

import itertools
import os
from pathlib import Path

import pytest
from survival.processes import die_at_step, shown

from crossward.storage.destination import Layout, destination

OLD, NEW = {"a": b"1", "old/b": b"1", "c": b"1"}, {"a": b"2", "new/b": b"2", "c": b"2"}
LAYOUT = Layout(tuple(OLD | NEW), lambda _: None)


def fill(folder, files):
    def write(draft):
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)

    with destination(folder, LAYOUT, True) as target:
        target.fill(write)


def refuse_link(*_, **__):
    raise PermissionError


@pytest.mark.parametrize("links", [True, False])
def test_a_kill_at_each_step_leaves_one_whole_set(tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setattr(Path, "symlink_to", refuse_link)
    fill(tmp_path / "new", NEW)
    for step in itertools.count(1):
        folder = tmp_path / str(step)
        fill(folder, OLD)
        (folder / "mine").write_bytes(b"0")
        whole = [shown(folder), shown(tmp_path / "new") | {"mine": b"0"}]
        if not (child := os.fork()):
            try:
                die_at_step(step)
                fill(folder, NEW)
            finally:
                os._exit(0)
        if os.waitpid(child, 0)[1] == 0:
            break
        assert not links or shown(folder) in whole
        with destination(folder, LAYOUT, True):
            assert shown(folder) in whole
        assert not [p for p in folder.rglob("*") if p.is_symlink() or p.name.startswith(".")]
    print(f"survived {step - 1} kills")
    assert step > 30 and shown(folder) == whole[1]
