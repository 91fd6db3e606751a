"""What a study keeps of a fitted scheme: its final model, its settings, and what went wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crossward.errors import Finding
from crossward.models.saved import SavedModel
from crossward.protocol.evaluate import Baseline
from crossward.protocol.runs import Models
from crossward.protocol.train import Deliver, Release
from crossward.training.course import Course
from crossward.training.fitted import Fitted

SETTINGS = ["scheme", "site", "learning_rate", "weight_decay", "rounds", "optimiser"]


def _run_at(fitted: Fitted, site: int) -> int:
    return fitted.final[site if len(fitted.final) > 1 else 0]


def deliver(course: Course, fitted: Fitted) -> None:
    stack = fitted.models if fitted.models.kept else fitted.models.only(fitted.final[0])
    for site in range(len(course.sites.names)):
        course.sites.ask(
            site, Deliver(course.name, stack, _run_at(fitted, site) if stack.kept else 0)
        )


def final_model(course: Course, fitted: Fitted, shown: list[int]) -> SavedModel:
    """`shown` are the sites with enough patients to have a model or a baseline of their own."""
    stack, sites = fitted.models, course.sites
    if stack.kept:
        own = [sites.ask(site, Release(stack, _run_at(fitted, site))) for site in shown]
        models = replace(Models.joined(own), subsets=[])
    else:
        models = stack.only(fitted.final[0])
    baselines = {
        sites.names[site]: baseline
        for site in (shown if course.plan.horizon else ())
        if (baseline := sites.ask(site, Baseline(stack, _run_at(fitted, site)))) is not None
    }
    names = tuple(sites.names[site] for site in shown) if stack.kept else ()
    return SavedModel(course.name, course.plan, course.schema, models, names, baselines)


def final_settings(
    course: Course, fitted: Fitted, shown: list[int]
) -> Iterator[tuple[object, ...]]:
    for run in (fitted.runs[n] for n in fitted.final):
        site, settings = run.subset.site, run.settings
        if site < 0 or site in shown:
            rounds = settings.rounds if course.scheme.optimisers else fitted.steps_taken
            name = course.sites.names[site] if site >= 0 else ""
            yield (
                course.name,
                name,
                settings.learning_rate,
                settings.weight_decay,
                rounds,
                settings.optimiser,
            )


def divergence(course: Course, fitted: Fitted) -> Iterator[Finding]:
    failures = fitted.failures
    if failures:
        sites = np.unique(np.concatenate(list(failures.values())))
        yield Finding(
            "diverged",
            f"{course.name} diverged at {', '.join(course.sites.names[site] for site in sites)}: "
            f"training gave values that are huge or not finite in {len(failures)} of "
            f"{len(fitted.runs)} runs, which keep their last good model. "
            "Try a lower --learning-rate.",
            course.name,
        )
