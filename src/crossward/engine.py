"""A plan and its sites to results. It never sees a row."""

from dataclasses import astuple

import pandas as pd

from crossward.analyses import variations
from crossward.analyses.coefficients import coefficient_table
from crossward.analyses.findings import result_findings
from crossward.audit.privacy import Audit, distinct_observers
from crossward.dp.guarantee import add_guarantee
from crossward.dp.intercept import recalibrated
from crossward.evaluation.utility import Evaluation
from crossward.models.custom import Factory
from crossward.models.saved import SavedModel
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.protocol.audit import Attack, Observers, Scope, View
from crossward.protocol.describe import Profile
from crossward.protocol.runs import Models
from crossward.protocol.sites import Sites
from crossward.protocol.train import Forget
from crossward.results import Results
from crossward.training import release
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitted import Fitted
from crossward.training.fitting import Fitter, in_place
from crossward.training.opening import Opening

Row = tuple[object, ...]


def run_study(
    plan: Plan,
    sites: Sites,
    progress: Progress,
    factory: Factory | None = None,
    fitter: Fitter = in_place,
) -> Results:
    """`plan` has its defaults filled in."""
    opening = Opening(plan, sites, factory)
    study = _Study(plan, sites, opening)
    courses = {str(name): opening.course(name) for name in plan.schemes or ()}
    costs = {name: float(course.scheme.passes) for name, course in courses.items()}
    if plan.sweep:
        costs["sweep"] = variations.SWEEP_COST
    if plan.sites and "pooled" in courses and not plan.epsilon:
        costs["learning curve"] = variations.LEARNING_COST
    stretches = progress.divide(costs)
    # Every fit is ordered before any is awaited, so that other processes have work meanwhile.
    fits = {name: fitter(own, Agenda.whole(own), stretches[name]) for name, own in courses.items()}
    tables: dict[str, variations.Table] = {}
    if stretch := stretches.get("sweep"):
        fedavg = opening.course("fedavg")
        tables["sweep"] = variations.sweep(fedavg, study.evaluation, fitter, stretch)
    if stretch := stretches.get("learning curve"):
        pooled = courses["pooled"]
        tables["learning"] = variations.learning_curve(pooled, study.evaluation, fitter, stretch)
    for name, fitted in fits.items():
        study.add_scheme(courses[name], fitted())
    study.tables |= {name: table() for name, table in tables.items()}
    return study.results()


class _Study:
    def __init__(self, plan: Plan, sites: Sites, opening: Opening) -> None:
        self._plan, self._sites = plan, sites
        self._censuses, self._shown = opening.censuses, opening.shown
        self._schema = schema = opening.schema
        subgroups = opening.subgroups
        self.evaluation = Evaluation(sites, plan, schema, subgroups, opening.overlap)
        scopes = [Scope("class", schema.classes)] if schema.classes else []
        scopes += [Scope("subgroup", levels, name) for name, levels in subgroups.items() if levels]
        self._audit = Audit(sites, plan, scopes)
        self._findings = list(opening.findings)
        self._models: dict[str, SavedModel] = {}
        self._history: list[Row] = []
        self._settings: list[Row] = []
        self.tables: dict[str, pd.DataFrame] = {}

    def add_scheme(self, course: Course, fitted: Fitted) -> None:
        plan, sites, name = self._plan, self._sites, course.name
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
        self._history += [(name, *row) for row in fitted.history(course)]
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
        of_figures = result_findings(tables, self._schema, private=bool(self._plan.epsilon))
        findings = (*self._findings, *self._audit.findings, *of_figures)
        return Results(self._plan, self._schema, findings=findings, models=self._models, **tables)
