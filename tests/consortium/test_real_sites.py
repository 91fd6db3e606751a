"""Whole studies through the sites' checks, masks and journals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from consortium.in_process import assert_equal_figures, linked
from helpers import COLUMNS, FIXED, clinic, figure, follow_up

import crossward
from crossward.codec import decode, encode, typed
from crossward.consortium.messages import REQUESTS, Envelope
from crossward.consortium.site_folder import SiteFolder
from crossward.data.load import load_cohort
from crossward.protocol.describe import Tally
from crossward.protocol.evaluate import Selection, Total
from crossward.protocol.runs import Split, Subset
from crossward.protocol.train import Observation

BRIEF = {**COLUMNS, **FIXED, "folds": 2, "audit_runs": 4}


def cohort_of(frame, **settings):
    return load_cohort(crossward.Plan.of(**BRIEF | settings), frame)


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (
            clinic((90, 60, 45, 3)),
            {
                "schemes": "alone,fedavg,personalised,newton",
                "weight_decay": None,
                "subgroups": "ward",
            },
        ),
        (follow_up(), {"schemes": "ensemble,cyclic,scaffold", "time": "days", "horizon": 20}),
        (clinic((90, 60), classes=3), {"schemes": "average,fedadam", "model": "mlp"}),
    ],
)
def test_real_sites_give_the_simulated_figures(frame, settings, tmp_path):
    simulated = crossward.study(frame, **BRIEF | settings)
    with linked(tmp_path, cohort_of(frame, **settings)) as link:
        real = link.conduct()
    assert_equal_figures(real, simulated)
    assert not {"alone", "personalised"} & set(real.models)
    own = frame[frame["site"] == "h01"]
    for scheme, saved in simulated.models.items():
        delivered = SiteFolder(tmp_path / "site-2").study / "models" / scheme
        pd.testing.assert_frame_equal(
            crossward.predict(delivered, own), crossward.predict(saved, own), rtol=2e-3
        )
    if "fedavg" in real.models:
        insider = figure(real.privacy, scheme="fedavg", observer="insider", metric="auc")
        assert np.isnan(insider.value) and "coalition bounds it" in insider.note
        real.save(tmp_path / "out")


@pytest.mark.parametrize("private", [{}, {"epsilon": 3}])
def test_restarts_of_both_sides_at_any_request_give_the_unbroken_result(private, tmp_path):
    import shutil

    cohort = cohort_of(clinic(), schemes="alone,scaffold,personalised", rounds=2, **private)
    with linked(tmp_path / "unbroken", cohort) as link:
        shutil.copytree(tmp_path / "unbroken", tmp_path / "broken")
        unbroken, exchanges = link.conduct(), link.exchanges

    def lose_the_replies(count):
        if count in (3, 14, *range(40, exchanges, exchanges // 4)):
            raise KeyboardInterrupt

    with linked(tmp_path / "broken") as link:
        link.after_exchange, results, kills = lose_the_replies, None, 0
        while results is None:
            try:
                results = link.conduct()
            except KeyboardInterrupt:
                link.restart_sites()
                kills += 1
    assert kills >= 5
    assert assert_equal_figures(results, unbroken) == 0


def test_a_planted_marker_reaches_nothing_that_the_coordinator_gets(tmp_path):
    frame = clinic().assign(person=[f"MRN-{n:05}" for n in range(195)])
    frame.loc[7, ["ward", "lab"]] = ["zzmarker", 31337.25]
    markers = [
        b"zzmarker",
        b"MRN-0",
        b"31337",
        np.float32(31337.25).tobytes(),
        np.float64(31337.25).tobytes(),
    ]
    with linked(
        tmp_path, cohort_of(frame, patient="person", schemes="alone,fedavg,newton")
    ) as link:
        link.conduct().save(tmp_path / "coordinator/out")
    stored = [path.read_bytes() for path in (tmp_path / "coordinator").rglob("*") if path.is_file()]
    everything = b"".join(link.received + stored)
    assert [marker for marker in markers if marker in everything] == []
    at_site = (SiteFolder(tmp_path / "site-1").study / "records.safetensors").read_bytes()
    assert markers[0] in at_site and markers[-1] in at_site
    log = (tmp_path / "site-1/sent.log").read_text()
    assert "Train (fedavg, round 3)" in log and "masked, for a sum" in log and "UNMASKED" not in log


def test_a_site_refuses_what_its_plan_does_not_call_for(tmp_path):
    with linked(tmp_path, cohort_of(clinic(), schemes="alone,fedavg")) as link:
        exchange, seen = link.exchange, []

        def stop_at_fedavg(messages, timeout):
            replies = exchange(messages, timeout)
            seen.append(
                typed(decode(messages.get("site-1", next(iter(messages.values())))), Envelope)
            )
            if seen[-1].kind == "Train" and seen[-1].request["name"] == "fedavg":
                seen.append(replies["site-1"])
                raise KeyboardInterrupt
            return replies

        link.exchange = stop_at_fedavg
        with pytest.raises(KeyboardInterrupt):
            link.conduct()
        used, reply = seen[-2:]
        train, station = typed(used.request, REQUESTS["Train"]), link.station("site-1")
        fresh = replace(used, number=used.number + 1)

        def error(envelope, **changes):
            request = replace(train, **changes) if envelope.kind == "Train" else envelope.request
            return decode(station.handle(encode(replace(envelope, request=request)))[0])["error"]

        def runs_on(subset):
            return [replace(run, subset=subset) for run in train.runs]

        assert station.handle(encode(replace(used, request=train)))[0] == reply
        assert error(used, round=2) == "number-used"
        assert error(replace(fresh, agreement="0" * 64)) == "unapproved"
        assert error(replace(fresh, mode="ask")) == "unmasked"
        assert error(fresh, runs=runs_on(Subset(Split("all"), 0))) == "unmasked"
        assert (
            error(fresh, observation=Observation(np.zeros(len(train.runs), int), False, (0,)))
            == "unmasked"
        )
        assert error(replace(fresh, kind="Release", mode="ask", request={})) == "off-plan"
        assert error(fresh, runs=runs_on(Subset(Split("all", fraction=0.01)))) == "off-plan"
        for change in ({"name": "fedprox"}, {"epochs": 50}, {"batch_size": 1}, {"round": 99}):
            assert error(fresh, **change) == "off-plan"
        own_sums = Tally([Subset(Split("all"), 0)])
        assert error(replace(fresh, kind="Tally", request=own_sums)) == "unmasked"
        without_me = Total(Selection("alone", np.zeros(1), np.ones(1), without=0))
        assert error(replace(fresh, kind="Total", request=without_me)) == "unmasked"
        assert error(fresh, epochs="many") == "malformed"
        assert error(fresh, round=2) is None


def test_a_site_that_stays_away_is_named_and_the_study_resumes(tmp_path):
    with linked(tmp_path, cohort_of(clinic(), schemes="fedavg", audit_runs=0)) as link:
        exchange = link.exchange
        link.exchange = lambda m, t: exchange(
            {s: m[s] for s in m if link.exchanges < 9 or s != "site-2"}, t
        )
        with pytest.raises(crossward.Refusal, match=r"No answer from h01.*resume"):
            link.conduct()
        link.exchange = exchange
        assert "fedavg" in link.conduct().models


def test_only_an_error_code_leaves_a_failing_site(tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError("patient Smith")

    monkeypatch.setattr("crossward.site.describing.Tallies.tally", fail)
    with (
        linked(tmp_path, cohort_of(clinic(), schemes="fedavg")) as link,
        pytest.raises(crossward.Refusal, match="h00 failed"),
    ):
        link.conduct()
    assert b"Smith" not in b"".join(link.received)


def test_a_diverging_candidate_and_a_site_with_few_events_do_not_stop_the_study(tmp_path):
    random = np.random.default_rng(0)
    frame = clinic()[["site", "age"]].assign(y=random.normal(size=195))
    alike = random.normal(size=(195, 1)) + 0.05 * random.normal(size=(195, 60))
    frame[[f"x{n}" for n in range(60)]] = alike
    tuned = {"learning_rate": None, "rounds": 20, "audit_runs": 0, "schemes": "fedavg"}
    with linked(tmp_path / "diverging", cohort_of(frame, **tuned)) as link:
        assert figure(link.conduct().settings, scheme="fedavg").optimiser == "adam"
    frame = clinic()
    frame.loc[frame["site"] == "h02", "y"] = [1] * 2 + [0] * 43
    with linked(tmp_path / "few", cohort_of(frame, schemes="fedavg", audit_runs=0)) as link:
        assert figure(link.conduct().utility, scope="overall", metric="auc").patients == 150
