"""The splits that one scheme is fitted on, and how they are cut into parcels."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Self

from crossward.plan import Plan
from crossward.protocol.runs import Run, Split, Subset, released_split
from crossward.training.course import Course


@dataclass(frozen=True)
class Agenda:
    tuned: list[Split]
    """Each chooses its own settings."""
    final: Split
    repeats: list[Split]
    """The audit's runs, which take the final one's rates and choose only when to stop."""
    chosen: list[Run] = field(default_factory=list)
    """The final split's runs, for the repeats of a parcel that does not tune them itself."""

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

    def parcels(
        self, course: Course, most: int, foregone: list[Run]
    ) -> tuple[list[Self], list[Self]]:
        """Those that can start now, the final split's first; and those that await its choice.

        `foregone` is that choice, where there is nothing to choose between.
        """
        # A scheme with no optimiser is watched until its slowest run has converged, so its runs
        # are not independent.
        if most <= 1 or not course.scheme.optimisers:
            return [self], []
        tuned = _dealt(sorted(self.tuned, key=lambda split: split != self.final), most)
        repeats = _dealt(self.repeats, most)
        if foregone:
            pairs = zip_longest(tuned, repeats, fillvalue=list[Split]())
            return [replace(self, tuned=t, repeats=r, chosen=foregone) for t, r in pairs], []
        return (
            [replace(self, tuned=own, repeats=[]) for own in tuned],
            [replace(self, tuned=[], repeats=own) for own in repeats],
        )

    def in_order(self, subsets: list[Subset]) -> list[Subset]:
        """As they stand when the agenda is fitted in one piece."""
        places = {split: n for n, split in enumerate([*self.tuned, *self.repeats])}
        return sorted(subsets, key=lambda s: (s.split in self.repeats, s.site, places[s.split]))


def _dealt(splits: list[Split], most: int) -> list[list[Split]]:
    return [splits[n::most] for n in range(min(most, len(splits)))]
