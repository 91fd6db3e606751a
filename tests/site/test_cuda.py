"""The same studies on a CUDA device and on the CPU."""

import numpy as np
import pytest
import torch
from helpers import COLUMNS, FIXED, clinic, follow_up, needs_cuda
from models.backbones import image_file, random_backbone
from torch import nn

import crossward
from crossward.site import predictor

pytestmark = needs_cuda
SMALL = {**FIXED, "audit_runs": 4}


def wide():
    return clinic((400, 300)).assign(code=lambda rows: "c" + (rows.index % 60).astype(str))


def module(shape, outputs):
    return nn.Sequential(nn.Linear(shape[0], 5), nn.Tanh(), nn.Linear(5, outputs))


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (clinic(), {**SMALL, "schemes": "all"}),
        (clinic(), {"schemes": "alone,cyclic,fedavg", "audit_runs": 4, "folds": 2}),
        (clinic(classes=3), {**SMALL, "model": "mlp", "dropout": 0.2}),
        (wide(), SMALL),
        (follow_up(), {**SMALL, "time": "days", "horizon": 20}),
        (clinic().assign(y=lambda rows: rows["age"] / 50 + rows["y"]), SMALL),
        (clinic(), {**SMALL, "model": module}),
    ],
)
def test_tables_give_the_cpus_figures(monkeypatch, tmp_path, frame, settings):
    monkeypatch.setattr(predictor, "_FEWEST_SHARED_CELLS", 0)
    cpu, cuda = (
        crossward.study(frame, **COLUMNS, **settings, device=device, out=tmp_path / device)
        for device in ("cpu", "cuda")
    )
    for table, tolerance in (("utility", 0.01), ("privacy", 0.05), ("history", 0.001)):
        ours, theirs = (getattr(own, table)["value"] for own in (cuda, cpu))
        np.testing.assert_allclose(ours, theirs, atol=tolerance)
    assert all(w.is_cpu for m in cuda.models.values() for w in m.models.members[0].values())


@pytest.mark.parametrize("private", [{}, {"epsilon": 8}])
@pytest.mark.parametrize("model", ["mlp", "cnn", "resnet18", "frozen"])
def test_images_train_and_predict(tmp_path, model, private):
    settings = {"model": model, "rounds": 2, "sites": 2, "audit_runs": 4, **private}
    if model in ("resnet18", "frozen"):
        backbone = random_backbone(tmp_path / "backbone.safetensors")
        settings |= {"model": "resnet18", "frozen": model == "frozen", "pretrained": backbone}
    images = image_file(tmp_path / "images.npz")
    torch.cuda.reset_peak_memory_stats()
    results = crossward.study(images, **settings, device="cuda", out=tmp_path / "out")
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    assert "diverged" not in {finding.code for finding in results.findings}
    predictions = crossward.predict(tmp_path / "out/models/fedavg", images)
    assert np.isfinite(predictions.select_dtypes("number")).all(axis=None)
