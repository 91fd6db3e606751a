"""What the audit's attacks achieved against each scheme, and whether that is more than chance."""

from dataclasses import dataclass, replace
from statistics import NormalDist

from crossward.report.comparison import FALSE_ALARM_RATE, WITHHELD, is_withheld
from crossward.report.estimates import Estimate, privacy_estimates
from crossward.report.tables import Cell, figure_cell
from crossward.report.wording import percent
from crossward.results import Results

RATES = {"tpr_at_10pct_fpr": 0.1, "tpr_at_1pct_fpr": 0.01, "tpr_at_0.1pct_fpr": 0.001}
CHANCE = {"auc": 0.5, **RATES}
USUAL_RATE, COARSE_RATE = "tpr_at_1pct_fpr", "tpr_at_10pct_fpr"
MOST_EXPOSED = "most exposed tenth"
_NOT_ATTACKERS = ("control", "any")


@dataclass(frozen=True)
class Exposure:
    """The highest figures among one observer's attacks on one scheme."""

    auc: Estimate
    rates: dict[str, Estimate]
    clear: set[str] | None
    """The metrics that clearly beat chance; None where the audit cannot say."""

    @property
    def leaks(self) -> bool | None:
        return None if self.clear is None else bool(self.clear)

    @property
    def rate(self) -> str:
        """The 1% rate, unless only the 10% one has enough patients."""
        coarse = self.rates[COARSE_RATE].known and not self.rates[USUAL_RATE].known
        return COARSE_RATE if coarse else USUAL_RATE

    @property
    def identified(self) -> Estimate:
        return self.rates[self.rate]

    def cell(self, metric: str) -> Cell:
        cell = (
            figure_cell(self.auc) if metric == "auc" else figure_cell(self.rates[metric], percent)
        )
        return replace(cell, strong=metric in (self.clear or ()))


class Audit:
    def __init__(self, results: Results) -> None:
        self.privacy = privacy_estimates(results.privacy)
        self.schemes = [name for name in self.privacy.distinct("scheme") if self.observers_of(name)]
        self.observers = [o for o in self.privacy.distinct("observer") if o not in _NOT_ATTACKERS]
        self.guaranteed = [s for s in self.privacy.distinct("scheme") if self.epsilon(s).known]
        self.failed, self.broken, self._diverged = (
            {finding.scheme for finding in results.findings if finding.code == code}
            for code in ("control-failed", "guarantee-broken", "diverged")
        )
        self._withheld = is_withheld(results)

    def observers_of(self, scheme: str) -> list[str]:
        observers = self.privacy.distinct("observer", scheme=scheme)
        return [observer for observer in observers if observer not in _NOT_ATTACKERS]

    def groups(self, scope: str) -> list[str]:
        return self.privacy.distinct("group", scope=scope)

    def featured(self, leader: str | None) -> str:
        """The scheme to describe in full: the leading one, where it was audited."""
        return leader if leader is not None and leader in self.schemes else self.schemes[-1]

    def doubt(self, scheme: str) -> str:
        """Why the scheme's audit gives no verdict; empty if it does."""
        if self._withheld:
            return WITHHELD
        if scheme in self._diverged:
            return "training diverged"
        return "the audit's controls failed" if scheme in self.failed else ""

    def overall(self, scheme: str, observer: str, attack: str, metric: str) -> Estimate:
        where = {"scheme": scheme, "observer": observer, "attack": attack, "scope": "overall"}
        return self.privacy.get(**where, metric=metric)

    def epsilon(self, scheme: str) -> Estimate:
        return self.ceiling(scheme, "epsilon")

    def ceiling(self, scheme: str, metric: str) -> Estimate:
        return self.overall(scheme, "any", "ceiling", metric)

    def usual_rate(self) -> str:
        """The false-accusation rate at which schemes and observers are set side by side."""
        rates = {self.exposure(s, o).rate for s in self.schemes for o in self.observers_of(s)}
        return COARSE_RATE if COARSE_RATE in rates else USUAL_RATE

    def worst_inside(self, scheme: str) -> list[str]:
        """The observer inside the federation who learns most, with any who see the same."""
        inside = {o: self.exposure(scheme, o) for o in self.observers_of(scheme) if o != "outsider"}
        severity = {
            observer: (bool(seen.leaks), _or_zero(seen.identified), seen.auc.value)
            for observer, seen in inside.items()
            if seen.auc.known
        }
        return [name for name in severity if severity[name] == max(severity.values())]

    def highest_auc(self, scheme: str) -> Estimate:
        """Over all of the scheme's observers."""
        return _highest([self.exposure(scheme, o).auc for o in self.observers_of(scheme)])

    def outscoring(self, scheme: str) -> tuple[str, Estimate] | None:
        """An outsider's attack that clearly outscored `best`, which few runs can choose badly."""
        attacks = self.privacy.distinct("attack", scheme=scheme, observer="outsider")
        aucs = {attack: self.overall(scheme, "outsider", attack, "auc") for attack in attacks}
        shown = self.exposure(scheme, "outsider").auc.value
        above = [(name, auc) for name, auc in aucs.items() if auc.low > max(shown, 0.5)]
        return max(above, key=lambda found: found[1].value, default=None)

    def leaks(self, scheme: str) -> bool:
        return any(self.exposure(scheme, observer).leaks for observer in self.observers_of(scheme))

    def exposed(self, scheme: str, observer: str, scope: str) -> list[str]:
        """The groups with a clear leak, which a figure over all patients can hide."""
        return [g for g in self.groups(scope) if self.exposure(scheme, observer, scope, g).leaks]

    def exposure(
        self, scheme: str, observer: str, scope: str = "overall", group: str = ""
    ) -> Exposure:
        attacks = self.privacy.distinct("attack", scheme=scheme, observer=observer)
        where = {"scheme": scheme, "observer": observer, "scope": scope, "group": group}
        # `best` was chosen on other runs, so it is not flattered as a maximum taken here is.
        if not attacks or self.privacy.get(**where, attack="best", metric="auc").known:
            attacks = ["best"]
        figures = {
            metric: [self.privacy.get(**where, attack=attack, metric=metric) for attack in attacks]
            for metric in CHANCE
        }
        tests = [(m, figure) for m in CHANCE for figure in figures[m] if figure.has_interval]
        comparisons = len(tests) * len(self.groups(scope))
        clear = {m for m, figure in tests if _beats(figure, CHANCE[m], comparisons)}
        return Exposure(
            auc=_highest(figures["auc"]),
            rates={metric: _highest(figures[metric]) for metric in RATES},
            clear=clear if tests and not self.doubt(scheme) else None,
        )


def rate_heading(metric: str) -> str:
    return f"Identified at {100 * RATES[metric]:g}% false accusations"


def _or_zero(figure: Estimate) -> float:
    return figure.value if figure.known else 0.0


def _highest(figures: list[Estimate]) -> Estimate:
    known = [figure for figure in figures if figure.known]
    return max(known, key=lambda figure: figure.value) if known else next(iter(figures), Estimate())


def _beats(figure: Estimate, chance: float, comparisons: int) -> bool:
    """One-sided, by Bonferroni. These intervals can be lopsided, so only the lower arm counts."""
    quantile = NormalDist().inv_cdf
    widening = max(1.0, quantile(1 - FALSE_ALARM_RATE / comparisons) / quantile(0.975))
    return figure.value - (figure.value - figure.low) * widening > chance
