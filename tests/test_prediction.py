import json

import numpy as np
import pytest
from helpers import COLUMNS, FIXED, clinic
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
