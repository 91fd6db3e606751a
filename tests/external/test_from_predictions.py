import numpy as np
import pandas as pd
import pytest
from helpers import clinic, figure
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import roc_auc_score

from crossward import Refusal, audit_predictions

BY_LOGIT = {"outcome": "y", "site": "site", "logit": "z"}


def tables(seed=0, memory=0.0, sizes=(300, 300)):
    """A fixed rule's logits, moved towards the truth for members by `memory`."""
    frame = clinic(sizes, seed).sample(frac=1, random_state=seed, ignore_index=True)
    member = frame.index < len(frame) * 0.6
    frame["z"] = (frame["age"] - 60) / 10 + memory * member * (2 * frame["y"] - 1)
    return frame[member], frame[~member]


def auc(result, attack="best", scope="overall", **where):
    return figure(result.privacy, attack=attack, metric="auc", scope=scope, **where)


def codes(result):
    return {finding.code for finding in result.findings}


def test_the_loss_attack_agrees_with_scikit_learn_overall_and_in_each_group():
    members, others = tables(memory=1)
    result = audit_predictions(members, others, subgroups="ward", **BY_LOGIT)
    whole = pd.concat([members.assign(member=1), others.assign(member=0)])
    places = {
        ("overall", ""): whole,
        ("site", "h01"): whole[whole["site"] == "h01"],
        ("class", "1"): whole[whole["y"] == 1],
        ("subgroup", "ward = east"): whole[whole["ward"] == "east"],
    }
    for (scope, group), rows in places.items():
        found = auc(result, "loss", scope, group=group)
        expected = roc_auc_score(rows["member"], rows["z"] * (2 * rows["y"] - 1))
        assert found.value == pytest.approx(expected, abs=0.002)
        assert found.patients == len(rows)
    assert auc(result).value > auc(result, "loss").value - 0.02
    assert result.sentences[0].startswith("The audit found a leak") and not result.findings


def test_a_model_that_ignores_its_data_shows_no_leak():
    results = [audit_predictions(*tables(seed), **BY_LOGIT) for seed in range(6)]
    assert np.mean([auc(result).value for result in results]) == pytest.approx(0.5, abs=0.025)
    assert sum("no clear sign" in result.sentences[0] for result in results) >= 5
    assert all(auc(result, "positive").value > 0.95 for result in results)


@pytest.mark.parametrize("attack", ["lira", "rmia"])
def test_attacks_that_need_reference_runs_are_empty_with_the_reason(attack):
    found = auc(audit_predictions(*tables(), **BY_LOGIT), attack)
    assert np.isnan(found.value) and "reference runs" in found.note


def test_one_logit_two_logits_and_probabilities_give_the_same_figures():
    def forms(frame):
        z = frame["z"]
        return frame.assign(z_0=7 - z / 2, z_1=7 + z / 2, p=expit(z))

    both, outputs = [forms(own) for own in tables(memory=1)], "z,z_0,z_1,p"
    one, *others = (
        audit_predictions(*both, outcome="y", exclude=outputs, **form).privacy["value"]
        for form in ({"logit": "z"}, {"logit": "z_1,z_0"}, {"probability": "p"})
    )
    for other in others:
        np.testing.assert_allclose(other, one, atol=0.005)


def test_class_columns_are_matched_by_name_and_may_hold_a_class_that_no_row_has():
    frame = clinic((400,), classes=3).drop(columns="site").replace({"y": {0: "a", 1: "b", 2: "c"}})
    names, member = ["c", "unseen", "a", "b"], frame.index % 2 == 0
    truth = frame["y"].to_numpy()[:, None] == np.array(names)
    logits = np.random.default_rng(0).normal(size=truth.shape) + truth * (1 + member[:, None])
    columns = [f"p_{name}" for name in names]
    frame[columns] = softmax(logits, axis=1)
    result = audit_predictions(frame[member], frame[~member], outcome="y", probability=columns)
    expected = roc_auc_score(member, frame[columns].to_numpy()[truth])
    assert auc(result, "loss").value == pytest.approx(expected, abs=0.002)
    frame = frame.rename(columns={"p_b": "second"})
    with pytest.raises(Refusal, match="not exactly one for 'b'"):
        audit_predictions(frame[member], frame[~member], outcome="y", probability="p_c:second")


def test_probabilities_of_exactly_0_and_1_are_audited_with_a_note():
    members, others = tables()
    members, others = members.assign(z=members["y"]), others.assign(z=(others["z"] > 0) * 1)
    result = audit_predictions(members, others, outcome="y", probability="z")
    wrong = (others["z"] != others["y"]).mean()
    assert auc(result, "loss").value == pytest.approx(0.5 + wrong / 2)
    assert codes(result) == {"saturated"} and "Logits are better" in result.to_html()


def test_regression():
    frame = clinic((400,)).drop(columns="site")
    frame["y"] += np.random.default_rng(0).normal(size=len(frame))
    model = ExtraTreesRegressor(5, random_state=0).fit(frame[["age"]][:200], frame["y"][:200])
    frame["fit"] = model.predict(frame[["age"]])
    result = audit_predictions(frame[:200], frame[200:], outcome="y", prediction="fit")
    assert auc(result).value > 0.95


