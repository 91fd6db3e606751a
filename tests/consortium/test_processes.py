"""Whole studies between real processes on loopback."""

import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from consortium.flare_cable import Cable
from consortium.flare_parties import wait_for as wait_until
from consortium.in_process import assert_equal_figures
from consortium.test_flare_addresses import addresses_in, needs_strace, traced_to
from helpers import COLUMNS, FIXED, clinic, figure

import crossward
from crossward.codec import decode, encode, typed
from crossward.consortium import coordinator, rehearsal
from crossward.consortium.flare.home import Address, Home
from crossward.consortium.flare.link import coordinator_link
from crossward.consortium.messages import Envelope
from crossward.data.load import load_cohort
from crossward.progress import silent

pytestmark = pytest.mark.slow


def rehearsed(out, frame=None, **settings):
    results = rehearsal.rehearse(load_cohort(crossward.Plan.of(**settings), frame), silent)
    results.save(out)
    return results


def test_heart_rehearsed_equals_heart_simulated(real_data, tmp_path):
    settings = {
        "data": real_data / "heart.csv",
        "outcome": "disease",
        "site": "hospital",
        "exclude": "num",
    }
    started = time.monotonic()
    real = rehearsed(tmp_path / "out", **settings)
    seconds = time.monotonic() - started
    simulated = crossward.study(**settings, schemes=real.plan.schemes)
    print(f"{seconds:.0f} s; largest difference {assert_equal_figures(real, simulated):.1e}")
    assert real.plan.schemes == ("alone", "fedavg", "personalised", "newton")


def test_the_cnn_runs(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    images = random.integers(100, size=(300, 8, 8), dtype=np.uint8)
    images[labels == 1, :3, :3] += 150
    np.savez(tmp_path / "squares.npz", x_train=images, y_train=labels)
    results = rehearsed(
        tmp_path / "out", data=tmp_path / "squares.npz", sites=3, rounds=3, batch_size=8
    )
    assert results.plan.model == "cnn"
    assert figure(results.utility, scheme="fedavg", scope="overall", metric="auc").value > 0.95


def test_ten_sites_complete_a_study(tmp_path):
    frame, settings = clinic((40,) * 10), {**COLUMNS, **FIXED, "schemes": "fedavg", "folds": 2}
    assert_equal_figures(
        rehearsed(tmp_path / "out", frame, **settings), crossward.study(frame, **settings)
    )


def test_kill_9_of_each_side_and_a_cut_link_give_the_unbroken_result(tmp_path):
    settings = {
        **COLUMNS,
        **FIXED,
        "schemes": "personalised",
        "rounds": 60,
        "folds": 2,
        "audit_runs": 4,
    }
    agreement = rehearsal.share_out(load_cohort(crossward.Plan.of(**settings), clinic()), tmp_path)
    rehearsal.certify(tmp_path, agreement)
    run = [sys.executable, "-m", "crossward", "consortium", "run", tmp_path / "coordinator"]
    run += ["--out", tmp_path / "out", "--patience", "300"]

    def wait_for(round):
        log, deadline = tmp_path / "site-1/sent.log", time.monotonic() + 300
        while not (log.exists() and f"round {round})" in log.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert "round 60)" not in log.read_text()

    with ExitStack() as running:
        home = Home.of(tmp_path / "site-2", "site")
        cable = running.enter_context(closing(Cable(home.address.port)))
        home.set_address(Address("127.0.0.1", cable.port))

        def started(process):
            running.enter_context(process)
            running.callback(process.kill)
            return process

        sites = [
            started(rehearsal.start_site(tmp_path / m.id, agreement)) for m in agreement.roster
        ]
        first_run = started(subprocess.Popen(run, stdout=subprocess.DEVNULL))
        wait_for(3)
        sites[0].kill()
        sites[0] = started(rehearsal.start_site(tmp_path / "site-1", agreement))
        wait_for(12)
        cable.cut()
        wait_until(lambda: cable.turned_away > 1)
        cable.restore()
        wait_for(25)
        first_run.kill()
        first_run.wait()
        assert started(subprocess.Popen(run, stdout=subprocess.DEVNULL)).wait(600) == 0
        assert [site.wait(60) for site in sites] == [0, 0, 0]

    crossward.study(clinic(), **settings, out=tmp_path / "unbroken")
    for name in ("utility", "history", "privacy"):
        tables = [pd.read_csv(tmp_path / out / f"{name}.csv") for out in ("out", "unbroken")]
        if name == "privacy":
            tables = [
                table.query("observer != 'insider'").reset_index(drop=True) for table in tables
            ]
        pd.testing.assert_frame_equal(*tables, atol=1e-4, rtol=0)


def test_real_sites_refuse_bad_requests_and_send_no_marker(tmp_path):
    frame = clinic().assign(person=[f"MRN-{n:05}" for n in range(195)])
    frame.loc[7, ["ward", "lab"]] = ["zzmarker", 31337.25]
    plan = crossward.Plan.of(**COLUMNS, **FIXED | {"audit_runs": 4}, patient="person", folds=2)
    agreement = rehearsal.share_out(load_cohort(plan, frame), tmp_path)
    rehearsal.certify(tmp_path, agreement)
    ids, received, errors = [member.id for member in agreement.roster], [], []

    class Probing:
        """Passes the study on, and after fedavg's first round tries three things of its own."""

        def exchange(self, messages, timeout):
            replies = link.exchange(messages, timeout)
            received.extend(replies.values())
            sent = typed(decode(next(iter(messages.values()))), Envelope)
            if sent.kind == "Train" and sent.request["name"] == "fedavg" and not errors:
                for bad in (
                    replace(sent, number=sent.number + 1, agreement="0" * 64),
                    replace(sent, number=sent.number + 1, mode="ask"),
                    replace(sent, request=sent.request | {"round": 2}),
                ):
                    errors.append(
                        decode(link.exchange({ids[0]: encode(bad)}, timeout)[ids[0]])["error"]
                    )
            return replies

    with ExitStack() as running:
        for site in ids:
            running.callback(
                running.enter_context(rehearsal.start_site(tmp_path / site, agreement)).kill
            )
        with coordinator_link(tmp_path / "coordinator", ids) as link:
            results = coordinator.conduct(tmp_path / "coordinator", Probing(), 300, silent)
    assert errors == ["unapproved", "unmasked", "number-used"]
    results.save(tmp_path / "coordinator/out")
    stored = [path.read_bytes() for path in (tmp_path / "coordinator").rglob("*") if path.is_file()]
    everything = b"".join(received + stored)
    markers = [b"zzmarker", b"MRN-0", b"31337.2", np.float64(31337.25).tobytes()]
    assert len(received) > 100 and not [marker for marker in markers if marker in everything]


@needs_strace
def test_no_process_of_a_rehearsal_touches_any_address_but_loopback(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    command = [sys.executable, "-m", "crossward", "consortium", "rehearse", tmp_path / "clinic.csv"]
    options = "--outcome y --site site --schemes fedavg --rounds 2 --folds 2 --audit-runs 0"
    traced = [*traced_to(tmp_path / "trace"), *command, *options.split(), "--out", tmp_path / "out"]
    subprocess.run(traced, check=True, timeout=600, stdout=subprocess.DEVNULL)
    assert (tmp_path / "trace").read_text().count('"join"') == 3
    assert addresses_in(tmp_path / "trace") == {"127.0.0.1"}
