"""A plan and its sites to results. It never sees a row."""

from collections.abc import Iterator
from dataclasses import astuple, replace

import pandas as pd
import torch

from crossward.audit.privacy import Audit, distinct_observers
from crossward.dp.guarantee import add_guarantee
from crossward.dp.intercept import recalibrated
from crossward.dp.preprocessing import NoisyPreprocessing
from crossward.errors import Finding
from crossward.evaluation.utility import Evaluation
from crossward.models.build import build_architecture
from crossward.models.custom import Factory
from crossward.models.saved import SavedModel
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.protocol.audit import Attack, Scope
from crossward.protocol.describe import Adopt, Describe
from crossward.protocol.evaluate import Score
from crossward.protocol.runs import Models, take
from crossward.protocol.sites import Sites
from crossward.protocol.train import Forget, Release
from crossward.results import Results
from crossward.schema import Schema
from crossward.schemes import SCHEMES
from crossward.training.course import Course
from crossward.training.fitting import Fitted, fit
from crossward.training.preprocessing import ExactPreprocessing, Preprocessing, agree

Row = tuple[object, ...]


def run_study(
    plan: Plan, sites: Sites, progress: Progress, factory: Factory | None = None
) -> Results:
    """`plan` has its defaults filled in."""
    assert plan.schemes and plan.folds
    descriptions = [sites.ask(site, Describe()) for site in range(len(sites.names))]
    schema = agree([description.schema for description in descriptions], plan.min_cell)
    schema = Schema(**schema.model_dump(exclude={"frozen"}), frozen=plan.frozen)
    architecture = build_architecture(plan, schema, factory)
    subgroups = {
        name: tuple(dict.fromkeys(level for own in descriptions for level in own.subgroups[name]))
        for name in descriptions[0].subgroups
    }
    sites.sum(Adopt(schema, subgroups))
    scopes = [Scope("subgroup", levels, name) for name, levels in subgroups.items() if levels]
    audit = Audit(sites, plan, [Scope("class", schema.classes), *scopes])
    sizes = [description.census.patients or 0 for description in descriptions]
    largest = tuple(sorted(range(len(sizes)), key=lambda site: -sizes[site])[:2])

    preprocessing: Preprocessing = ExactPreprocessing(sites, plan, schema)
    if plan.epsilon:
        preprocessing = NoisyPreprocessing(plan, schema, descriptions)
        audit.findings += preprocessing.findings()
    scored, models = {}, {}
    history: list[Row] = []
    settings: list[Row] = []
    findings: list[Finding] = []
    for name, stretch in progress.divide(dict.fromkeys(plan.schemes, 1.0)).items():
        course = Course(
            name, SCHEMES[name], sites, plan, schema, architecture, preprocessing, largest
        )
        fitted = fit(course, stretch)
        if plan.epsilon:
            fitted = replace(fitted, models=recalibrated(sites, name, fitted.models))
        scored[name] = sites.sum(Score(name, fitted.models))
        if plan.audit_runs:
            sites.sum(Attack(fitted.models, distinct_observers(course.scheme.observers)))
            audit.read(name, course.scheme.observers)
        if plan.epsilon:
            add_guarantee(audit, name)
        models[name] = _final_model(course, fitted)
        history += [(name, *row) for row in fitted.history]
        settings += _final_settings(course, fitted)
        findings += _divergence(course, fitted)
        sites.sum(Forget(name))

    diverged = {finding.scheme for finding in findings}
    censuses = [
        (name, *astuple(description.census))
        for name, description in zip(sites.names, descriptions, strict=True)
    ]
    counts = dict.fromkeys(["patients", "rows", "events"], "Int64")
    return Results(
        plan=plan,
        schema=schema,
        sites=pd.DataFrame(censuses, columns=["site", *counts]).astype(counts),
        settings=pd.DataFrame(
            settings,
            columns=["scheme", "site", "learning_rate", "weight_decay", "rounds", "optimiser"],
        ),
        history=pd.DataFrame(history, columns=["scheme", "round", "metric", "value"]),
        utility=_noted(Evaluation(sites, scored, plan.folds, plan.min_cell).table(), diverged),
        privacy=_noted(audit.privacy_table(), diverged),
        roc=audit.roc_table(),
        findings=(*findings, *audit.findings),
        models=models,
    )


def _final_model(course: Course, fitted: Fitted) -> SavedModel:
    stack, runs = fitted.models, fitted.final
    members = [take(member, runs) for member in stack.members]
    if stack.kept:
        own = [course.sites.ask(stack.subsets[run].site, Release(stack.kept, run)) for run in runs]
        members = [{name: torch.cat([weights[name] for weights in own]) for name in own[0]}]
    shares = None if stack.shares is None else stack.shares[runs]
    models = Models([], stack.scaling.take(runs), members, shares)
    sites = course.sites.names if stack.kept else ()
    return SavedModel(course.name, course.plan, course.schema, models, sites)


def _final_settings(course: Course, fitted: Fitted) -> Iterator[Row]:
    for run in (fitted.stack.runs[n] for n in fitted.final):
        site = course.sites.names[run.subset.site] if run.subset.site >= 0 else ""
        yield (course.name, site, *astuple(run.settings))


def _divergence(course: Course, fitted: Fitted) -> Iterator[Finding]:
    failures = fitted.stack.failures
    if failures:
        sites = sorted({site for own in failures.values() for site in own})
        names = ", ".join(course.sites.names[site] for site in sites)
        yield Finding(
            "diverged",
            f"{course.name} diverged at {names}: training gave values that are not finite in "
            f"{len(failures)} of {len(fitted.stack.runs)} runs, which keep their last good model. "
            "Try a lower --learning-rate.",
            course.name,
        )


def _noted(table: pd.DataFrame, diverged: set[str | None]) -> pd.DataFrame:
    rows = table["scheme"].isin(diverged)
    table.loc[rows, "note"] = [
        f"training diverged; {note}".removesuffix("; ") for note in table.loc[rows, "note"]
    ]
    return table
