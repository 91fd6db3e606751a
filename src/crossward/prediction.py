"""Applies a saved model, preprocessing included, to new rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from crossward.arrays import Floats, Ints
from crossward.data.cohort import Features
from crossward.data.load import load_new_rows
from crossward.errors import Refusal
from crossward.models.build import build_architecture
from crossward.models.custom import Factory
from crossward.models.saved import SavedModel
from crossward.site.inputs import make_inputs
from crossward.site.machine import Machine
from crossward.site.predictor import Predictor
from crossward.tasks import task_for


def predict(
    saved: str | Path | SavedModel,
    data: str | Path | pd.DataFrame,
    *,
    site: str | None = None,
    model: Factory | None = None,
) -> pd.DataFrame:
    """Each row's predicted class and probabilities, after its patient and site columns.

    `saved` is a folder such as `results/models/fedavg`, or one of `Results.models`. `site` picks
    one site's `alone` model for every row. `model` is the factory of a custom model.
    """
    saved = saved if isinstance(saved, SavedModel) else SavedModel.load(Path(saved))
    plan, schema = saved.plan, saved.schema
    source = data if isinstance(data, pd.DataFrame) else Path(data)
    keep = [name for name in (plan.patient, plan.site) if name]
    features, labels = load_new_rows(source, schema.as_given, plan.missing, keep, plan.columns)
    rows = _rows_by_model(saved, labels, site, len(features))
    values = probabilities(saved, features, rows, model)[np.argsort(np.concatenate(rows))]
    table = labels.assign(prediction=pd.array(schema.classes, dtype="str")[values.argmax(1)])
    table[[f"probability_{name}" for name in schema.classes]] = values
    return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table


def probabilities(
    saved: SavedModel, features: Features, rows: list[Ints], factory: Factory | None = None
) -> Floats:
    """For the `rows` of each of the saved stack's models in turn."""
    architecture = build_architecture(saved.plan, saved.schema, factory)
    with Machine() as machine:
        inputs = make_inputs(features, saved.plan, saved.schema, machine)
        predictor = Predictor(machine, architecture, task_for(saved.schema), inputs)
        return predictor.predict(saved.models, rows).exp().numpy()


def _rows_by_model(
    saved: SavedModel, labels: pd.DataFrame, site: str | None, count: int
) -> list[Ints]:
    if not saved.sites:
        return [np.arange(count)]
    choices = f"Pass --site with one of: {', '.join(saved.sites)}."
    if site is None and saved.plan.site not in labels:
        raise Refusal(f"{saved.scheme} has one model a site, and the data names no site. {choices}")
    given = labels[saved.plan.site] if site is None else pd.Series([site] * count)
    names = given.fillna("").str.strip().str.casefold()
    known = [name.casefold() for name in saved.sites]
    if not names.isin(known).all():
        unknown = given[~names.isin(known)].iloc[0]
        raise Refusal(f"{saved.scheme} has no model for the site '{unknown}'. {choices}")
    return [np.flatnonzero(names == name) for name in known]
