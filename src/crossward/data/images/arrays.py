"""Images in an .npz, under the names that Keras or MedMNIST give its arrays."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.cohort import Cohort
from crossward.data.images.archive import Archive, opened
from crossward.data.images.settings import OUTCOME, settings_without_meaning
from crossward.data.outcome import read_outcome
from crossward.data.simulate import simulate_sites
from crossward.data.spelling import listing
from crossward.data.table import Column
from crossward.errors import Refusal, refuse_if_any
from crossward.plan import Plan

# The name of each split's images, and of their labels.
_TRAIN = {"x_train": "y_train", "train_images": "train_labels", "images": "labels", "x": "y"}
_VALIDATION = {"x_val": "y_val", "x_valid": "y_valid", "val_images": "val_labels"}
_TEST = {"x_test": "y_test", "test_images": "test_labels"}
_MOST_CHANNELS = 4


def load_images(path: Path, plan: Plan) -> Cohort:
    problems = settings_without_meaning(path, plan)
    if plan.image_size is not None:
        problems.append(f"{path} holds arrays, which are not resized: drop --image-size.")
    if plan.sites is None:
        problems.append(f"{path} names no sites. Simulate some, as in --sites 3.")
    refuse_if_any(problems)
    with opened(path) as arrays:
        train = _required(_split(arrays, _TRAIN), arrays, path)
        keys = [key for key in (train, _split(arrays, _VALIDATION), _split(arrays, _TEST)) if key]
        images = [_images(arrays.read(key), key, path) for key in keys]
        labels = [_labels(arrays, k, len(x), path) for k, x in zip(keys, images, strict=True)]
    forms = [f"{_size(part.shape[1:])} {part.dtype}" for part in images]
    if len(set(forms)) > 1:
        found = ", ".join(f"'{key}' is {form}" for key, form in zip(keys, forms, strict=True))
        raise Refusal(f"{path}: its images differ: {found}. Give them one size and type.")
    test = np.repeat([key.lower() in _TEST for key in keys], [len(part) for part in images])
    # Labels are class numbers, never a measurement or a yes, a no and a stray third value.
    as_classes = plan.model_copy(update={"categorical": (OUTCOME,)})
    outcome, findings = read_outcome(Column.joined(labels), OUTCOME, as_classes)
    patient = np.arange(len(test))
    sites = simulate_sites(plan, outcome.codes, patient, test)
    return Cohort(
        features=images[0] if len(images) == 1 else np.concatenate(images),
        outcome_name=OUTCOME,
        classes=outcome.names,
        outcome=outcome.codes,
        site_names=sites.names,
        site=sites.codes,
        patient=patient,
        test=test if test.any() else None,
        findings=tuple(findings),
        plan=plan.model_copy(update={"task": "classification"}),
    )


def load_new_images(
    path: Path, shape: tuple[int, int, int], pixel_type: str | None
) -> NDArray[np.generic]:
    """The test split if there is one, else the training images."""
    with opened(path) as arrays:
        key = _required(_split(arrays, _TEST) or _split(arrays, _TRAIN), arrays, path)
        images = _images(arrays.read(key), key, path)
    if images.shape[1:] != shape:
        raise Refusal(
            f"{path}: '{key}' holds images of {_size(images.shape[1:])}, but the model takes "
            f"{_size(shape)} (height, width, channels). Resize them."
        )
    if pixel_type not in (None, images.dtype.name):
        raise Refusal(
            f"{path}: '{key}' holds {images.dtype} pixels, but the model was trained on "
            f"{pixel_type}. Save them in that type, on the scale of the training images."
        )
    return images


def _split(arrays: Archive, names: dict[str, str]) -> str | None:
    return next((key for name in names for key in arrays.names if key.lower() == name), None)


def _required(key: str | None, arrays: Archive, path: Path) -> str:
    if key is None:
        raise Refusal(
            f"{path} holds {listing(arrays.names) or 'nothing'}. Name its images x_train or "
            "train_images, and their labels y_train or train_labels."
        )
    return key


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def _images(array: NDArray[Any], key: str, path: Path) -> NDArray[np.generic]:
    shape = array.shape
    if array.ndim == 3:
        array = array[..., None]
    elif array.ndim == 4 and shape[1] <= _MOST_CHANNELS < shape[3]:
        array = array.transpose(0, 2, 3, 1)
    if array.ndim != 4 or array.shape[3] > _MOST_CHANNELS or not array.size:
        raise Refusal(
            f"{path}: '{key}' has shape {shape}. Give at least one image, as [images, height, "
            f"width] or [images, height, width, channels] with at most {_MOST_CHANNELS} channels."
        )
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    if array.dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            array = np.ascontiguousarray(array, dtype=np.float32)
        if np.isfinite(array).all():
            return array
    raise Refusal(f"{path}: '{key}' holds pixels that are not finite numbers. Replace them.")


def _labels(arrays: Archive, images_key: str, count: int, path: Path) -> Column:
    name = {**_TRAIN, **_VALIDATION, **_TEST}[images_key.lower()]
    key = _split(arrays, {name: name})
    if key is None:
        raise Refusal(f"{path} has '{images_key}' but no labels for it. Add '{name}'.")
    labels = arrays.read(key)
    if labels.shape not in ((count,), (count, 1)):
        raise Refusal(
            f"{path}: '{key}' has shape {labels.shape} for {count:,} images. Give one class for "
            "each image; one-hot and multi-label outcomes are not read."
        )
    try:
        column = Column.of(pd.Series(labels.ravel().astype(str))).cleaned()
    except (ValueError, TypeError):
        raise Refusal(f"{path}: '{key}' holds neither numbers nor text. Give those.") from None
    if not (filled := column.filled()).all():
        raise Refusal(f"{path}: '{key}' has no label at position {filled.argmin()}. Add it.")
    return column
