"""Tunes and trains every run of one scheme: the folds, the final model and the audit's halves."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from crossward.plan import MOST_ROUNDS
from crossward.progress import Progress
from crossward.protocol.runs import EVERY_SITE, POOL, Run, Settings, Split, Subset
from crossward.training.agenda import Agenda
from crossward.training.candidates import candidates
from crossward.training.course import Course
from crossward.training.curves import Curves
from crossward.training.fitted import Fitted
from crossward.training.tuning import Tuned, tune

Pending = Callable[[], Fitted]
"""Called once. When it returns, the sites hold their side of the fit."""
Fitter = Callable[[Course, Agenda, Progress], Pending]
"""It may start the work elsewhere at once, but leaves the sites as they are until asked."""


def in_place(course: Course, agenda: Agenda, progress: Progress) -> Pending:
    return partial(fit, course, agenda, progress)


def fit(course: Course, agenda: Agenda, progress: Progress) -> Fitted:
    final, halves = agenda.final, agenda.repeats
    options = _options(course, agenda.tuned) if agenda.tuned else {}
    stages = progress.divide(_costs(course, options, len(halves)))

    tuned = tune(course, options, final, stages["tuning"]) if options else Tuned([], [])
    finals = [n for n, run in enumerate(tuned.runs) if run.subset.split == final]
    runs = list(tuned.runs)
    if halves:
        repeats = {
            Subset(half, run.subset.site): [replace(run.settings, rounds=_most_rounds(course))]
            for run in agenda.chosen or [tuned.runs[n] for n in finals]
            for half in halves
        }
        runs += tune(course, repeats, None, stages["tuning the audit's runs"]).runs

    stack = course.stack(runs)
    # Nothing is chosen from these curves, so they may look at the evaluation patients.
    evaluated = np.array([run.subset.split.kind == "fold" and not tuned.history for run in runs])
    curves = Curves(course, evaluated, evaluated)
    watch = curves.measure if evaluated.any() else lambda models: None
    models = course.train(stack, watch, stages["training"])
    sums = curves.sums(np.flatnonzero(evaluated).tolist())
    return Fitted(runs, models, finals, stack.failures, stack.steps_taken, tuned.history, sums)


def foregone_choice(course: Course, split: Split) -> list[Run]:
    """The split's runs, if there are no rates for tuning to choose between."""
    options = _options(course, [split])
    if any(len(own) > 1 for own in options.values()):
        return []
    return [Run(subset, own[0]) for subset, own in options.items()]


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
    choices = len(next(iter(options.values()), []))
    stops = course.stops_early
    return {
        "tuning": splits * choices * (stops or choices > 1),
        "tuning the audit's runs": halves / 2 * stops,
        "training": splits + halves / 2,
    }
