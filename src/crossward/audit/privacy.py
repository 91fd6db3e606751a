"""The privacy table of one scheme."""

from collections.abc import Iterator
from dataclasses import astuple

import pandas as pd

from crossward.audit.roc import read_roc, risks
from crossward.protocol.audit import Attack, Bin, OwnRisk, Vary, View
from crossward.protocol.runs import Models
from crossward.protocol.sites import Sites
from crossward.schema import Schema

COLUMNS = [
    *("scheme", "observer", "attack", "scope", "group"),
    *("metric", "value", "low", "high", "patients", "note"),
]
FEWEST_RUNS = 4
"""A target, its twin, and one pair of references."""

Row = tuple[object, ...]


def audit(
    sites: Sites, scheme: str, models: Models, schema: Schema, min_cell: int
) -> Iterator[Row]:
    sites.sum(Attack(models))
    for view in (View("outsider", "loss"), View("outsider", "shokri")):
        head = (scheme, view.observer, view.attack)
        for scope, groups in {"overall": ("",), "class": schema.classes}.items():
            histogram = sites.sum(Bin(view, scope))
            roc = read_roc(histogram.counts, guesses=view.attack == "shokri")
            variation = sites.sum(Vary(view, scope, roc.influence))
            for group, own in zip(groups, risks(roc, histogram, variation, min_cell), strict=True):
                yield from ((*head, scope, group, *astuple(risk)) for risk in own)
        for site, name in enumerate(sites.names):
            yield from ((*head, "site", name, *astuple(r)) for r in sites.ask(site, OwnRisk(view)))


def privacy_table(rows: list[Row]) -> pd.DataFrame:
    types = {"value": "float", "low": "float", "high": "float", "patients": "Int64"}
    return pd.DataFrame(rows, columns=COLUMNS).astype(types)
