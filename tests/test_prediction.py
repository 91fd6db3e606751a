import json

import numpy as np
import pytest
from helpers import COLUMNS, FIXED, clinic, follow_up
from scipy.special import expit

import crossward


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "out"
    frame = clinic().fillna({"lab": -99})
    crossward.study(frame, **COLUMNS, **FIXED, missing="lab=-99", out=out)
    return out / "models"


def test_predictions_equal_the_model_worked_by_hand(models):
    from safetensors.numpy import load_file

    train, new = clinic(), clinic(seed=5).head(20)
    new.loc[0, "ward"] = "never seen"
    tensors = load_file(models / "fedavg/weights.safetensors")
    scaled = [(new[n] - train[n].mean()).fillna(0) / train[n].std(ddof=0) for n in ("age", "lab")]
    wards = [new["ward"] == ward for ward in ("east", "north", "south")]
    x = np.column_stack([*scaled, new["smoker"], new["lab"].isna(), *wards]).astype(float)
    expected = expit(x @ tensors["member/0/0.weight"][0, 0] + tensors["member/0/0.bias"][0, 0])
    as_typed = new.fillna({"lab": -99}).assign(ward=new["ward"].str.upper()).iloc[:, ::-1]
    table = crossward.predict(models / "fedavg", as_typed.drop(columns="y"))
    np.testing.assert_allclose(table["probability_1"], expected, atol=1e-5)
    assert table["prediction"].tolist() == [str(int(p > 0.5)) for p in expected]


def test_alone_uses_each_rows_own_site(models):
    new = clinic(seed=5).sample(frac=1, random_state=0)
    table = crossward.predict(models / "alone", new)
    assert table.index.tolist() == new.index.tolist()
    for site in ("h00", "h02"):
        forced = crossward.predict(models / "alone", new, site=site)["probability_1"]
        assert (
            np.isclose(table["probability_1"], forced, atol=1e-6, rtol=0).tolist()
            == (new["site"] == site).tolist()
        )
    with pytest.raises(crossward.Refusal, match="no model for the site 'elsewhere'"):
        crossward.predict(models / "alone", new.assign(site="elsewhere"))
    with pytest.raises(crossward.Refusal, match="--site"):
        crossward.predict(models / "alone", new.drop(columns="site"))


def test_a_missing_column_a_wrong_folder_and_a_newer_format_are_refused(models, tmp_path):
    with pytest.raises(crossward.Refusal, match="no column 'age'"):
        crossward.predict(models / "pooled", clinic().drop(columns="age"))
    with pytest.raises(crossward.Refusal, match="models/fedavg"):
        crossward.predict(models, clinic())
    (tmp_path / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(crossward.Refusal, match="format is 99"):
        crossward.predict(tmp_path, clinic())


def test_numbers_are_not_taken_for_dates_nor_fractions_for_bytes(tmp_path):
    frame = clinic().assign(seen=[f"2020-01-{day % 28 + 1:02}" for day in range(195)])
    model = crossward.study(frame, **COLUMNS, **FIXED, schemes="pooled").models["pooled"]
    assert len(crossward.predict(model, frame)) == 195
    with pytest.raises(crossward.Refusal, match="takes dates"):
        crossward.predict(model, frame.assign(seen=43831))

    images = np.random.default_rng(0).integers(256, size=(40, 4, 4), dtype=np.uint8)
    np.savez(tmp_path / "bytes.npz", x_train=images, y_train=np.arange(40) % 2)
    np.savez(tmp_path / "fractions.npz", x=images / 255)
    results = crossward.study(tmp_path / "bytes.npz", sites=2, **FIXED, schemes="pooled")
    with pytest.raises(crossward.Refusal, match="trained on uint8"):
        crossward.predict(results.models["pooled"], tmp_path / "fractions.npz")


def test_survival_gives_absolute_risk_only_with_a_baseline():
    from lifelines import CoxPHFitter

    frame = follow_up((300, 200))[["site", "y", "days", "age", "smoker"]]
    # Without ties, Efron's baseline is Breslow's, which lifelines gives.
    frame["days"] += np.random.default_rng(0).random(500) / 2
    settings = {"time": "days", "horizon": 20.75, "weight_decay": 0, "audit_runs": 0}
    model = crossward.study(frame, **COLUMNS, **settings, schemes="newton").models["newton"]
    oracle = CoxPHFitter().fit(frame, "days", "y", strata="site")
    expected = 1 - oracle.predict_survival_function(frame, times=[20.6]).iloc[0].sort_index()
    np.testing.assert_allclose(
        crossward.predict(model, frame)["risk_by_20.75"], expected, atol=0.01
    )
    new = frame.head(5).assign(site="a later site")
    unseen, named = (crossward.predict(model, new, site=site) for site in (None, "h00"))
    assert unseen["risk_by_20.75"].isna().all() and unseen["relative_hazard"].notna().all()
    np.testing.assert_allclose(named["risk_by_20.75"], expected[:5], atol=0.01)


def test_a_regression_predicts_in_the_outcomes_units():
    frame = clinic().assign(y=lambda rows: 5000 + 30 * rows["age"] + rows["smoker"])
    results = crossward.study(frame, **COLUMNS, schemes="fedavg", confirm="all", audit_runs=0)
    table = crossward.predict(results.models["fedavg"], frame)
    np.testing.assert_allclose(table["prediction"], frame["y"], rtol=0.01)


def test_no_saved_model_holds_a_lone_patients_values():
    frame = clinic((90, 60, 1)).assign(seldom=[187.0] + [np.nan] * 150)
    results = crossward.study(frame, **COLUMNS, **FIXED, schemes="alone,ensemble,personalised")
    assert results.models["alone"].sites == results.models["personalised"].sites == ("h00", "h01")
    assert results.models["ensemble"].models.shares[0, 2] == 0
    assert "h02" not in set(results.settings["site"])
    assert not any((saved.models.scaling.centre == 187).any() for saved in results.models.values())


def test_categories_coded_another_way_are_pointed_out(models):
    with pytest.warns(UserWarning, match="No value of 'ward'"):
        crossward.predict(models / "pooled", clinic().assign(ward="Ward A"))
