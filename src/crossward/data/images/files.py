"""Reads the image files that a table lists into one array."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward import limits
from crossward.data.images.pixels import Picture, Pixels, read_picture, resized, with_channels
from crossward.data.spelling import count_in_public
from crossward.data.table import Mask, Table
from crossward.errors import Finding, Refusal, refuse_if_any
from crossward.memory import require_memory
from crossward.plan import Plan
from crossward.schema import Schema

_LARGEST_KEPT = 224
_DEFAULT_SIDE = 64
_SIDE_OF_MODEL = {"resnet18": 224}
_MOST_PROBLEMS = 10


def image_paths(tables: Sequence[Table], name: str) -> list[Path]:
    limits.IMAGES.check(sum(map(len, tables)), tables[0].source)
    for table in tables:
        if (blank := ~table.columns[name].filled()).any():
            raise Refusal(f"{table.place(blank)}: '{name}' names no file. Fill it in, or drop it.")
    return [
        table.folder / text.strip().replace("\\", "/")
        for table in tables
        for text in table.columns[name].texts()
    ]


def read_image_column(
    tables: Sequence[Table], plan: Plan, patient: NDArray[np.int64], test: Mask | None
) -> tuple[Pixels, NDArray[np.int64], list[Finding]]:
    """The images, and their patients: those of the DICOM headers, if the plan names none."""
    assert plan.image is not None
    paths = image_paths(tables, plan.image)
    if (again := pd.Series([path.resolve() for path in paths]).duplicated()).any():
        raise Refusal(
            f"{paths[again.argmax()]} is listed twice, so it could be both trained and tested on. "
            "List each image once."
        )
    pictures, findings = _of_one_size(paths, plan)
    if dim := sum(picture.dim for picture in pictures):
        message = (
            f"16-bit images that use at most 12 bits: {count_in_public(dim, plan.min_cell)}. They "
            "keep only 16 shades of grey. Save them stretched to the full range."
        )
        findings.append(Finding("dim-images", message))
    if plan.patient is None and any(picture.patient for picture in pictures):
        patient, finding = _header_patients(pictures)
        findings.append(finding)
    if test is not None and (both := test & np.isin(patient, patient[~test])).any():
        raise Refusal(
            f"{paths[both.argmax()]} is a test image of a patient who also has training images. "
            "Keep each patient's images in one split, or do without the split folders."
        )
    channels = 3 if any(picture.pixels.ndim == 3 for picture in pictures) else 1
    return np.stack([with_channels(p.pixels, channels) for p in pictures]), patient, findings


def read_new_images(paths: Sequence[Path], schema: Schema) -> Pixels:
    assert schema.image_shape is not None
    height, width, channels = schema.image_shape
    if channels not in (1, 3) or schema.pixel_type not in (None, "uint8"):
        raise Refusal(
            f"The model was trained on {schema.pixel_type} arrays with {channels} channels, which "
            "image files do not hold. Give an .npz like that of the study."
        )
    _require_room(len(paths), height * width * channels, "Predict them in parts.")
    return np.stack(
        [with_channels(resized(p.pixels, height, width), channels) for p in _pictures(paths)]
    )


def _require_room(images: int, size: int, remedy: str) -> None:
    """Each is held on its own, and then in the array of them all."""
    require_memory(2 * images * size, f"Holding {images:,} images", remedy)


def _pictures(paths: Sequence[Path]) -> Iterator[Picture]:
    problems: list[str] = []
    for path in paths:
        try:
            yield read_picture(path)
        except Refusal as refusal:
            problems += refusal.problems
        if len(problems) >= _MOST_PROBLEMS:
            break
    refuse_if_any(list(dict.fromkeys(problems)))


def _of_one_size(paths: Sequence[Path], plan: Plan) -> tuple[list[Picture], list[Finding]]:
    """Large images are shrunk as they are read, so that only one is ever held at full size."""
    side = plan.image_size
    pictures: list[Picture] = []
    for picture in _pictures(paths):
        size = picture.pixels.shape[:2]
        common = (pictures[0] if pictures else picture).pixels.shape[:2]
        if side is None and (size != common or max(size) > _LARGEST_KEPT):
            side = _SIDE_OF_MODEL.get(plan.model or "", _DEFAULT_SIDE)
            pictures = [replace(p, pixels=resized(p.pixels, side, side)) for p in pictures]
        pixels = picture.pixels if side is None else resized(picture.pixels, side, side)
        if not pictures:
            # Images that turn out to differ in size will be shrunk to the default.
            least = pixels.size if side else min(pixels.size, _DEFAULT_SIDE**2)
            _require_room(len(paths), least, "Lower --image-size, or use fewer images.")
        pictures.append(replace(picture, pixels=pixels))
    message = f"Images were resized to {side} x {side} pixels. --image-size sets that."
    return pictures, [Finding("images-resized", message)] * (side is not None)


def _header_patients(pictures: Sequence[Picture]) -> tuple[NDArray[np.int64], Finding]:
    if len({picture.patient for picture in pictures} - {""}) == 1:
        message = (
            "The DICOM files all have one PatientID, so each image was taken to be of another "
            "patient. If that is not so, list them in a table and name --patient."
        )
        return np.arange(len(pictures)), Finding("one-patient-id", message)
    ids = np.array([picture.patient or row for row, picture in enumerate(pictures)], dtype=object)
    message = "Patients were told apart by the PatientID of the DICOM files."
    return pd.factorize(ids)[0], Finding("patients-from-dicom", message)
