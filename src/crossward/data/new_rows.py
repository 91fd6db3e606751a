"""The rows that a saved model is to predict, typed as they were in its study."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from crossward.data.cohort import Features
from crossward.data.columns import Header, given_names
from crossward.data.dictionary import apply_dictionary
from crossward.data.features import read_features
from crossward.data.files import holds_arrays, read_file
from crossward.data.images.arrays import load_new_images
from crossward.data.images.files import image_paths, read_new_images
from crossward.data.images.folders import IMAGE, image_files
from crossward.data.images.pixels import IMAGE_SUFFIXES
from crossward.data.problems import Problems, failures_refused
from crossward.data.rules import blank_missing
from crossward.data.spelling import listing, name_key, suggestion
from crossward.data.table import Table, require_rows, table_of_frame
from crossward.errors import Refusal
from crossward.plan import Entry
from crossward.schema import Kind, Schema


@failures_refused()
def load_new_rows(
    source: Path | pd.DataFrame,
    schema: Schema,
    missing: Sequence[str],
    keep: Sequence[str] = (),
    columns: Sequence[str] = (),
    image: str | None = None,
    dictionary: Mapping[str, Entry] | None = None,
) -> tuple[Features, pd.DataFrame]:
    """Each record's features, typed by the schema, and the text of its `keep` columns.

    The other settings are those of `Cohort.plan`, where they are spelled out.
    """
    if isinstance(source, Path) and (
        holds_arrays(source) or source.is_dir() or source.suffix.lower() in IMAGE_SUFFIXES
    ):
        return _loose_images(source, schema)
    if schema.image_shape is None:
        table = _table(source, columns, [feature.name for feature in schema.features])
        features, noted = apply_dictionary(_features(table, schema, missing), dictionary or {})
        for finding in noted:
            if finding.code == "outside-range":
                warnings.warn(f"{finding.message} Check their units.", stacklevel=4)
        return features, _kept(table, keep)
    table = _table(source, columns, [image or IMAGE])
    header = Header(table.columns, table.source)
    if (image or IMAGE) not in header:
        raise Refusal(
            f"The model takes images, and {table.source} has no column '{image or IMAGE}' of "
            "their files. Add it, or give a folder of images or an .npz file."
        )
    image = header.find(image or IMAGE, "image")
    return read_new_images(image_paths([table], image), schema), _kept(table, [image, *keep])


def _loose_images(source: Path, schema: Schema) -> tuple[Features, pd.DataFrame]:
    if schema.image_shape is None:
        raise Refusal(f"{source} is not a table, which the model takes. Give a CSV file.")
    if holds_arrays(source):
        images = load_new_images(source, schema.image_shape, schema.pixel_type)
        return images, pd.DataFrame(index=pd.RangeIndex(len(images)))
    folder = source if source.is_dir() else source.parent
    files = image_files(folder) if source.is_dir() else [Path(source.name)]
    images = read_new_images([folder / file for file in files], schema)
    return images, pd.DataFrame({IMAGE: [file.as_posix() for file in files]}, dtype=str)


def _table(source: Path | pd.DataFrame, columns: Sequence[str], needed: Sequence[str]) -> Table:
    if isinstance(source, pd.DataFrame):
        found = [("", table_of_frame(source, "the data frame", given_names(columns)))]
    else:
        found = read_file(source, given_names(columns), needed)
    if len(found) > 1:
        raise Refusal(
            f"{source} has several sheets of records: {listing(sheet for sheet, _ in found)}. "
            "Save the one to predict in a file of its own."
        )
    table = found[0][1]
    require_rows(table)
    return table


def _features(table: Table, schema: Schema, missing: Sequence[str]) -> pd.DataFrame:
    kinds: dict[str, Kind | None] = {feature.name: feature.kind for feature in schema.features}
    table = table.spelled_like(kinds)
    problems = Problems()
    spare = [name for name in table.columns if name not in kinds]
    for name in kinds:
        if name not in table.columns:
            hint = suggestion(name, spare, otherwise="Add it; its cells may be empty.")
            problems.add(f"{table.source} has no column '{name}', which the model takes. {hint}")
    with problems.gathered():
        cleaned, _ = blank_missing(table.cleaned(), missing)
        present = {name: kind for name, kind in kinds.items() if name in table.columns}
        features, *_ = read_features([cleaned], present)
    problems.refuse_if_any()
    return features


def _kept(table: Table, keep: Sequence[str]) -> pd.DataFrame:
    by_key = {name_key(name): column for name, column in table.columns.items()}
    kept = {name: by_key[name_key(name)].texts() for name in keep if name_key(name) in by_key}
    return pd.DataFrame(kept, index=pd.RangeIndex(len(table)), dtype=str)
