"""A plan and its sites to results. It never sees a row."""

from dataclasses import astuple

import pandas as pd

from crossward.analyses import variations
from crossward.analyses.coefficients import coefficient_table
from crossward.analyses.findings import result_findings
from crossward.audit.privacy import Audit, distinct_observers
from crossward.dp.guarantee import add_guarantee
from crossward.dp.intercept import recalibrated
from crossward.dp.preprocessing import NoisyPreprocessing
from crossward.errors import Finding, Refusal
from crossward.evaluation.utility import Evaluation
from crossward.models.build import build_architecture
from crossward.models.custom import Factory
from crossward.models.saved import SavedModel
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.protocol.audit import Attack, Observers, Scope, View
from crossward.protocol.describe import Adopt, Describe, Profile
from crossward.protocol.runs import Models
from crossward.protocol.sites import Sites
from crossward.protocol.train import Forget
from crossward.results import Results
from crossward.schema import Schema
from crossward.schemes import SCHEMES
from crossward.training import release
from crossward.training.course import Course
from crossward.training.fitting import Agenda, fit
from crossward.training.preprocessing import ExactPreprocessing, Preprocessing, agree

Row = tuple[object, ...]


def run_study(
    plan: Plan, sites: Sites, progress: Progress, factory: Factory | None = None
) -> Results:
    """`plan` has its defaults filled in."""
    study = _Study(plan, sites, factory)
    costs: dict[str, float] = {name: float(SCHEMES[name].passes) for name in plan.schemes or ()}
    if plan.sweep:
        costs["sweep"] = variations.SWEEP_COST
    if plan.sites and "pooled" in costs and not plan.epsilon:
        costs["learning curve"] = variations.LEARNING_COST
    for name, stretch in progress.divide(costs).items():
        if name == "sweep":
            study.tables["sweep"] = variations.sweep(
                study.course("fedavg"), study.evaluation, stretch
            )
        elif name == "learning curve":
            curve = variations.learning_curve(study.course("pooled"), study.evaluation, stretch)
            study.tables["learning"] = curve
        else:
            study.add_scheme(name, stretch)
    return study.results()


