import hashlib
import io
import tarfile

import numpy as np
import pandas as pd
import pytest
from helpers import figure

from crossward.errors import Refusal
from crossward.paper import protocol, rerun
from crossward.paper.cifar import Cifar, load_cifar
from crossward.paper.rerun import rerun_paper


@pytest.fixture(scope="module")
def tiny():
    """The protocol's proportions, on 8 x 8 images that show their class."""
    random = np.random.default_rng(0)
    labels = random.integers(10, size=360)
    images = random.integers(128, size=(360, 8, 8, 3), dtype=np.uint8)
    images.reshape(360, 64, 3)[np.arange(360), labels * 6] = 255
    return Cifar(images, labels, training=240)


def test_targets_shadows_and_non_members_share_no_image(tiny):
    parts = [protocol.members(tiny), protocol.non_members(tiny), *protocol.shadow_members(tiny)]
    assert [len(part) for part in parts] == [180, 60] + [12] * 10
    assert sorted(np.concatenate(parts)) == list(range(360))
    cohort = protocol.study_cohort(tiny, protocol.TRAINING_RUNS["pooled"])
    assert np.bincount(cohort.site[~cohort.test]).tolist() == [60] * 3
    assert (cohort.features[cohort.test] == tiny.images[240:]).all()


def test_the_audit_trains_its_targets_and_draws_the_figures(tiny, tmp_path):
    summary = rerun_paper(tmp_path, tiny, ["audit"], rounds=1)
    assert set(summary["scheme"]) == set(protocol.ATTACKED)
    assert set(pd.read_csv(tmp_path / "history.csv")["scheme"]) == set(protocol.ATTACKED)
    privacy = pd.read_csv(tmp_path / "privacy.csv")
    assert figure(privacy, scheme="ensemble", scope="overall", metric="auc").patients == 240
    assert sorted(path.name for path in tmp_path.glob("*.png")) == [
        f"figure{n}.png" for n in (2, 3, 4)
    ]


def test_a_killed_command_resumes_to_the_unbroken_result(tiny, tmp_path, monkeypatch):
    runs, trained = ["fedavg_E1_B64", "cyclic"], []
    unbroken = rerun_paper(tmp_path / "unbroken", tiny, runs, rounds=2)

    def kill(activity, done):
        if "cyclic" in activity:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rerun_paper(tmp_path / "out", tiny, runs, rounds=2, progress=kill)
    simulate = rerun.simulate
    monkeypatch.setattr(
        rerun, "simulate", lambda c, p: trained.append(c.plan.schemes) or simulate(c, p)
    )
    pd.testing.assert_frame_equal(rerun_paper(tmp_path / "out", tiny, runs, rounds=2), unbroken)
    assert trained == [("cyclic",)]
    with pytest.raises(Refusal, match="other data, --rounds or --seed"):
        rerun_paper(tmp_path / "out", tiny, runs, rounds=3)


def test_bad_input_is_refused(tiny, tmp_path):
    (tmp_path / "mine.txt").write_text("not an archive")
    with pytest.raises(Refusal, match="not empty"):
        rerun_paper(tmp_path, tiny)
    with pytest.raises(Refusal, match="'fedavg' is not a run"):
        rerun_paper(tmp_path / "out", tiny, ["fedavg"])
    for source in (tmp_path / "mine.txt", tmp_path, tmp_path / "absent.tar.gz"):
        with pytest.raises(Refusal, match="cannot be read as CIFAR-10"):
            load_cifar(source)


def test_the_archive_and_its_folder_give_the_npzs_images(real_data, tmp_path):
    cifar = load_cifar(real_data / "cifar10.npz")
    planes = cifar.images.transpose(0, 3, 1, 2).reshape(30_000, -1)
    batches = np.column_stack([cifar.labels.astype("u1"), planes]).reshape(3, -1)
    published = {
        "data_batch_1.bin": "aadd24acce27caa71bf4b10992e9e7b2d74c2540",
        "data_batch_2.bin": "c0ba65cce70568cd57b4e03e9ac8d2a5367c1795",
        "test_batch.bin": "67eb016db431130d61cd03c7ad570b013799c88c",
    }
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz", compresslevel=0) as archive:
        for (name, sha1), batch in zip(published.items(), batches, strict=True):
            assert hashlib.sha1(batch).hexdigest() == sha1
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(batch)
            archive.addfile(member, io.BytesIO(batch))
            (tmp_path / name).write_bytes(batch)
    assert (
        load_cifar(tmp_path / "cifar.tar.gz").digest()
        == load_cifar(tmp_path).digest()
        == cifar.digest()
    )


@pytest.mark.slow
def test_three_rounds_of_fedavg_reach_a_half(real_data, tmp_path):
    summary = rerun_paper(tmp_path, real_data / "cifar10.npz", ["fedavg_E1_B32"], rounds=3)
    assert summary["final_accuracy"].item() >= 0.5


@pytest.mark.slow
def test_every_trial_of_the_claims_runs(real_data, tiny, tmp_path):
    rerun_paper(tmp_path, tiny, ["claims"], rounds=1, table=real_data / "location.csv.gz")
    claims = pd.read_csv(tmp_path / "claims.csv")
    assert claims.groupby("claim").size().to_dict() == {6: 9, 7: 36}
    assert claims["value"].notna().all()
