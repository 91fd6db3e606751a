"""Every attack on one site's patients, for every observer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from crossward.arrays import Bools, Floats
from crossward.audit.privacy import LIRA_BLOCKS
from crossward.protocol.audit import NEGATIVE_CONTROL, POSITIVE_CONTROL, Observers, View
from crossward.site.attacks.combining import EVIDENCE_COLUMNS, combine, evidence, normal_scores
from crossward.site.attacks.neighbours import Neighbours
from crossward.site.attacks.references import exposure, lira, rmia, sum_of_references

_MOST_EXPOSED = 0.1
# The positive control's memory of a training patient, in standard deviations between runs.
PLANTED_SHIFT = 4.0


@dataclass(frozen=True)
class Signals:
    """All [runs, patients]."""

    final: Floats
    """The released model's."""
    log_likelihood: Floats
    traces: Mapping[str, Sequence[Floats]]
    """What was seen during training, by name."""


@dataclass(frozen=True)
class Suite:
    member: Bools
    block: int
    neighbours: Neighbours

    def scores(self, signals: Signals, observers: Observers) -> dict[View, Floats]:
        """`observers` names the traces that each sees beside the released model."""
        simple = self._simple(signals)
        difficulty = self._difficulty(signals.final)

        def weigh(signal: Floats) -> list[Floats]:
            return evidence(signal, self.member, self.block, difficulty)

        @cache
        def of_trace(name: str) -> list[Floats]:
            parts = signals.traces[name]
            return [column for part in parts for column in weigh(self.neighbours.residuals(part))]

        released = [normal_scores(own) for own in simple.values()]
        released += [simple[attack] for attack in simple if attack != "loss"]
        final = weigh(signals.final) + weigh(self.neighbours.residuals(signals.final))
        scores = {View("outsider", attack): own for attack, own in simple.items()}
        for observer, traces in observers.items():
            seen = final + [column for name in traces for column in of_trace(name)]
            consensus = released[list(simple).index("rmia")] + np.mean(
                seen[::EVIDENCE_COLUMNS], axis=0
            )
            best = combine(released + seen, self.member, self.block, len(simple), consensus)
            scores[View(observer, "best")] = best
        return scores

    def most_exposed(self, signals: Signals, traces: Sequence[str]) -> Bools:
        """Chosen on the odd blocks alone, and so to be scored on the even ones."""
        odd = np.arange(len(self.member)) // self.block % 2 == 1
        seen = [signals.final, *(part for name in traces for part in signals.traces[name])]
        each = [exposure(self.neighbours.residuals(own[odd]), self.member[odd]) for own in seen]
        order = np.argsort(-np.sum(each, axis=0), kind="stable")
        return np.isin(np.arange(len(order)), order[: round(_MOST_EXPOSED * len(order))])

    def controls(
        self, signals: Signals, false_coins: Bools, trained_on: Floats
    ) -> dict[View, Floats]:
        """`best` with coins that played no part in training, and on a model that memorises."""
        shift = PLANTED_SHIFT * (signals.final.std(0) + 1e-3) * (trained_on - 1)
        planted = Signals(signals.final + shift, signals.log_likelihood + shift, {})
        misled = Suite(false_coins, self.block, self.neighbours)
        best = View("outsider", "best")
        outsider: Observers = {"outsider": ()}
        return {
            NEGATIVE_CONTROL: misled.scores(signals, outsider)[best],
            POSITIVE_CONTROL: self.scores(planted, outsider)[best],
        }

    def _simple(self, signals: Signals) -> dict[str, Floats]:
        scores = {"loss": signals.final, "rmia": rmia(signals.log_likelihood, self.block)}
        if len(self.member) >= LIRA_BLOCKS * self.block:
            scores["lira"] = lira(signals.final, self.member, self.block)
        return scores

    def _difficulty(self, final: Floats) -> Floats:
        """The references' mean signal: a patient who is hard to fit leaves a deeper mark."""
        return sum_of_references(final, self.block) / (len(final) - self.block)
