import socket
import sys

import pytest
from docs.samples import heart_file, tiny_cifar
from models.backbones import random_backbone

from crossward import Plan

MOST = {"rounds": 2, "folds": 2}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """To work in, with no way to look up any host but this one."""
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **keywords):
        assert host in ("localhost", "127.0.0.1"), f"an example tried to reach {host}"
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def shortened(empty_folder, monkeypatch):
    """Studies are cut to `MOST` and the fewest audit runs. Made-up data replaces downloads."""
    with_defaults = Plan.with_defaults

    def cut(plan, images):
        plan = with_defaults(plan, images)
        most = MOST | {"audit_runs": 2 * plan.audit_block}
        given = {name: getattr(plan, name) for name in most}
        return plan.changed(
            **{name: most[name] if n is None else min(n, most[name]) for name, n in given.items()}
        )

    monkeypatch.setattr(Plan, "with_defaults", cut)
    monkeypatch.setattr("crossward.data.examples.download", heart_file)
    monkeypatch.setattr("crossward.paper.rerun.load_cifar", tiny_cifar)
    monkeypatch.setattr(
        "crossward.models.pretrained._download",
        lambda: random_backbone(empty_folder / "downloaded.safetensors"),
    )
