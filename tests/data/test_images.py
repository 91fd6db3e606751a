import numpy as np
import pytest

from crossward.data.load import load_cohort, load_new_rows
from crossward.plan import Plan
from crossward.schema import Schema

IMAGES = np.arange(8 * 6 * 5, dtype=np.uint8).reshape(8, 6, 5)
LABELS = np.arange(8) % 2


@pytest.fixture
def saved(tmp_path):
    def plan_of(**arrays):
        np.savez(tmp_path / "images.npz", **arrays)
        return Plan.of(data=tmp_path / "images.npz", sites=2)

    return plan_of


def test_medmnist_names(saved):
    parts = {"test": slice(6, 8), "val": slice(4, 6), "train": slice(4)}
    images = {f"{name}_images": IMAGES[rows] for name, rows in parts.items()}
    labels = {f"{name}_labels": LABELS[rows, None] for name, rows in parts.items()}
    cohort = load_cohort(saved(**images, **labels))
    np.testing.assert_array_equal(cohort.features, IMAGES[..., None], strict=True)
    assert cohort.outcome.tolist() == LABELS.tolist()
    assert cohort.test.tolist() == [False] * 6 + [True] * 2
    assert sorted(cohort.site[cohort.test]) == [0, 1]
    assert (cohort.outcome_name, cohort.classes) == ("label", ("0", "1"))


def test_channels_first_floats(saved):
    images = np.random.default_rng(0).random((8, 3, 6, 5))
    cohort = load_cohort(saved(x_train=images, y_train=LABELS * 1.0))
    expected = images.transpose(0, 2, 3, 1).astype(np.float32)
    np.testing.assert_array_equal(cohort.features, expected, strict=True)
    assert (cohort.test, cohort.classes) == (None, ("0", "1"))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"y_train": np.eye(8)}, "multi-label"),
        ({"y_train": LABELS[:5]}, "for 8 images"),
        ({"y_train": LABELS * 0}, "one class"),
        ({"y_train": np.where(LABELS, 1, np.nan)}, "no label at position 0"),
        ({"y_train": LABELS.astype(object)}, "cannot be read"),
        ({"x_train": IMAGES * 1e300}, "not finite"),
        ({"x_train": np.zeros((8, 6, 6, 6))}, "at most 4 channels"),
        ({"x_test": IMAGES}, "Add 'y_test'"),
        ({"x_test": IMAGES / 255, "y_test": LABELS}, "one size and type"),
    ],
)
def test_refusals(saved, refusal, arrays, words):
    assert words in refusal(load_cohort, saved(**{"x_train": IMAGES, "y_train": LABELS, **arrays}))


def test_wrong_files_and_settings(saved, refusal):
    plan = saved(pictures=IMAGES)
    assert "holds 'pictures'" in refusal(load_cohort, plan)
    message = refusal(load_cohort, plan.changed(sites=None, site="hospital"))
    assert "drop --site" in message
    assert "--sites 3" in message
    plan.data[0].write_text("not an archive")
    assert "cannot be read" in refusal(load_cohort, plan)


def test_new_images(saved, refusal):
    schema = Schema(outcome="label", classes=("0", "1"), image_shape=(6, 5, 1))
    images, kept = load_new_rows(saved(x_train=IMAGES, x_test=IMAGES[6:]).data[0], schema, ())
    np.testing.assert_array_equal(images[..., 0], IMAGES[6:])
    assert kept.shape == (2, 0)
    assert "takes 6 x 5 x 1" in refusal(load_new_rows, saved(x=IMAGES[:, 1:]).data[0], schema, ())
