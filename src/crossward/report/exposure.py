"""What the audit's attacks achieved against each scheme, and whether that is more than chance."""

from dataclasses import dataclass
from statistics import NormalDist

from crossward.report.comparison import FALSE_ALARM_RATE
from crossward.report.estimates import Estimate, privacy_estimates
from crossward.results import Results

CHANCE = {"auc": 0.5, "tpr_at_1pct_fpr": 0.01, "tpr_at_0.1pct_fpr": 0.001}


@dataclass(frozen=True)
class Exposure:
    """The highest figures among one observer's attacks on one scheme."""

    auc: Estimate
    identified: Estimate
    """The true-positive rate at 1% false positives."""
    leaks: bool | None
    """Whether an attack clearly beats chance; None if no figure has an interval."""

    @property
    def verdict(self) -> str:
        return {True: "leak found", False: "no clear leak", None: "no verdict"}[self.leaks]


class Audit:
    def __init__(self, results: Results) -> None:
        self.privacy = privacy_estimates(results.privacy)
        self.schemes = self.privacy.distinct("scheme")
        self.observers = self.privacy.distinct("observer")
        self._groups = {
            scope: self.privacy.distinct("group", scope=scope)
            for scope in ("overall", "site", "class")
        }
        self.sites = self._groups["site"]

    def observers_of(self, scheme: str) -> list[str]:
        return self.privacy.distinct("observer", scheme=scheme)

    def featured(self, leader: str | None) -> str:
        """The scheme to describe in full: the leading one, where it was audited."""
        return leader if leader is not None and leader in self.schemes else self.schemes[-1]

    def exposed(self, scheme: str, observer: str, scope: str) -> list[str]:
        """The sites or classes with a clear leak, which a figure over all patients can hide."""
        return [
            group
            for group in self._groups[scope]
            if self.exposure(scheme, observer, scope, group).leaks
        ]

    def exposure(
        self, scheme: str, observer: str, scope: str = "overall", group: str = ""
    ) -> Exposure:
        attacks = self.privacy.distinct("attack", scheme=scheme, observer=observer)
        where = {"scheme": scheme, "observer": observer, "scope": scope, "group": group}
        # `best` was chosen on other runs, so it is not flattered as a maximum taken here is.
        if self.privacy.get(**where, attack="best", metric="auc").known:
            attacks = ["best"]
        figures = {
            metric: [self.privacy.get(**where, attack=attack, metric=metric) for attack in attacks]
            for metric in CHANCE
        }
        tests = [
            (figure, chance)
            for metric, chance in CHANCE.items()
            for figure in figures[metric]
            if figure.has_interval
        ]
        comparisons = len(tests) * len(self._groups[scope])
        return Exposure(
            auc=_highest(figures["auc"]),
            identified=_highest(figures["tpr_at_1pct_fpr"]),
            leaks=any(_beats(*test, comparisons) for test in tests) if tests else None,
        )


def _highest(figures: list[Estimate]) -> Estimate:
    known = [figure for figure in figures if figure.known]
    return max(known, key=lambda figure: figure.value) if known else figures[0]


def _beats(figure: Estimate, chance: float, comparisons: int) -> bool:
    """One-sided, by Bonferroni. These intervals can be lopsided, so only the lower arm counts."""
    quantile = NormalDist().inv_cdf
    widening = max(1.0, quantile(1 - FALSE_ALARM_RATE / comparisons) / quantile(0.975))
    return figure.value - (figure.value - figure.low) * widening > chance
