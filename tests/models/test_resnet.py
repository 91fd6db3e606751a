import shutil
import sys

import huggingface_hub
import numpy as np
import pytest
import torch
from helpers import COLUMNS, clinic, figure
from models.backbones import BRIEF, image_file, random_backbone
from safetensors.torch import load_file, save_file

import crossward
from crossward.models.pretrained import read_weights
from crossward.models.resnet import Resnet, backbone_features, backbone_shapes


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return random_backbone(tmp_path_factory.mktemp("backbone") / "random.safetensors")


@pytest.fixture
def hub_is_down(monkeypatch):
    def download(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)


def test_it_has_resnet18s_size_and_a_head_of_its_own_in_each_run(backbone):
    network = Resnet((28, 28, 1), 1000, backbone)
    first, again, other = (network.initial(seed) for seed in (1, 1, 2))
    assert sum(first[name].numel() for name in network.trainable) == 11_689_512
    assert torch.equal(first["fc.weight"], again["fc.weight"])
    assert not torch.equal(first["fc.weight"], other["fc.weight"])


def test_grey_equals_three_equal_channels(backbone):
    weights, grey = load_file(backbone), torch.linspace(0, 1, 64).view(1, 8, 8, 1)
    torch.testing.assert_close(
        backbone_features(weights, grey), backbone_features(weights, grey.repeat(1, 1, 1, 3))
    )


def test_fine_tuning_keeps_the_pretrained_normalisation(backbone, tmp_path, hub_is_down):
    images = image_file(tmp_path / "images.npz")
    results = crossward.study(images, model="resnet18", pretrained=backbone, **BRIEF)
    saved, start = results.models["pooled"], load_file(backbone)
    assert (saved.models.scaling.centre.item(), saved.models.scaling.scale.item()) == (0, 1)
    (weights,) = saved.models.members
    for name in start:
        assert torch.equal(weights[name][0], start[name]) == (".running_" in name), name
    saved.save(tmp_path / "model")
    assert crossward.predict(tmp_path / "model", images).equals(crossward.predict(saved, images))


def test_a_frozen_model_learns_and_carries_its_backbone(backbone, tmp_path, hub_is_down):
    images, own = image_file(tmp_path / "images.npz", 120), shutil.copy(backbone, tmp_path)
    settings = {"model": "resnet18", "frozen": True, "pretrained": own}
    results = crossward.study(images, **settings, **BRIEF)
    assert figure(results.utility, scope="overall", metric="auc").value > 0.95
    saved = results.models["pooled"]
    assert saved.models.scaling.centre.shape == (1, 512)
    expected = crossward.predict(saved, images)
    results.save(tmp_path / "out")
    (tmp_path / backbone.name).unlink()
    moved = (tmp_path / "out/models/pooled").rename(tmp_path / "elsewhere")
    assert crossward.predict(moved, images).equals(expected)
    (moved / "backbone.safetensors").unlink()
    with pytest.raises(crossward.Refusal, match=r"backbone\.safetensors"):
        crossward.predict(moved, images)


def test_frozen_takes_the_table_defaults_but_keeps_the_hold_out():
    plan = crossward.Plan.of(model="resnet18", frozen=True).with_defaults(images=True)
    table = crossward.Plan().with_defaults(images=False)
    assert plan == table.changed(model="resnet18", frozen=True, folds=1)


@pytest.mark.parametrize("frozen", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_under_epsilon_no_scale_comes_from_the_images(backbone, tmp_path, frozen):
    settings = {"model": "resnet18", "frozen": frozen, "pretrained": backbone, "epsilon": 2}
    results = crossward.study(image_file(tmp_path / "images.npz"), **settings, **BRIEF)
    scaling = results.models["pooled"].models.scaling
    assert (scaling.centre == 0).all() and (scaling.scale == 1).all()
    assert 0 < results.privacy.query("metric == 'epsilon'")["value"].max() <= 2


@pytest.mark.parametrize(
    ("form", "settings", "message"),
    [
        ({}, {"frozen": True}, "--frozen needs --model resnet18"),
        ({}, {"pretrained": "any"}, "--pretrained needs --model resnet18"),
        ({"shape": (8, 8, 2)}, {"model": "resnet18"}, "1 or 3 channels"),
        ({"as_type": np.float32}, {"model": "resnet18"}, "fractions from 0 to 1"),
        ({}, {"model": "resnet18", "pretrained": "absent"}, "absent cannot be read"),
        ({}, {"model": "resnet18"}, "could not be downloaded.*--pretrained"),
    ],
)
def test_refusals(tmp_path, hub_is_down, form, settings, message):
    with pytest.raises(crossward.Refusal, match=message):
        crossward.study(image_file(tmp_path / "images.npz", **form), **settings, **BRIEF)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_table_is_refused(frozen):
    with pytest.raises(crossward.Refusal, match="needs images"):
        crossward.study(clinic(), **COLUMNS, model="resnet18", frozen=frozen)


def test_other_weights_are_refused(backbone, tmp_path, monkeypatch):
    path, shapes = tmp_path / "other.safetensors", backbone_shapes()
    save_file({"conv1.weight": torch.zeros(64, 1, 7, 7)}, path)
    with pytest.raises(crossward.Refusal, match=r"no finite 'conv1\.weight'"):
        read_weights(path, shapes)
    save_file(load_file(backbone) | {"layer1.2.conv1.weight": torch.zeros(1)}, path)
    with pytest.raises(crossward.Refusal, match="which ResNet-18 lacks"):
        read_weights(path, shapes)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: backbone)
    with pytest.raises(crossward.Refusal, match="checksum"):
        read_weights(None, shapes)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(crossward.Refusal, match=r"extra `imaging`.* pip install"):
        read_weights(None, shapes)


@pytest.mark.slow
def test_the_downloaded_backbone_gives_timms_features():
    """The figures are those of timm 1.0.32 for this image."""
    image = (torch.arange(224 * 224 * 3) % 251 / 250).view(1, 224, 224, 3)
    (features,) = backbone_features(read_weights(None, backbone_shapes()), image)
    assert features.sum().item() == pytest.approx(49.0618, abs=1e-3)
    assert features[[203, 277, 154]].tolist() == pytest.approx([3.0653, 2.0992, 1.3819], abs=1e-3)
