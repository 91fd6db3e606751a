"""A study in forked processes."""

import multiprocessing
import os
import signal
import sys

import pytest
from helpers import FIXED, clinic
from runtime.studies import SMALL, assert_same_study

import crossward
from crossward.runtime import forks
from crossward.site.host import Host

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
TWO_CORES = SMALL | {"jobs": 2}


@pytest.fixture(autouse=True)
def always_fork(monkeypatch):
    monkeypatch.setattr(forks, "_WORTH_FORKING", 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"schemes": "fedavg"},
        {**FIXED, "schemes": "alone", "audit_runs": 4, "model": "mlp"},
        {"schemes": "all", "rounds": 2},
        {**FIXED, "site": None, "sites": 2, "sweep": True, "schemes": "pooled"},
    ],
)
def test_forks_give_the_same_study_with_progress_that_only_rises(settings):
    news = []

    def note(activity, done):
        news.append((done, len(multiprocessing.active_children())))

    forked = crossward.study(clinic(), **TWO_CORES | settings, progress=note)
    assert_same_study(crossward.study(clinic(), **SMALL | settings), forked)
    done, children = zip(*news, strict=True)
    assert set(children) == {2} and not multiprocessing.active_children()
    assert list(done) == sorted(done) and done[-1] == pytest.approx(1)


def test_no_two_processes_draw_the_same_noise(monkeypatch, tmp_path):
    fill = forks.fill

    def noting(order, host: Host, *rest):
        (tmp_path / str(os.getpid())).write_text(host._records.entropy._secret.hex())
        return fill(order, host, *rest)

    monkeypatch.setattr(forks, "fill", noting)
    results = crossward.study(clinic(), **TWO_CORES, schemes="alone,fedavg", epsilon=3, rounds=2)
    assert len({file.read_text() for file in tmp_path.iterdir()}) == 2
    assert results.privacy.query("metric == 'epsilon'")["value"].between(2.9, 3).all()


def test_a_killed_process_is_a_refusal_and_not_a_wait(monkeypatch):
    monkeypatch.setattr(forks, "fill", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(crossward.Refusal, match="processes was killed"):
        crossward.study(clinic(), **TWO_CORES)
    assert not multiprocessing.active_children()


def test_a_refusal_in_a_process_reaches_the_user_whole(monkeypatch):
    def refuse(*_):
        raise crossward.Refusal("one", "two")

    monkeypatch.setattr(forks, "fill", refuse)
    with pytest.raises(crossward.Refusal) as caught:
        crossward.study(clinic(), **TWO_CORES)
    assert caught.value.problems == ("one", "two")
