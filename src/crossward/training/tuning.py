"""Chooses each run's settings on validation patients taken from its own training patients."""

from dataclasses import dataclass, replace

import numpy as np

from crossward.arrays import Bools, Floats, Ints, ratio
from crossward.progress import Progress
from crossward.protocol.runs import Models, Run, Settings, Split, Subset
from crossward.protocol.train import Contrast, Differences, Forget, Mark
from crossward.training.course import Course
from crossward.training.curves import Curves, HistoryRow, history

# With fewer, the standard error is itself noise.
_FEWEST_VALIDATION_PATIENTS = 10
# A single pass cannot stop part-way without leaving sites out, so its length is a candidate.
_PASS_LENGTHS = (1, 1 / 3, 1 / 10, 1 / 30)


@dataclass(frozen=True)
class Tuned:
    runs: list[Run]
    history: list[HistoryRow]
    """Of the chosen candidate, on validation patients; empty if there was nothing to choose."""


def tune(
    course: Course, options: dict[Subset, list[Settings]], shown: Split | None, progress: Progress
) -> Tuned:
    """A subset's first option, trained to its last round, stands unless the best option at its
    best round beats it by a standard error."""
    stops = course.stops_early
    if stops and course.scheme.single_pass:
        options, stops = {subset: _with_lengths(own) for subset, own in options.items()}, False
    if not stops and all(len(own) == 1 for own in options.values()):
        return Tuned([Run(subset, own[0]) for subset, own in options.items()], [])

    trials = [
        Run(Subset(replace(subset.split, tuning=True), subset.site), settings)
        for subset, own in options.items()
        for settings in own
    ]
    is_shown = np.array([subset.split == shown for subset, own in options.items() for _ in own])
    curves = Curves(course, np.ones(len(trials), dtype=bool), is_shown, course.name)
    best_loss, best_round = np.full(len(trials), np.inf), np.ones(len(trials), dtype=int)

    def watch(models: Models) -> None:
        curves.measure(models)
        loss = np.nan_to_num(curves.held_out[-1].loss, nan=np.inf, posinf=np.inf)
        improved = (loss < best_loss) | (not stops)
        best_loss[improved], best_round[improved] = loss[improved], len(curves.held_out)
        course.sites.sum(Mark(course.name, improved))

    stack = course.stack(trials)
    course.train(stack, watch, progress)
    best_loss[list(stack.failures)] = np.inf
    sizes = [len(own) for own in options.values()]
    incumbents = np.cumsum([0, *sizes[:-1]])
    challengers = incumbents + [own.argmin() for own in np.split(best_loss, incumbents[1:])]
    wins = _wins(course, incumbents, challengers, best_loss)
    chosen = np.where(wins, challengers, incumbents)
    runs = []
    for subset, trial, won in zip(options, chosen, wins, strict=True):
        settings = trials[trial].settings
        rounds = int(best_round[trial]) if won and stops else settings.rounds
        runs.append(Run(subset, replace(settings, rounds=rounds)))
    course.sites.sum(Forget(course.name))
    return Tuned(runs, history(course, curves.sums([trial for trial in chosen if is_shown[trial]])))


def _wins(course: Course, incumbents: Ints, challengers: Ints, best_loss: Floats) -> Bools:
    clear = beats_by_a_standard_error(
        course.sites.sum(Contrast(course.name, incumbents, challengers))
    )
    return (clear | np.isinf(best_loss[incumbents])) & np.isfinite(best_loss[challengers])


def beats_by_a_standard_error(sums: Differences) -> Bools:
    mean = ratio(sums.d, sums.n)
    squares = np.maximum(sums.dd - 2 * mean * sums.dn + mean**2 * sums.nn, 0)
    error = ratio(np.sqrt(squares * ratio(sums.patients, sums.patients - 1)), sums.n)
    return (mean > error) & (sums.patients >= _FEWEST_VALIDATION_PATIENTS)


def _with_lengths(options: list[Settings]) -> list[Settings]:
    lengths = [
        replace(settings, rounds=max(round(settings.rounds * length), 1))
        for length in _PASS_LENGTHS
        for settings in options
    ]
    return list(dict.fromkeys(lengths))
