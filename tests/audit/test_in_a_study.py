"""The guards of the audit, through whole studies."""

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, clinic, figure
from sklearn.metrics import roc_auc_score

from crossward import Refusal, predict, study
from crossward.site.attacks.panel import Panel
from crossward.site.auditing import Auditing

QUICK = COLUMNS | {"schemes": "fedavg", "rounds": 2, "folds": 2, "audit_runs": 8}
QUICK |= {"learning_rate": 0.05, "weight_decay": 0}
MEMORISING = QUICK | {"schemes": "pooled", "model": "mlp", "rounds": 15, "learning_rate": 0.02}


def wide(sizes=(100, 100)):
    """An outcome of noise, and enough columns to learn it by heart."""
    frame = clinic(sizes, signal=0)
    noise = np.random.default_rng(1).normal(size=(len(frame), 40))
    return frame.join(pd.DataFrame(noise).add_prefix("x"))


def auc(results, attack="best", observer="outsider"):
    where = {"observer": observer, "attack": attack, "scope": "overall"}
    return figure(results.privacy, metric="auc", **where)


def failures(results):
    return " ".join(f.message for f in results.findings if f.code == "control-failed")


@pytest.fixture(scope="module")
def memorised():
    frame = wide()
    frame["mrn"] = [f"MRN{7000 + n}" for n in frame.index]
    frame.loc[:1, "ward"] = "isolation"
    frame.loc[2:4, "site"] = "cottage"
    return study(frame, patient="mrn", subgroups="ward", **MEMORISING)


def test_a_network_that_memorises_is_caught_and_both_controls_pass(memorised):
    assert auc(memorised).value > 0.85
    assert all(auc(memorised, attack).low > 0.7 for attack in ("loss", "shokri", "lira", "rmia"))
    assert figure(memorised.privacy, metric="loss_gap").low > 0
    assert auc(memorised, "negative", "control").value == pytest.approx(0.5, abs=0.05)
    assert auc(memorised, "positive", "control").value > 0.95 and not failures(memorised)


def test_no_identifier_and_no_small_cell_is_written(memorised, tmp_path):
    memorised.save(tmp_path / "out")
    files = [path for path in (tmp_path / "out").rglob("*.*") if path.suffix != ".safetensors"]
    assert len(files) > 5
    for path in files:
        text = path.read_text("utf-8")
        assert "mrn7" not in text.lower() and "isolation" not in text, path.name
    privacy = memorised.privacy
    small = privacy[privacy["group"] == "cottage"]
    assert len(small) and small[["value", "patients"]].isna().all(axis=None)
    assert privacy["patients"].min() >= 5


def test_every_figure_has_a_value_or_a_reason(memorised):
    privacy = memorised.privacy
    known = privacy[["value", "low", "high"]].notna().all(axis=1)
    assert (known | (privacy["note"] != "")).all() and known.any() and not known.all()


def test_the_negative_control_fails_when_its_coins_are_the_real_ones(monkeypatch):
    monkeypatch.setattr(Panel, "false_coins", lambda panel: panel.member)
    assert "found a leak where there is none" in failures(study(wide(), **MEMORISING))


def test_the_positive_control_fails_when_the_coins_are_not_those_of_training(monkeypatch):
    build = Panel.__init__

    def with_wrong_coins(panel, *arguments):
        build(panel, *arguments)
        panel.member = np.roll(panel.member, 7, axis=1)

    monkeypatch.setattr(Panel, "__init__", with_wrong_coins)
    assert "missed much of a planted leak" in failures(study(wide(), **MEMORISING))


def test_shifted_sites_and_a_model_that_ignores_its_data_are_at_chance():
    frame = clinic((300, 100))
    frame.loc[frame["site"] == "h01", "age"] += 25
    frame.loc[(frame["site"] == "h01") & (frame.index % 4 > 0), "y"] = 1
    results = study(frame, **QUICK | {"learning_rate": 1e-12, "standardise": False, "model": "mlp"})
    for attack in ("loss", "lira", "rmia", "best"):
        assert auc(results, attack).low <= 0.5 <= auc(results, attack).high


def test_ten_copies_of_each_row_do_not_narrow_an_interval():
    frame = wide().assign(person=lambda own: own.index)
    # Whole-site batches give the copies the same models.
    settings = QUICK | {"patient": "person", "batch_size": 10_000}
    once, tenfold = (auc(study(pd.concat([frame] * n), **settings), "rmia") for n in (1, 10))
    assert tenfold.patients == once.patients == 200
    assert tenfold.high - tenfold.low == pytest.approx(once.high - once.low, rel=0.1)


def test_a_diverged_run_is_flagged_beside_every_risk():
    results = study(clinic(), **QUICK | {"model": "mlp", "learning_rate": 1e30})
    assert "diverged" in {finding.code for finding in results.findings}
    assert results.privacy["note"].str.startswith("training diverged").all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"audit_runs": 2}, "from 4"),
        ({"audit_runs": 7}, "multiple of 2"),
        ({"audit_runs": 5, "audit_released": True}, "from 10"),
    ],
)
def test_too_few_reference_runs_are_refused_with_the_number(settings, message):
    with pytest.raises(Refusal, match=message):
        study(clinic(), **QUICK | settings)


def test_lira_says_how_many_runs_it_needs():
    results = study(clinic(), **QUICK | {"audit_runs": 4})
    assert np.isnan(auc(results, "lira").value) and "6 or more" in auc(results, "lira").note
    assert np.isfinite(auc(results).value)


def test_audit_released_attacks_the_very_model_that_is_saved(monkeypatch, tmp_path):
    frame, member, attack = wide(), np.zeros(200, dtype=bool), Auditing.attack_site

    def note_members(auditing, site, *rest):
        member[auditing.panels[site].first_rows] = auditing.panels[site].member[0]
        attack(auditing, site, *rest)

    monkeypatch.setattr(Auditing, "attack_site", note_members)
    settings = MEMORISING | {"audit_released": True, "audit_runs": 15, "rounds": 5}
    results = study(frame, out=tmp_path / "out", **settings)
    table = predict(tmp_path / "out" / "models" / "pooled", frame)
    risk = table.filter(like="probability").iloc[:, -1]
    expected = roc_auc_score(member, np.where(frame["y"], risk, 1 - risk))
    assert 0.7 < member.mean() < 0.9 and expected > 0.7
    assert auc(results, "loss").value == pytest.approx(expected, abs=0.003)
    assert auc(results).low > 0.6 and not failures(results)
