"""From files or data frames to a study's records, or to the rows that a model is to predict."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.cohort import Cohort, Features
from crossward.data.columns import given_names, spell_out
from crossward.data.features import read_features
from crossward.data.files import holds_images, read_table
from crossward.data.images import load_images, load_new_images
from crossward.data.problems import Problems
from crossward.data.records import cohort_of_tables
from crossward.data.rules import blank_missing
from crossward.data.sources import Frames, read_tables
from crossward.data.spelling import name_key, suggestion, value_or_blank
from crossward.data.table import table_of_frame
from crossward.data.target import contradictions
from crossward.errors import Refusal
from crossward.plan import Plan
from crossward.schema import Kind, Schema


def load_cohort(plan: Plan, frames: Frames | None = None) -> Cohort:
    """The records of `frames`, or of the plan's files. A mapping holds one frame a site."""
    if frames is None and any(map(holds_images, plan.data)):
        if len(plan.data) > 1:
            raise Refusal("Images come in one .npz. Name that file alone, and add --sites.")
        return load_images(plan.data[0], plan)

    problems = Problems()
    for problem in contradictions(plan):
        problems.add(problem)
    with problems.gathered():
        found = read_tables(plan, frames)
        names = dict.fromkeys(name for _, table in found for name in table.columns)
        source = found[0][1].source if len(found) == 1 else "the data"
        if plan.site is None and plan.sites is None and len(found) == 1:
            problems.add(
                f"The sites of {source} are not named. Give their column with --site, give one "
                "file a site, or simulate some, as in --sites 4."
            )
        plan = spell_out(plan, names, source)
    if plan.outcome is None:
        problems.add("There is no outcome. Name the column to predict with --outcome.")
    if plan.site is not None and plan.sites is not None:
        problems.add("--site names real sites, and --sites simulates them. Keep one.")
    problems.refuse_if_any()
    return cohort_of_tables(found, plan)


def load_new_rows(
    source: Path | pd.DataFrame,
    schema: Schema,
    missing: Sequence[str],
    keep: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> tuple[Features, pd.DataFrame]:
    """Each record's features, typed by the schema, and the text of its `keep` columns.

    `missing` and `columns` are those of `Cohort.plan`, where they are spelled out.
    """
    if isinstance(source, Path) and holds_images(source):
        if schema.image_shape is None:
            raise Refusal(f"{source} holds images, but the model takes a table. Give a CSV file.")
        images = load_new_images(source, schema.image_shape, schema.pixel_type)
        return images, pd.DataFrame(index=pd.RangeIndex(len(images)))
    if schema.image_shape is not None:
        raise Refusal("The model takes images, not a table. Give an .npz file.")

    if isinstance(source, pd.DataFrame):
        table = table_of_frame(source, "the data frame", given_names(columns))
    else:
        table = read_table(source, given_names(columns))
    kinds: dict[str, Kind | None] = {feature.name: feature.kind for feature in schema.features}
    table = table.spelled_like(kinds)
    problems = Problems()
    if not len(table):
        problems.add(f"{table.source} has a header but no rows. Give a table with records.")
    spare = [name for name in table.columns if name not in kinds]
    for name in kinds:
        if name not in table.columns:
            hint = suggestion(name, spare, otherwise="Add it; its cells may be empty.")
            problems.add(f"{table.source} has no column '{name}', which the model takes. {hint}")
    with problems.gathered():
        cleaned, _ = blank_missing(table.respelled(value_or_blank), missing)
        features, *_ = read_features(
            [cleaned], {n: k for n, k in kinds.items() if n in table.columns}
        )
    problems.refuse_if_any()

    by_key = {name_key(name): column for name, column in table.columns.items()}
    kept: dict[str, NDArray[np.object_]] = {
        name: by_key[name_key(name)].texts() for name in keep if name_key(name) in by_key
    }
    return features, pd.DataFrame(kept, index=features.index, dtype=str)
