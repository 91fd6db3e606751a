"""Tunes and trains every run of one scheme: the folds, the final model and the audit's halves."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossward.plan import MOST_ROUNDS, Plan
from crossward.progress import Progress
from crossward.protocol.runs import (
    EVERY_SITE,
    POOL,
    Models,
    Settings,
    Split,
    Subset,
    released_split,
)
from crossward.schemes.base import Stack
from crossward.training.candidates import candidates
from crossward.training.course import Course
from crossward.training.curves import Curves, HistoryRow
from crossward.training.tuning import tune


@dataclass(frozen=True)
class Agenda:
    tuned: list[Split]
    """Each chooses its own settings."""
    final: Split
    repeats: list[Split]
    """The audit's runs, which take the final one's rates and choose only when to stop."""

    @classmethod
    def whole(cls, course: Course) -> Self:
        plan, final = course.plan, released_split(course.plan)
        tuned = [*cls.folds_only(plan).tuned, final]
        if plan.leave_site_out and course.scheme.rows != "own":
            tuned += [Split("without", site) for site in range(len(course.sites.names))]
        halves = [Split("half", n) for n in range(plan.audit_runs or 0)]
        return cls(list(dict.fromkeys(tuned)), final, [half for half in halves if half != final])

    @classmethod
    def folds_only(cls, plan: Plan, fraction: float = 1.0) -> Self:
        folds = [Split("fold", n, fraction=fraction) for n in range(plan.folds or 0)]
        return cls(folds, folds[0], [])


@dataclass(frozen=True)
class Fitted:
    stack: Stack
    models: Models
    final: list[int]
    """The final model's run; one a site where each has its own."""
    history: list[HistoryRow]

    def with_models(self, models: Models) -> Self:
        return replace(self, models=models)


def fit(course: Course, agenda: Agenda, progress: Progress) -> Fitted:
    final, halves = agenda.final, agenda.repeats
    options = _options(course, agenda.tuned)
    stages = progress.divide(_costs(course, options, len(halves)))

    tuned = tune(course, options, final, stages["tuning"])
    finals = [n for n, run in enumerate(tuned.runs) if run.subset.split == final]
    runs = list(tuned.runs)
    if halves:
        repeats = {
            Subset(half, run.subset.site): [replace(run.settings, rounds=_most_rounds(course))]
            for run in (tuned.runs[n] for n in finals)
            for half in halves
        }
        runs += tune(course, repeats, None, stages["tuning the audit's runs"]).runs

    stack = course.stack(runs)
    if tuned.history:
        models = course.train(stack, lambda _: None, stages["training"])
        return Fitted(stack, models, finals, tuned.history)
    # Nothing is chosen from these curves, so they may look at the evaluation patients.
    evaluated = np.array([run.subset.split.kind == "fold" for run in runs])
    curves = Curves(course, evaluated, evaluated)
    models = course.train(stack, curves.measure, stages["training"])
    return Fitted(stack, models, finals, list(curves.history(np.flatnonzero(evaluated).tolist())))


def _most_rounds(course: Course) -> int:
    if not course.scheme.optimisers:
        return MOST_ROUNDS["table"]
    return course.plan.rounds or MOST_ROUNDS["images" if course.schema.image_shape else "table"]


def _options(course: Course, splits: list[Split]) -> dict[Subset, list[Settings]]:
    sites = len(course.sites.names)
    owners = {"own": range(sites), "shared": [EVERY_SITE], "pooled": [POOL]}[course.scheme.rows]
    subsets = [Subset(split, owner) for owner in owners for split in splits]
    return {
        subset: candidates(course, _most_rounds(course), rows)
        for subset, rows in zip(subsets, course.preprocessing.rows(subsets), strict=True)
    }


def _costs(course: Course, options: dict[Subset, list[Settings]], halves: int) -> dict[str, float]:
    """In passes over the data, roughly."""
    splits = len({subset.split for subset in options})
    choices = len(next(iter(options.values())))
    stops = course.stops_early
    return {
        "tuning": splits * choices * (stops or choices > 1),
        "tuning the audit's runs": halves / 2 * stops,
        "training": splits + halves / 2,
    }
