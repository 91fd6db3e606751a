"""How well each scheme predicts: the utility table and the tables beside it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations

import pandas as pd

from crossward.arrays import Floats
from crossward.evaluation.by_site import BySite
from crossward.evaluation.calibration import calibration_points, net_benefits
from crossward.evaluation.intervals import shared_training_factor
from crossward.evaluation.metrics import metrics_for
from crossward.evaluation.overall import Overall, select
from crossward.evaluation.rows import Measured, Row, together, utility_table
from crossward.plan import Plan
from crossward.protocol.describe import Census
from crossward.protocol.evaluate import Score, ScoreMoments, Selection
from crossward.protocol.runs import Models
from crossward.protocol.sites import Sites
from crossward.schema import Schema

# Beside a subgroup's suppressed count of events, these would give it away.
_COUNTS = ("accuracy", "brier", "log_loss", "sensitivity", "specificity", "net_benefit")


@dataclass
class Evaluation:
    sites: Sites
    plan: Plan
    schema: Schema
    subgroups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    overlap: float = 1.0
    scored: dict[str, ScoreMoments] = field(default_factory=dict)
    unseen: dict[str, str] = field(default_factory=dict)
    """The name of each scheme's predictions at the sites that it left out."""

    def __post_init__(self) -> None:
        self.metrics = metrics_for(self.schema, self.plan)
        self._inflation = shared_training_factor(self.plan.folds or 1)
        self._overall = Overall(
            self.sites, self.metrics, self._inflation * self.overlap, self.plan.min_cell
        )

    def add(self, scheme: str, models: Models) -> None:
        self.scored[scheme] = self.sites.sum(Score(scheme, models))
        if any(subset.split.kind == "without" for subset in models.subsets):
            self.unseen[scheme] = f"{scheme} unseen"
            self.sites.sum(Score(self.unseen[scheme], models, "without"))

    def headline(self, name: str) -> Row:
        """The primary metric's name, mean and interval, for predictions that the sites keep."""
        primary = self.metrics[0]
        return (primary.name, *self._by_site([name]).mean(name, primary).cells(primary)[:3])

    def tables(self) -> dict[str, pd.DataFrame]:
        by_site, primary = self._by_site(list(self.scored)), self.metrics[0]
        rows: list[Row] = []
        points: list[Row] = []
        benefits: list[Row] = []
        event = len(self.schema.classes) == 2
        censuses = dict(enumerate(by_site.censuses))
        hidden = [n for n, c in censuses.items() if event and c.patients and c.events is None]
        # All sites' figures, less those shown, would give one site's suppressed count away.
        without = hidden[0] if len(hidden) == 1 else None
        census = together([own for n, own in censuses.items() if n != without])
        note = "" if without is None else f"without {self.sites.names[without]}, for its small cell"
        for scheme, moments in self.scored.items():
            rows += [row for metric in self.metrics for row in by_site.rows(scheme, metric)]
            selection = replace(select(scheme, moments), without=without)
            totals = self._overall.totals(selection)
            measured = self._overall.measure(selection, totals, census)
            measured = {n: own._replace(note=own.note or note) for n, own in measured.items()}
            # The mean's luck stands in for that of figures over the sites' joined rows.
            luck = {own.name: by_site.retrained_means(scheme, own) for own in self.metrics}
            rows += self._rows((scheme, "overall", ""), measured, luck, hide_counts=False)
            rows += self._subgroup_rows(selection, luck)
            if len(totals.sides) == 1:
                groups = calibration_points(totals.profile, event, self.plan.min_cell)
                points += [(scheme, *point) for point in groups]
            if event and totals.sides.min() >= self.plan.min_cell:
                for name in ([] if benefits else ["treat all"]) + [scheme]:
                    benefits += [(name, *p) for p in net_benefits(totals.profile, name != scheme)]
        differences = [
            (a, b, primary.name, *by_site.mean(a, primary, b).cells(primary, True)[:3])
            for a, b in permutations(self.scored, 2)
        ]
        bounds = ["low", "high"]
        return {
            "utility": utility_table(rows + list(self._unseen_rows())),
            "comparisons": pd.DataFrame(
                differences, columns=["scheme", "other", "metric", "value", *bounds]
            ),
            "calibration": pd.DataFrame(
                points, columns=["scheme", "predicted", "observed", *bounds, "rows"]
            ),
            "decisions": pd.DataFrame(benefits, columns=["scheme", "threshold", "net_benefit"]),
        }

    def _by_site(self, names: list[str]) -> BySite:
        return BySite(self.sites, names, self._inflation, self.overlap)

    def _rows(
        self, head: Row, measured: dict[str, Measured], luck: dict[str, Floats], hide_counts: bool
    ) -> Iterator[Row]:
        for metric in self.metrics:
            own = measured[metric.name].with_luck(luck[metric.name])
            if hide_counts and own.cases and metric.name in _COUNTS:
                own = own._replace(cases=0, note="it would give a suppressed count away")
            yield (*head, metric.name, *own.cells(metric))

    def _subgroup_rows(self, everyone: Selection, luck: dict[str, Floats]) -> Iterator[Row]:
        min_cell = self.plan.min_cell
        for column, levels in self.subgroups.items():
            selections = [replace(everyone, subgroup=(column, n)) for n in range(len(levels))]
            totals = [self._overall.totals(selection) for selection in selections]
            unlisted = self._overall.totals(everyone).patients - sum(t.patients for t in totals)
            # One small count, beside the others and their total, is no secret.
            few_patients = any(0 < n < min_cell for n in (unlisted, *(t.patients for t in totals)))
            few_events = any(
                count < min_cell for t in totals for count in (t.events, t.patients - t.events)
            )
            event = len(self.schema.classes) == 2
            for level, selection, own in zip(levels, selections, totals, strict=True):
                events = own.events if event and not (few_events or few_patients) else None
                census = Census(None if few_patients else own.patients, None, events)
                measured = self._overall.measure(selection, own, census)
                head = (everyone.name, "subgroup", f"{column} = {level}")
                yield from self._rows(head, measured, luck, event and few_events)

    def _unseen_rows(self) -> Iterator[Row]:
        if self.unseen:
            by_site = self._by_site([*self.unseen.values(), *({"alone"} & set(self.scored))])
            # A new site has no baseline hazard, so survival has only its ranking.
            metrics = self.metrics[:1] if self.schema.task == "survival" else self.metrics
            for scheme, name in self.unseen.items():
                for metric in metrics:
                    yield from by_site.rows(name, metric, scheme, "unseen_")
