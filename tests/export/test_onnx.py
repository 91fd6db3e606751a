"""onnxruntime, fed only by what the file's metadata says, agrees with `predict`."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from helpers import COLUMNS, FIXED, clinic
from models.backbones import BRIEF, image_file, random_backbone
from torch import nn
from typer.testing import CliRunner

import crossward
from crossward.cli.commands import app
from crossward.models import cnn, resnet


def opened(path):
    session = onnxruntime.InferenceSession(path)
    entries = session.get_modelmeta().custom_metadata_map
    return session, {name: json.loads(value) for name, value in entries.items()}


def run_on_table(path, frame):
    session, about = opened(path)

    def code(value, levels):
        if pd.isna(value):
            return about["missing_code"]
        return levels.index(value) if value in levels else len(levels)

    codes = [[code(v, about["levels"][name]) for v in frame[name]] for name in about["categories"]]
    inputs = {
        "numbers": frame[about["numbers"]].to_numpy(np.float32),
        "categories": np.array(codes, dtype=np.int64).T,
    }
    return session.run(None, {given.name: inputs[given.name] for given in session.get_inputs()})[0]


def with_gaps(**settings):
    frame = clinic(**settings)
    frame.loc[::7, "ward"] = None
    return frame


def new_rows():
    frame = with_gaps(seed=5).head(40)
    frame.loc[1, "ward"], frame.loc[2, "age"], frame.loc[3, "age"] = "unseen", np.nan, 900
    return frame


def probabilities(*args, **settings):
    return crossward.predict(*args, **settings).filter(like="probability_").to_numpy()


@pytest.fixture(scope="module")
def models():
    return crossward.study(with_gaps(), **COLUMNS, **FIXED, schemes="alone,pooled").models


def test_the_command_exports_one_sites_model_for_any_batch(models, tmp_path):
    out, new = tmp_path / "model.onnx", new_rows()
    models["alone"].save(tmp_path / "alone")
    out.write_text("older")
    arguments = [str(tmp_path / "alone"), "--out", str(out), "--site", "H01", "--overwrite"]
    assert CliRunner().invoke(app, ["export", *arguments], catch_exceptions=False).exit_code == 0
    expected = probabilities(models["alone"], new, site="h01")
    for rows in (1, 40):
        np.testing.assert_allclose(run_on_table(out, new[:rows]), expected[:rows], atol=1e-5)
    about = opened(out)[1]
    assert (about["site"], about["classes"]) == ("h01", ["0", "1"])
    assert str(Path(crossward.__file__).parent).encode() not in out.read_bytes()


def test_an_ensemble_of_mlps_with_three_classes(tmp_path):
    settings = {"schemes": "ensemble", "model": "mlp", "task": "classification"}
    saved = crossward.study(with_gaps(classes=3), **COLUMNS, **FIXED, **settings).models["ensemble"]
    crossward.export_onnx(saved, tmp_path / "model.onnx")
    exported = run_on_table(tmp_path / "model.onnx", new_rows())
    np.testing.assert_allclose(exported, probabilities(saved, new_rows()), atol=1e-5)


def test_a_custom_model_of_categories_alone(tmp_path):
    def factory(shape, outputs):
        layers = nn.Linear(shape[0], 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, outputs)
        return nn.Sequential(*layers)

    settings = {"schemes": "pooled", "model": factory, "features": "ward", "folds": 1}
    saved = crossward.study(with_gaps(), **COLUMNS, **FIXED, **settings).models["pooled"]
    with pytest.raises(crossward.Refusal, match="needs its factory"):
        crossward.export_onnx(saved, tmp_path / "model.onnx")
    with pytest.raises(crossward.Refusal, match="do not fit"):
        crossward.export_onnx(saved, tmp_path / "model.onnx", model=lambda s, n: nn.Linear(s[0], n))
    crossward.export_onnx(saved, tmp_path / "model.onnx", model=factory)
    exported = run_on_table(tmp_path / "model.onnx", new_rows())
    np.testing.assert_allclose(exported, probabilities(saved, new_rows(), model=factory), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "output"),
    [
        ({"outcome": "days", "task": "regression", "exclude": "y,ward"}, "value"),
        ({"outcome": "y", "time": "days"}, "log_relative_hazard"),
    ],
)
def test_regression_and_survival(tmp_path, settings, output):
    frame = with_gaps()
    frame["days"] = 900 - 5 * frame["age"] + np.random.default_rng(0).normal(0, 80, len(frame))
    saved = crossward.study(frame, site="site", **FIXED, **settings, schemes="pooled").models
    crossward.export_onnx(saved["pooled"], tmp_path / "model.onnx")
    assert opened(tmp_path / "model.onnx")[0].get_outputs()[0].name == output
    expected = crossward.predict(saved["pooled"], new_rows()).select_dtypes("number")
    expected = np.log(expected) if "relative_hazard" in expected else expected
    exported = run_on_table(tmp_path / "model.onnx", new_rows())
    np.testing.assert_allclose(exported, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "form"),
    [
        ({"model": "cnn"}, {"shape": (44, 12, 3)}),
        ({"model": "linear"}, {"shape": (6, 5, 1), "as_type": np.float32}),
        pytest.param({"model": "resnet18"}, {"shape": (20, 28, 1)}, marks=pytest.mark.slow),
        pytest.param(
            {"model": "resnet18", "frozen": True}, {"shape": (20, 28, 3)}, marks=pytest.mark.slow
        ),
    ],
)
def test_images_are_computed_in_float32(tmp_path, monkeypatch, settings, form):
    images = image_file(tmp_path / "images.npz", **form)
    if settings["model"] == "resnet18":
        settings = {**settings, "pretrained": random_backbone(tmp_path / "random.safetensors")}
    saved = crossward.study(images, **settings, **BRIEF).models["pooled"]

    def pretend_bfloat16(has):
        for module in (cnn, resnet):
            monkeypatch.setattr(module, "has_bfloat16", lambda _: has)

    pretend_bfloat16(True)
    crossward.export_onnx(saved, tmp_path / "model.onnx")
    pretend_bfloat16(False)
    session, about = opened(tmp_path / "model.onnx")
    assert tuple(about["image_shape"]) == form["shape"]
    (exported,) = session.run(None, {"images": np.load(images)["x_test"]})
    expected = probabilities(saved, images)
    np.testing.assert_allclose(np.log(exported), np.log(expected), atol=1e-4, rtol=1e-4)


def test_a_module_that_branches_on_its_values_is_refused(tmp_path):
    class Branching(nn.Linear):
        def forward(self, rows):
            return super().forward(rows if rows.sum() > 0 else -rows)

    def factory(shape, outputs):
        return Branching(shape[0], outputs)

    settings = {"schemes": "pooled", "model": factory, "folds": 1}
    saved = crossward.study(clinic(), **COLUMNS, **FIXED, **settings).models["pooled"]
    with pytest.raises(crossward.Refusal, match="not branch"):
        crossward.export_onnx(saved, tmp_path / "model.onnx", model=factory)
    assert not (tmp_path / "model.onnx").exists()


def test_refusals(models, tmp_path, monkeypatch):
    out = tmp_path / "model.onnx"
    for site in (None, "elsewhere"):
        with pytest.raises(crossward.Refusal, match="--site with one of: h00, h01, h02"):
            crossward.export_onnx(models["alone"], out, site=site)
    with pytest.raises(crossward.Refusal, match="Leave --site out"):
        crossward.export_onnx(models["pooled"], out, site="h00")
    out.write_text("older")
    with pytest.raises(crossward.Refusal, match="--overwrite"):
        crossward.export_onnx(models["pooled"], out)
    assert out.read_text() == "older"
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(crossward.Refusal, match=r"extra `export`.* pip install"):
        crossward.export_onnx(models["pooled"], out)
