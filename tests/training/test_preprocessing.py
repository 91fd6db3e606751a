import numpy as np
import pandas as pd
import torch
from helpers import clinic, course_of, run

from crossward.protocol.runs import Split
from crossward.schema import Feature, Schema
from crossward.site import inputs
from crossward.site.feeding import Feed
from crossward.training.preprocessing import agree


def scaling_by_name(course, one_run):
    scaling = course.sites._host._scaling([one_run.subset], course.stack([one_run]).scaling)
    columns = {"centre": scaling.centre[0], "scale": scaling.scale[0]}
    return pd.DataFrame(columns, index=course.schema.input_names)


def test_scaling_is_that_of_the_pooled_rows_or_of_the_sites_own():
    frame = clinic()
    with course_of(frame, "fedavg") as course:
        shared, own = scaling_by_name(course, run()), scaling_by_name(course, run(site=1))
    for scaling, rows in ((shared, frame), (own, frame[frame["site"] == "h01"])):
        for name in ("age", "lab"):
            expected = [rows[name].mean(), 1 / rows[name].std(ddof=0)]
            np.testing.assert_allclose(scaling.loc[name], expected, rtol=1e-5)
        assert scaling.loc["smoker"].tolist() == [0, 1]
        assert scaling.loc["lab is missing"].tolist() == [0, 1]


def test_constant_columns_and_rare_categories_set_no_input():
    frame = clinic().assign(constant=0.1)
    frame.loc[:3, "ward"] = "secret"
    frame.loc[10:14, "ward"] = "annex"
    with course_of(frame, "fedavg") as course:
        assert "secret" not in course.schema.model_dump_json()
        whole, half = (scaling_by_name(course, run(s)) for s in (None, Split("half", 2)))
        twin = scaling_by_name(course, run(Split("half", 3)))
    assert whole.loc["constant", "scale"] == 0
    assert whole.loc["ward = annex", "scale"] == 1
    assert half.loc["ward = annex", "scale"] == twin.loc["ward = annex", "scale"] == 0


def test_one_schema_is_matched_by_name():
    age, ward = Feature(name="age", kind="number"), Feature(name="ward", kind="category")
    north, south = (ward.model_copy(update={"levels": (level,)}) for level in ("n", "s"))
    schemas = [
        Schema(outcome="y", classes=("0", "1"), features=features)
        for features in ((age, south), (north, age))
    ]
    assert agree(schemas, 5).input_names == ["age", "ward = n", "ward = s"]


def test_a_wide_table_is_spelled_out_batch_by_batch(monkeypatch):
    table = pd.DataFrame({"ward": pd.Categorical(["s", "rare", None]), "age": [1.5, np.nan, 3]})
    features = (
        Feature(name="ward", kind="category", levels=("n", "s"), flags_missing=True),
        Feature(name="age", kind="number", flags_missing=True),
    )
    schema = Schema(outcome="y", classes=("0", "1"), features=features)
    expected = [[[0, 0, 0, 0, 1], [1, 0, 1, 0, 0], [4, 0, 0, 1, 0]]]
    centre, scale = torch.tensor([[1.0, 0, 0, 0, 0]]), torch.tensor([[2.0, 1, 1, 1, 1]])
    for limit in (0, 1000):
        monkeypatch.setattr(inputs, "_SPELL_OUT_BELOW", limit)
        source = inputs.TableInputs(table, schema, torch.device("cpu"))
        feed = Feed(source, False, 5, centre[:, None], scale[:, None])
        (batch,) = feed.batches(torch.tensor([[[1, 0, 2]]]))
        assert batch.tolist() == expected