def test_ten_copies_of_each_row_do_not_narrow_an_interval():
    both = [own.assign(person=own.index) for own in tables(memory=1)]
    once = audit_predictions(*both, patient="person", **BY_LOGIT)
    copied = (pd.concat([own] * 10) for own in both)
    tenfold = audit_predictions(*copied, patient="person", **BY_LOGIT)
    for attack in ("loss", "best"):
        assert auc(tenfold, attack).low == pytest.approx(auc(once, attack).low, abs=0.003)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda own: own.assign(site="h02"), "'site'"),
        (lambda own: own.assign(age=own["age"] + 5), "'age'"),
        (lambda own: own.assign(age=60 + 2 * (own["age"] - 60)), "'age'"),
        (lambda own: own.assign(lab=own["lab"].where(own.index % 2 == 0)), "'lab'"),
        (lambda own: own[(own["y"] == 1) | (own.index % 3 == 0)], "'y'"),
        (lambda own: own.assign(y=own["y"].to_numpy()[::-1]), "how 'age' relates to the outcome"),
        (lambda own: pd.concat([own, own]), "their number of rows"),
    ],
)
def test_groups_that_differ_are_refused_with_the_column_and_the_remedy(change, named):
    members, others = (own.assign(person=own.index) for own in tables())
    with pytest.raises(Refusal, match=f"differ in .*{named}.*held out at random"):
        audit_predictions(members, change(others), patient="person", **BY_LOGIT)


def test_without_records_a_difference_is_not_called_a_leak():
    both = (own[["y", "z"]] for own in tables(memory=2))
    result = audit_predictions(*both, outcome="y", logit="z")
    assert result.findings[0].code == "groups-not-compared"
    assert "could not be compared" in result.sentences[0]
    assert "found a leak" not in result.to_html()


def test_a_patient_in_both_tables_is_refused():
    members, others = (own.assign(person=own.index) for own in tables())
    with pytest.raises(Refusal, match=r"in both .* fewer than 5"):
        audit_predictions(members, pd.concat([others, members[:1]]), patient="person", **BY_LOGIT)


def test_members_among_the_non_members_are_noticed_without_ids():
    members, others = tables(memory=2)
    with pytest.raises(Refusal, match="rows are in both tables"):
        audit_predictions(members, pd.concat([others, members]), **BY_LOGIT)


def test_a_site_too_small_to_show_is_in_no_figure():
    both = [own.assign(site=own["site"].mask(np.arange(len(own)) < 2, "hut")) for own in tables()]
    result = audit_predictions(*both, **BY_LOGIT)
    assert auc(result).patients == 596 and "small-sites" in codes(result)
    assert result.privacy.query("group == 'hut'")[["value", "patients"]].isna().all(axis=None)
    with pytest.raises(Refusal, match="No site in 'site' has 5 patients"):
        audit_predictions(*(own.assign(site=own.index) for own in both), **BY_LOGIT)


def test_swapped_tables_and_the_wrong_event_are_noticed():
    members, others = tables(memory=1)
    assert "members-fit-worse" in codes(audit_predictions(others, members, **BY_LOGIT))
    assert "model-failed" in codes(audit_predictions(members, others, positive=0, **BY_LOGIT))


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (None, {"logit": ()}, "one of --probability, --logit or --prediction"),
        (None, {"logit": (), "probability": "z"}, "from 0 to 1"),
        (None, {"logit": (), "prediction": "z"}, "has classes"),
        (None, {"logit": "zz"}, "no column 'zz'"),
        (None, {"logit": "y"}, "different columns"),
        (None, {"audit_runs": 8}, "needs --train"),
        (None, {"rounds": 8}, "not a setting of this audit"),
        (lambda own: own.drop(columns="age"), {}, "lacks 'age'"),
        (lambda own: own.assign(z=own["z"].shift()), {}, "position 0.*finite number"),
        (lambda own: own[:10], {}, "fewer than 20 patients"),
    ],
)
def test_bad_input_is_refused(change, settings, message):
    members, others = tables()
    with pytest.raises(Refusal, match=message):
        audit_predictions(members, change(others) if change else others, **BY_LOGIT | settings)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(50, 50), (1000, 1000)])
def test_like_groups_are_seldom_refused_and_seldom_said_to_leak(sizes):
    verdicts = []
    for seed in range(200):
        try:
            verdicts.append(audit_predictions(*tables(seed, 0, sizes), **BY_LOGIT).sentences[0])
        except Refusal:
            verdicts.append("refused")
    refused, alarms, failed = (
        np.mean([words in verdict for verdict in verdicts])
        for words in ("refused", "found a leak", "controls")
    )
    print(f"\n{sum(sizes)} patients: refused {refused}, false alarms {alarms}, controls {failed}")
    assert refused <= 0.07 and alarms <= 0.09 and failed <= 0.01
