import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, clinic

from crossward.data.draft import draft_plan
from crossward.data.load import load_cohort, load_new_rows
from crossward.plan import Plan
from crossward.schema import Feature, Schema

ODD = 'a "b"\x07] = 1 # [\n'


@pytest.fixture
def drafted(tmp_path):
    rows = clinic().assign(mrn=np.arange(195) + 70_000, **{ODD: "x\ny", "Weight (kg)": 71.5})
    rows.loc[:2, "Weight (kg)"] = [43.7, 120, 999]
    rows.loc[0, "ward"] = "Prison"
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "plans").mkdir()

    def draft(**settings):
        plan = Plan.of(data=tmp_path / "rows.csv", **settings)
        text = draft_plan(plan, tmp_path / "plans")
        (tmp_path / "plans" / "plan.toml").write_text(text, encoding="utf-8")
        return plan, text, Plan.read(tmp_path / "plans" / "plan.toml")

    return draft


def test_a_draft_gives_what_the_flags_gave(drafted):
    flags, text, plan = drafted(**COLUMNS)
    assert 'data = ["../rows.csv"]' in text
    assert '# missing = ["999"]' in text
    assert not any(own in text.lower() for own in ("prison", "43.7", "70000"))
    weight = plan.dictionary["Weight (kg)"]
    assert (weight.unit, weight.range, plan.exclude) == ("kg", (40, 140), ("mrn",))
    before, after = load_cohort(flags).features, load_cohort(plan).features
    pd.testing.assert_frame_equal(before.drop(columns="ward"), after.drop(columns="ward"))
    assert after["ward"].tolist() == ["other", *before["ward"][1:]]


def test_a_draft_before_any_choice(drafted):
    _, text, plan = drafted()
    assert "Candidates: 'y'" in text
    assert "Candidates: 'site'" in text
    assert load_cohort(plan.changed(**COLUMNS)).features.shape == (195, 6)


def test_the_dictionary_is_honoured(load, refusal):
    text = "Dose,code,site,y\n1,1.0,a,0\n-9,2,b,1\n70,3,a,1\n2,,b,0\n"
    dictionary = {
        "dose": {"type": "number", "range": [0, 10], "missing": [-9]},
        "CODE": {"type": "category", "levels": ["1.0", 2]},
    }
    cohort = load(text, dictionary=dictionary)
    np.testing.assert_array_equal(cohort.features["Dose"], [1, np.nan, 70, 2])
    assert cohort.features["code"].dropna().tolist() == ["1", "2", "other"]
    assert cohort.plan.dictionary["code"].levels == ("1", "2")
    assert [finding.code for finding in cohort.findings] == ["unlisted-levels", "outside-range"]
    assert load(text, **cohort.plan.model_dump()).plan == cohort.plan

    schema = Schema(outcome="y", classes=(), features=(Feature(name="code", kind="category"),))
    new, _ = load_new_rows(
        pd.DataFrame({"code": [2, 8]}), schema, (), (), (), None, cohort.plan.dictionary
    )
    assert new["code"].tolist() == ["2", "other"]
    assert "Did you mean 'Dose'?" in refusal(load, text, dictionary={"dos": {"type": "number"}})
    assert "has levels" in refusal(load, text, dictionary={"dose": {"type": "date", "levels": [1]}})
