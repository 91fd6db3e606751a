import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, clinic, figure
from scipy.special import expit

from crossward import study
from crossward.schemes import SCHEMES
from crossward.site.attacks.suite import Suite
from crossward.site.auditing import Auditing
from crossward.site.tracing import Traces

CHAINS = [("outsider", "insider", "coalition"), ("outsider", "server_secure", "server")]
RATE = 0.5


def test_traces_are_means_over_rounds_and_steps_are_changes_within_a_phase():
    traces = Traces(runs=2, rows=1)
    for phase, before, local in [(0, 1, 4), (1, 2, 3), (1, 6, 9)]:
        traces.add("before", phase, 0, np.array([before]))
        traces.add("local", phase, 0, np.array([local]))
    # Run 1's site got a model and sent none back.
    traces.add("before", 0, 1, np.array([5]))
    np.testing.assert_allclose(traces.read("before"), [[[3], [5]]])
    np.testing.assert_allclose(traces.read("local step"), [[[3], [0]], [[2], [0]]])


def test_each_observers_trace_of_one_gradient_step_by_hand(monkeypatch):
    random, site = np.random.default_rng(0), np.repeat([0, 1, 2], [30, 50, 40])
    x, y = random.normal(size=(120, 2)), random.integers(2, size=120)
    panels, seen, attack, scores = [], {}, Auditing.attack_site, Suite.controls

    def note_panel(auditing, site, *rest):
        panels.append(auditing.panels[site])
        attack(auditing, site, *rest)

    def note_signals(suite, signals, *rest):
        seen[len(panels) - 1] = signals
        return scores(suite, signals, *rest)

    monkeypatch.setattr(Auditing, "attack_site", note_panel)
    monkeypatch.setattr(Suite, "controls", note_signals)
    study(
        pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": y, "site": site}),
        **COLUMNS | {"schemes": "fedavg", "rounds": 1, "folds": 2, "audit_runs": 4},
        **{"optimiser": "sgd", "learning_rate": RATE, "weight_decay": 0, "batch_size": 1000},
    )
    by_row = np.argsort(np.concatenate([panel.first_rows for panel in panels]))

    def joined(parts):
        return np.hstack(parts)[:, by_row]

    member, sign = joined([panel.member for panel in panels]), 2 * y - 1
    before, local, others = (
        joined([seen[n].traces[name][0] for n in range(3)])
        for name in ("before", "local step", "others step")
    )
    final = joined([seen[n].final for n in range(3)])
    for run, own in enumerate(member):
        inputs = np.column_stack([(x - x[own].mean(0)) / x[own].std(0), np.ones(120)])
        error = expit(before[run] * sign) - y

        def step(rows, inputs=inputs, error=error):
            return -RATE * sign * (inputs @ (error[rows] @ inputs[rows])) / rows.sum()

        np.testing.assert_allclose(final[run] - before[run], step(own), atol=1e-4)
        # The insider is the largest site other than the patient's own.
        for target, insider in [(0, 1), (1, 2), (2, 1)]:
            at = site == target
            np.testing.assert_allclose(local[run, at], step(own & at)[at], atol=1e-4)
            rest = own & (site != insider)
            np.testing.assert_allclose(others[run, at], step(rest)[at], atol=1e-4)


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if len(SCHEMES[name].observers) > 1])
def test_an_observer_who_sees_more_never_scores_lower_beyond_noise(scheme):
    frame = clinic((120, 100, 80), signal=0.5)
    frame = frame.join(
        pd.DataFrame(np.random.default_rng(1).normal(size=(300, 40))).add_prefix("x")
    )
    settings = {"rounds": 4, "learning_rate": 0.1, "weight_decay": 0, "folds": 2, "audit_runs": 16}
    privacy = study(frame, schemes=scheme, **COLUMNS, **settings).privacy
    where = {"attack": "best", "scope": "overall", "metric": "auc"}
    aucs = {name: figure(privacy, observer=name, **where) for name in SCHEMES[scheme].observers}
    assert len({auc.patients for auc in aucs.values()}) == 1
    for chain in CHAINS:
        values = [aucs[name].value for name in chain if name in aucs]
        assert (values >= np.maximum.accumulate(values) - 0.015).all(), (chain, values)
    assert aucs["server"].value > aucs["outsider"].value + 0.02 > 0.6
