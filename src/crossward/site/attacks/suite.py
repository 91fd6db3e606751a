"""Every attack on one site's patients, for every observer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from crossward.arrays import Bools, Floats
from crossward.audit.privacy import LIRA_BLOCKS
from crossward.protocol.audit import NEGATIVE_CONTROL, POSITIVE_CONTROL, Observers, View
from crossward.site.attacks.combining import EVIDENCE_COLUMNS, combine_each, evidence, normal_scores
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
        simple, final = self._simple(signals), _single(signals.final)
        difficulty = self._difficulty(final)
        columns = [normal_scores(own) for own in simple.values()]
        columns += [simple[attack] for attack in simple if attack != "loss"]
        released, rmia_rank = [*range(len(columns))], columns[list(simple).index("rmia")]

        def weigh(*parts: Floats) -> list[int]:
            start = len(columns)
            for part in parts:
                columns.extend(evidence(part, self.member, self.block, difficulty))
            return [*range(start, len(columns))]

        @cache
        def of_trace(name: str) -> list[int]:
            return weigh(*(self.neighbours.residuals(_single(p)) for p in signals.traces[name]))

        of_final, seen = weigh(final, self.neighbours.residuals(final)), []
        for traces in observers.values():
            own = of_final + [column for name in traces for column in of_trace(name)]
            standardised = [columns[n] for n in own[::EVIDENCE_COLUMNS]]
            seen.append([*released, *own, len(columns)])
            columns.append(rmia_rank + sum(standardised) / len(standardised))
        best = combine_each(columns, seen, self.member, self.block, len(simple))
        scores = {View("outsider", attack): own for attack, own in simple.items()}
        return scores | {View(o, "best"): own for o, own in zip(observers, best, strict=True)}

    def most_exposed(self, signals: Signals, observers: Observers) -> dict[str, Bools]:
        """Chosen on the odd blocks alone, and so to be scored on the even ones."""
        odd = np.arange(len(self.member)) // self.block % 2 == 1

        @cache
        def exposures(name: str | None) -> Floats:
            parts = signals.traces[name] if name else [signals.final]
            residuals = (self.neighbours.residuals(_single(part[odd])) for part in parts)
            return np.sum([exposure(own, self.member[odd]) for own in residuals], axis=0)

        def worst(traces: Sequence[str]) -> Bools:
            order = np.argsort(-sum(map(exposures, traces), exposures(None)), kind="stable")
            return np.isin(np.arange(len(order)), order[: round(_MOST_EXPOSED * len(order))])

        return {observer: worst(traces) for observer, traces in observers.items()}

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


def _single(signal: Floats) -> Floats:
    """The regression works in single precision, so its evidence may too."""
    return signal.astype(np.float32, copy=False)
