"""Picks the rows and columns that a plan asks for, and makes a cohort of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.checks.identifiers import without_identifiers
from crossward.data.checks.run import check
from crossward.data.cohort import Cohort, Features
from crossward.data.columns import Header, roles
from crossward.data.dictionary import apply_dictionary
from crossward.data.features import check_inputs, read_features
from crossward.data.flow import usable_rows
from crossward.data.images.files import read_image_column
from crossward.data.labels import Labels, read_labels, read_patients, spellings_of
from crossward.data.problems import Problems
from crossward.data.rules import apply_missing
from crossward.data.simulate import simulate_sites
from crossward.data.sources import check_site_names
from crossward.data.spelling import count_in_public, listing, natural_order
from crossward.data.subgroups import read_subgroups
from crossward.data.table import Column, Mask, Table, joined
from crossward.data.target import read_target
from crossward.errors import Finding, Refusal
from crossward.plan import Plan
from crossward.schema import Kind, Spelling

# No header has an empty name, so this one is free for the site that a file's name stands for.
_SITE_OF_FILE = ""


def cohort_of_tables(
    found: list[tuple[str, Table]], plan: Plan, test: Mask | None = None
) -> Cohort:
    """The plan must be spelled out, and name an outcome. With `test`, every row must be usable."""
    outcome_name = plan.outcome
    assert outcome_name is not None
    tables = [table for _, table in found]
    _require_columns(tables, plan)
    findings = list(dict.fromkeys(finding for table in tables for finding in table.findings))
    site_column = plan.site
    if plan.site is None and plan.sites is None:
        check_site_names(found)
        tables, site_column = [_with_site(table, site) for site, table in found], _SITE_OF_FILE
    tables, noted = apply_missing(tables, plan.missing)
    findings += noted
    tables, flow, noted = usable_rows(tables, plan, site_column)
    findings += noted

    problems = Problems()
    with problems.gathered():
        plan, noted = without_identifiers(tables, plan)
        findings += noted
    with problems.gathered():
        target = read_target(tables, plan)
        findings += target.findings
    with problems.gathered():
        subgroups = read_subgroups(tables, plan)
    with problems.gathered():
        patient = read_patients(tables, plan.patient)
    with problems.gathered():
        sites = None if site_column is None else _real_sites(tables, site_column)
    features: Features
    dates: tuple[str, ...] = ()
    if plan.image is None:
        with problems.gathered():
            features, dates, noted = _table_features(tables, plan)
    problems.refuse_if_any()
    if plan.image is not None:
        features, patient, noted = read_image_column(tables, plan, patient, test)
    findings += noted

    sites = sites or simulate_sites(plan, target.strata(), patient, test)
    cohort = Cohort(
        features=features,
        outcome_name=outcome_name,
        classes=target.labels.names,
        outcome=target.labels.codes,
        site_names=sites.names,
        site=sites.codes,
        patient=patient,
        test=test,
        findings=(*findings, *_shared_patients(patient, sites, plan.min_cell)),
        plan=plan.model_copy(update={"task": target.task}),
        dates=dates,
        task=target.task,
        quantity=target.quantity,
        subgroups=subgroups,
        flow=flow,
        places=np.concatenate([table.places for table in tables]),
        spellings=_spellings(tables, features, plan, patient),
    )
    return replace(cohort, findings=(*cohort.findings, *check(cohort)))


def feature_kinds(tables: Sequence[Table], plan: Plan) -> dict[str, Kind | None]:
    """The feature columns by name, so that no result depends on their order in a file."""
    names = plan.features or [name for table in tables for name in table.columns]
    wanted = set(names) - {*roles(plan), *plan.exclude, _SITE_OF_FILE}
    kinds: dict[str, Kind] = {name: entry.type for name, entry in plan.dictionary.items()}
    kinds |= dict.fromkeys(plan.categorical, "category")
    return {name: kinds.get(name) for name in sorted(wanted, key=natural_order)}


def _table_features(
    tables: Sequence[Table], plan: Plan
) -> tuple[Features, tuple[str, ...], list[Finding]]:
    features, dates, findings = read_features(tables, feature_kinds(tables, plan))
    if features.columns.empty:
        raise Refusal(
            "No column with values is left to predict from. Check --features and --exclude."
        )
    features, noted = apply_dictionary(features, plan.dictionary, plan.min_cell)
    check_inputs(features, plan.min_cell)
    return features, dates, findings + noted


def _spellings(
    tables: Sequence[Table], features: Features, plan: Plan, patient: NDArray[np.int64]
) -> tuple[Spelling, ...]:
    # Which spelling is commonest is a fact about the rows, and no noise covers it.
    if plan.epsilon or not isinstance(features, pd.DataFrame):
        return ()
    names = features.select_dtypes("category").columns
    return tuple(spellings_of(tables, names, plan.min_cell, patient))


def _require_columns(tables: Sequence[Table], plan: Plan) -> None:
    problems = Problems()
    if len(set(roles(plan))) < len(roles(plan)):
        problems.add(
            "--outcome, --time, --site, --patient and --image must name different columns."
        )
    if plan.image and plan.features:
        problems.add("With --image, the images are the only features. Drop --features.")
    features = {} if plan.image else feature_kinds(tables, plan)
    header = Header((name for table in tables for name in table.columns), "the data")
    tested = [header.split_rule(rule, "where")[0] for rule in plan.where]
    for table in tables:
        needed = dict.fromkeys([*roles(plan), *tested, *plan.subgroups, *features])
        if absent := [name for name in needed if name not in table.columns]:
            problems.add(
                f"{table.source} lacks {listing(absent)}, which another table has. Use the same "
                "names everywhere, add an empty column, or leave a feature out with --exclude."
            )
    problems.refuse_if_any()


def _with_site(table: Table, site: str) -> Table:
    column = Column([site], np.zeros(len(table), dtype=np.int32))
    return replace(table, columns={**table.columns, _SITE_OF_FILE: column})


def _real_sites(tables: Sequence[Table], name: str) -> Labels:
    sites = read_labels(joined(tables, name))
    if len(sites.names) < 2:
        raise Refusal(
            f"Every usable row is from one site, {listing(sites.names)}, and a study needs two or "
            "more. Add other sites' rows, or simulate sites with --sites in place of --site."
        )
    return sites


def _shared_patients(patient: NDArray[np.int64], sites: Labels, min_cell: int) -> list[Finding]:
    visits = pd.unique(patient * len(sites.names) + sites.codes)
    shared = int((np.bincount(visits // len(sites.names)) > 1).sum())
    message = (
        f"Patient ids that appear at several sites: {count_in_public(shared, min_cell)}. "
        "Each was taken to be one patient."
    )
    return [Finding("patients-at-several-sites", message)] if shared else []
