"""Reads a tree of folders as a manifest: [SPLIT/][SITE/]CLASS/file."""

from pathlib import Path

import numpy as np
import pandas as pd

from crossward import limits
from crossward.data.images.settings import OUTCOME, settings_without_meaning
from crossward.data.spelling import canonical, listing, natural_order
from crossward.data.table import Mask, Table, table_of_frame
from crossward.errors import Refusal, refuse_if_any
from crossward.plan import Plan

IMAGE = "image"
SITE = "site"
_TEST = {"test", "testing"}
_SPLITS = {"train", "training", "val", "valid", "validation", *_TEST}
# Any other file is taken for an image, since DICOM files often have no suffix.
_NOT_IMAGES = {
    *(".txt", ".md", ".csv", ".tsv", ".gz", ".zip", ".xlsx", ".xls", ".parquet", ".json", ".xml"),
    *(".toml", ".yaml", ".pdf", ".html", ".db", ".ini", "dicomdir", "license", "readme"),
}
_LAYOUTS = "Lay them out as CLASS/file with --sites, or as SITE/CLASS/file; or use --image."


def image_files(folder: Path) -> list[Path]:
    """Relative to the folder, in natural order."""
    files = _walk(folder, ())
    if not files:
        raise Refusal(
            f"{folder} is a folder with no images. For tables, name the files in it, as in "
            f"{folder / '*.csv'}."
        )
    return [file.relative_to(folder) for file in files]


def _walk(folder: Path, above: tuple[Path, ...]) -> list[Path]:
    """Unlike `rglob`, this follows links to folders, whose images would go missing unseen."""
    if folder.resolve() in above:
        raise Refusal(f"{folder} links to a folder that holds it. Remove the link.")
    try:
        paths = sorted(folder.iterdir(), key=lambda path: natural_order(path.name))
    except OSError as error:
        raise Refusal(f"{folder} cannot be read: {error.strerror}.") from None
    files = []
    for path in paths:
        if path.name.startswith((".", "__MACOSX")):
            continue
        if path.is_dir():
            files += _walk(path, (*above, folder.resolve()))
        elif (path.suffix or path.name).lower() not in _NOT_IMAGES:
            files.append(path)
        limits.IMAGES.check(len(files), folder)
    return files


def table_of_folder(folder: Path, plan: Plan) -> tuple[Table, Mask | None]:
    """The images with their classes and sites, and those of the test split."""
    files = image_files(folder)
    refuse_if_any(settings_without_meaning(folder, plan))
    if odd := [file for file in files if len(file.parts) != len(files[0].parts)]:
        raise Refusal(f"{folder}: {files[0]} and {odd[0]} lie at different depths. {_LAYOUTS}")
    levels = list(zip(*(file.parts[:-1] for file in files), strict=True))
    splits = [level for level in levels if {name.casefold() for name in level} <= _SPLITS]
    levels = [level for level in levels if level not in splits]
    if len(levels) not in (1, 2):
        raise Refusal(f"{folder}: the path {files[0]} does not show a class. {_LAYOUTS}")
    columns = {IMAGE: [str(folder / file) for file in files], OUTCOME: list(levels[-1])}
    if len(levels) == 2:
        _require_sites(folder, levels[0], levels[1], plan)
        columns[SITE] = list(levels[0])
    elif plan.sites is None:
        raise Refusal(f"{folder} names no sites. Simulate some, as in --sites 3.")
    test = np.array([name.casefold() in _TEST for name in splits[0]] if splits else [False])
    if test.all():
        raise Refusal(f"{folder} holds only test images. Add a folder named train.")
    return table_of_frame(pd.DataFrame(columns), str(folder)), test if test.any() else None


def _require_sites(
    folder: Path, sites: tuple[str, ...], classes: tuple[str, ...], plan: Plan
) -> None:
    names = listing(dict.fromkeys(sites))
    if plan.sites is not None:
        raise Refusal(f"{folder} has two levels of folders, so {names} are sites. Drop --sites.")
    pairs = {(site, canonical(name)) for site, name in zip(sites, classes, strict=True)}
    if len(pairs) == len({name for _, name in pairs}):
        # CLASS/PATIENT/file looks like this.
        raise Refusal(f"{folder}: {names} would be sites, but no two share a class. {_LAYOUTS}")
