"""Applies a saved model, preprocessing included, to new rows."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from crossward.arrays import Floats, Ints
from crossward.data.cohort import Features
from crossward.data.load import load_new_rows
from crossward.data.spelling import canonical
from crossward.errors import Refusal
from crossward.memory import refused_if_memory_ends
from crossward.models.custom import Factory
from crossward.models.restore import architecture_of
from crossward.models.saved import SavedModel
from crossward.schema import Schema
from crossward.site.inputs import make_inputs
from crossward.site.machine import Machine
from crossward.site.predictor import Predictor
from crossward.tasks import task_for


@refused_if_memory_ends("The prediction", "Predict the rows in parts.")
def predict(
    saved: str | Path | SavedModel,
    data: str | Path | pd.DataFrame,
    *,
    site: str | None = None,
    model: Factory | None = None,
) -> pd.DataFrame:
    """Each row's predictions, after its patient and site columns.

    `saved` is a folder such as `results/models/fedavg`, or one of `Results.models`. `site` uses
    that site's own model, or its baseline hazard, for every row. `model` is the factory of a
    custom model.
    """
    saved = saved if isinstance(saved, SavedModel) else SavedModel.load(Path(saved))
    plan, schema = saved.plan, saved.schema
    known = {canonical(name) for name in (*saved.sites, *saved.baselines)}
    if site is not None and canonical(site) not in known:
        choices = ", ".join(saved.sites or saved.baselines) or "it is the same at every site"
        raise Refusal(f"{saved.scheme} has no model or baseline for --site '{site}': {choices}.")
    source = data if isinstance(data, pd.DataFrame) else Path(data)
    keep = [name for name in (plan.patient, plan.site) if name]
    features, table = load_new_rows(
        source, schema.as_given, plan.missing, keep, plan.columns, plan.image, plan.dictionary
    )
    _warn_of_unknown_categories(features, schema.as_given)
    sites = table[plan.site] if site is None and plan.site in table else [site or ""] * len(table)
    # As categories, so that each name is looked up once.
    sites = pd.Series(sites, index=table.index, dtype="str").fillna("").astype("category")
    rows = _rows_by_model(saved, sites)
    values = predictions(saved, features, rows, model)[np.argsort(np.concatenate(rows))]
    if schema.task == "classification":
        table["prediction"] = pd.array(schema.classes, dtype="str")[values.argmax(1)]
        table[[f"probability_{name}" for name in schema.classes]] = np.exp(values)
    elif schema.task == "regression":
        table["prediction"] = values[:, 0]
    else:
        table["relative_hazard"] = np.exp(values[:, 0])
        if plan.horizon:
            baselines = {canonical(name): hazard for name, hazard in saved.baselines.items()}
            hazard = sites.map(canonical).map(baselines).astype(float) * table["relative_hazard"]
            table[f"risk_by_{plan.horizon:g}"] = -np.expm1(-hazard)
    return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table


def predictions(
    saved: SavedModel, features: Features, rows: list[Ints], factory: Factory | None = None
) -> Floats:
    """For the `rows` of each of the saved stack's models in turn."""
    architecture = architecture_of(saved, factory)
    with Machine() as machine:
        inputs = make_inputs(features, saved.plan, saved.schema, machine)
        predictor = Predictor(machine, architecture, task_for(saved.schema), inputs)
        return predictor.predict(saved.models, rows).numpy()


def _rows_by_model(saved: SavedModel, sites: pd.Series) -> list[Ints]:
    if not saved.sites:
        return [np.arange(len(sites))]
    names = sites.map(canonical).astype("category")
    known = [canonical(name) for name in saved.sites]
    if not names.isin(known).all():
        unknown = sites[~names.isin(known)].iloc[0]
        problem = f"no model for the site '{unknown}'" if unknown else "a row that names no site"
        raise Refusal(
            f"{saved.scheme} has one model a site, and there is {problem}. Pass --site with one "
            f"of: {', '.join(saved.sites)}; or use a scheme with one model for all."
        )
    return [np.flatnonzero(names == name) for name in known]


def _warn_of_unknown_categories(features: Features, schema: Schema) -> None:
    for feature in schema.features:
        assert isinstance(features, pd.DataFrame)
        values = features[feature.name].dropna()
        if feature.levels and len(values) and not values.isin(feature.levels).any():
            warnings.warn(
                f"No value of '{feature.name}' is one that the model knows, such as "
                f"'{feature.levels[0]}', so all count as other. Check how it is coded.",
                stacklevel=3,
            )