class _Study:
    def __init__(self, plan: Plan, sites: Sites, factory: Factory | None) -> None:
        self._plan, self._sites = plan, sites
        descriptions = [sites.ask(site, Describe()) for site in range(len(sites.names))]
        self._censuses = [description.census for description in descriptions]
        sizes = [census.patients or 0 for census in self._censuses]
        self._shown = [site for site, size in enumerate(sizes) if size]
        if not self._shown:
            raise Refusal(
                f"No site has {plan.min_cell} patients, so no figure could be shown. Check --site: "
                "it should name each row's hospital, not its patient."
            )
        self._largest = tuple(
            sorted(range(len(sizes)), key=lambda site: -sizes[site])[: 0 if sites.masked else 2]
        )
        schema = agree([description.schema for description in descriptions], plan.min_cell)
        self._schema = schema = Schema(**schema.model_dump(exclude={"frozen"}), frozen=plan.frozen)
        self._architecture = build_architecture(plan, schema, factory)
        subgroups = {
            name: tuple(
                dict.fromkeys(level for own in descriptions for level in own.subgroups[name])
            )
            for name in descriptions[0].subgroups
        }
        sites.sum(Adopt(schema, subgroups))

        overlap = sum(own.overlap * n for own, n in zip(descriptions, sizes, strict=True)) / sum(
            sizes
        )
        self.evaluation = Evaluation(sites, plan, schema, subgroups, overlap)
        scopes = [Scope("class", schema.classes)] if schema.classes else []
        scopes += [Scope("subgroup", levels, name) for name, levels in subgroups.items() if levels]
        self._audit = Audit(sites, plan, scopes)
        self._findings: list[Finding] = []
        self._preprocessing: Preprocessing = ExactPreprocessing(sites, plan, schema)
        if plan.epsilon:
            self._preprocessing = NoisyPreprocessing(plan, schema, descriptions)
            self._findings += self._preprocessing.findings()
        self._models: dict[str, SavedModel] = {}
        self._history: list[Row] = []
        self._settings: list[Row] = []
        self.tables: dict[str, pd.DataFrame] = {}

    def course(self, name: str) -> Course:
        shared = (self._sites, self._plan, self._schema, self._architecture, self._preprocessing)
        return Course(name, SCHEMES[name], *shared, self._largest)

    def add_scheme(self, name: str, progress: Progress) -> None:
        plan, sites, course = self._plan, self._sites, self.course(name)
        fitted = fit(course, Agenda.whole(course), progress)
        if plan.epsilon:
            fitted = fitted.with_models(recalibrated(sites, name, fitted.models))
        self.evaluation.add(name, fitted.models)
        if plan.audit_runs:
            self._attack(name, fitted.models, course.scheme.observers)
        if plan.epsilon:
            add_guarantee(self._audit, name)
        if sites.real:
            release.deliver(course, fitted)
        if not (sites.real and fitted.models.kept):
            self._models[name] = release.final_model(course, fitted, self._shown)
        self._history += [(name, *row) for row in fitted.history]
        self._settings += release.final_settings(course, fitted, self._shown)
        self._findings += release.divergence(course, fitted)
        sites.sum(Forget(name))
        if name == "newton" and self._schema.features:
            self.tables["coefficients"] = coefficient_table(course)

    def _attack(self, name: str, models: Models, observers: Observers) -> None:
        # The others' average is the sum less the insider's own part, which masks hide.
        hidden = [
            o for o, seen in observers.items() if self._sites.masked and "others" in " ".join(seen)
        ]
        seen = {
            observer: traces for observer, traces in observers.items() if observer not in hidden
        }
        self._sites.sum(Attack(models, distinct_observers(seen)))
        self._audit.read(name, seen)
        for observer in hidden:
            reason = "it cannot be scored under secure sums; coalition bounds it"
            self._audit.leave_empty(name, View(observer, "best"), reason)

    def results(self) -> Results:
        names, counts = self._sites.names, dict.fromkeys(["patients", "rows", "events"], "Int64")
        censuses = [(name, *astuple(own)) for name, own in zip(names, self._censuses, strict=True)]
        # Under DP, exact means of the features would undo the noise in the scaling.
        described = () if self._plan.epsilon else self._shown
        profile = [(names[n], *row) for n in described for row in self._sites.ask(n, Profile())]
        tables = self.tables | self.evaluation.tables()
        tables |= {
            "sites": pd.DataFrame(censuses, columns=["site", *counts]).astype(counts),
            "profile": pd.DataFrame(
                profile, columns=["site", "feature", "level", "statistic", "value"]
            ),
            "settings": pd.DataFrame(self._settings, columns=release.SETTINGS),
            "history": pd.DataFrame(self._history, columns=["scheme", "round", "metric", "value"]),
            "privacy": self._audit.privacy_table(),
            "roc": self._audit.roc_table(),
        }
        if tables["sites"]["events"].isna().any() and len(self._schema.classes) == 2:
            # All sites' events, less those shown, would give the suppressed ones away.
            tables["privacy"].loc[tables["privacy"]["scope"] == "class", "patients"] = pd.NA
        diverged = {finding.scheme for finding in self._findings if finding.code == "diverged"}
        for table in (tables["utility"], tables["privacy"]):
            rows = table["scheme"].isin(diverged)
            notes = [
                f"training diverged; {note}".removesuffix("; ") for note in table["note"][rows]
            ]
            table.loc[rows, "note"] = pd.array(notes, dtype="str")
        findings = (*self._findings, *self._audit.findings, *result_findings(tables, self._schema))
        return Results(self._plan, self._schema, findings=findings, models=self._models, **tables)
