"""Which scheme leads, and which gains over training alone are more than chance."""

from dataclasses import replace
from enum import StrEnum
from math import comb

from scipy.special import stdtrit

from crossward.analyses.findings import worse_than_guessing
from crossward.report.estimates import Estimate, Estimates, utility_estimates
from crossward.results import Results

FALSE_ALARM_RATE = 0.05
FEWEST_EVENTS = 10
BASELINES = ("alone", "pooled")
WITHHELD = "a feature may give the outcome away"
IDEAL_CALIBRATION = {"calibration_slope": 1.0, "calibration_intercept": 0.0}
_PRIMARY = {"classification": "auc", "regression": "rmse", "survival": "c_index"}


class Verdict(StrEnum):
    GAIN = "clear gain"
    LOSS = "clear loss"
    UNCLEAR = "no clear difference"
    NONE = "no verdict"


def is_withheld(results: Results) -> bool:
    """Whether a feature may give the outcome away, so that no verdict can be given."""
    return any(finding.code == "outcome-leak" for finding in results.findings)


class Comparison:
    """The schemes of a study, compared on its primary metric."""

    def __init__(self, results: Results) -> None:
        self.utility = utility_estimates(results.utility)
        self.schemes = self.utility.distinct("scheme")
        self.sites = [str(site) for site in results.sites["site"]]
        self.binary = len(results.schema.classes) == 2
        self.collaborative = [scheme for scheme in self.schemes if scheme not in BASELINES]
        self.has_alone = "alone" in self.schemes
        # A diverged run keeps its last good model, so its figures can look ordinary.
        failed = {finding.scheme for finding in results.findings if finding.code == "diverged"}
        self.withheld = is_withheld(results)
        self.diverged = [scheme for scheme in self.schemes if scheme in failed]
        self.metric = _PRIMARY[results.schema.task]
        if self.metric == "auc" and not self.present("auc"):
            self.metric = "log_loss"
        self.higher_is_better = self.metric in ("auc", "c_index")
        self._pairs = Estimates(results.comparisons, ("scheme", "other", "metric"))
        usable = [] if self.withheld else [s for s in self.collaborative if s not in failed]
        self.ranked = sorted(
            (scheme for scheme in usable if self.score(scheme).known),
            key=lambda scheme: self.score(scheme).value,
            reverse=self.higher_is_better,
        )
        self.unfit = worse_than_guessing(results.utility, results.schema)
        self.private = bool(results.plan.epsilon)
        self.winners = sorted(self.with_verdict(Verdict.GAIN), key=self.unfit.__contains__)
        # A higher estimate that could be chance gives way to a gain that is clear.
        self.featured = next(iter(self.winners + self.ranked), None)

    def present(self, *metrics: str) -> list[str]:
        """Those of the metrics for which some scheme has a mean."""
        return [m for m in metrics if any(self.figure(s, m).known for s in self.schemes)]

    def with_verdict(self, verdict: Verdict) -> list[str]:
        return [scheme for scheme in self.ranked if self.verdict(scheme) is verdict]

    def in_reading_order(self) -> list[str]:
        """Collaborative schemes from the best estimate down, then the baselines."""
        baselines = [name for name in BASELINES if name in self.schemes]
        return list(dict.fromkeys([*self.ranked, *self.collaborative, *baselines]))

    def score(self, scheme: str, site: str | None = None) -> Estimate:
        """The primary metric at a site, or its mean over sites."""
        return self.figure(scheme, self.metric, site)

    def gain(self, scheme: str, site: str | None = None) -> Estimate:
        return self.figure(scheme, f"{self.metric}_gain", site)

    def verdict(self, scheme: str, site: str | None = None) -> Verdict:
        if self.why_no_verdict(scheme, site):
            return Verdict.NONE
        # The leader is picked after seeing the figures, so site verdicts pay for every scheme too.
        comparisons = len(self.collaborative) * (1 if site is None else len(self.sites))
        gain = self.gain(scheme, site)
        freedom = self._freedom_of_mean(scheme) if site is None else _freedom(gain)
        return _tested(gain, freedom, comparisons)

    def difference(self, scheme: str, other: str) -> Estimate:
        """The paired difference in the mean, positive where `scheme` is better."""
        direct = self._pairs.get(scheme=scheme, other=other, metric=self.metric)
        if direct.known:
            return direct
        reverse = self._pairs.get(scheme=other, other=scheme, metric=self.metric)
        return Estimate(-reverse.value, -reverse.high, -reverse.low)

    def against(self, scheme: str, other: str) -> Verdict:
        """Between two ranked schemes. Any pair could have come top, so all are allowed for."""
        difference = self.difference(scheme, other)
        if not difference.has_interval:
            return Verdict.NONE
        return _tested(difference, self._freedom_of_mean(scheme), comb(len(self.ranked), 2))

    def miscalibrated(self, scheme: str) -> list[str]:
        """The sites, large enough for a verdict, whose slope or intercept is clearly off."""

        def is_off(site: str, metric: str, ideal: float) -> bool:
            figure = self.figure(scheme, metric, site)
            error = replace(figure, value=figure.value - ideal)
            tests = len(IDEAL_CALIBRATION) * len(self.sites)
            clear = _tested(error, _freedom(figure), tests) is not Verdict.UNCLEAR
            return figure.has_interval and clear

        return [
            site
            for site in self.sites
            if not self.why_no_verdict(scheme, site)
            and any(is_off(site, *ideal) for ideal in IDEAL_CALIBRATION.items())
        ]

    def why_no_verdict(self, scheme: str, site: str | None = None) -> str:
        """Empty where there is a verdict."""
        if scheme in BASELINES:
            return "not a way to collaborate"
        if self.withheld:
            return WITHHELD
        gain = self.gain(scheme, site)
        if not gain.known:
            return gain.reason
        for name in (scheme, "alone"):
            if name in self.diverged:
                return f"{name} diverged in training"
        if site is not None and (too_few := self.too_few(scheme, site)):
            return too_few
        return "" if gain.has_interval else "the gain has no interval"

    def too_few(self, scheme: str, site: str) -> str:
        """What the site lacks for its interval to be trusted; empty if nothing."""
        gain = self.gain(scheme, site)
        if gain.patients is None or (self.binary and gain.events is None):
            return "counts too small to show"
        if gain.events is None:
            enough = gain.patients >= 2 * FEWEST_EVENTS
            return "" if enough else f"under {2 * FEWEST_EVENTS} patients evaluated"
        if gain.events < FEWEST_EVENTS:
            return f"under {FEWEST_EVENTS} events evaluated"
        if gain.patients - gain.events < FEWEST_EVENTS:
            return f"under {FEWEST_EVENTS} non-events evaluated"
        return ""

    def _freedom_of_mean(self, scheme: str) -> float:
        """Satterthwaite's: one small site can supply most of the mean's variance."""
        gains = [gain for site in self.sites if (gain := self.gain(scheme, site)).has_interval]
        shares = [((g.patients or 0) * _standard_error(g, _freedom(g))) ** 2 for g in gains]
        noise = sum(share**2 / _freedom(g) for share, g in zip(shares, gains, strict=True))
        return sum(shares) ** 2 / noise if noise else _freedom(self.gain(scheme))

    def figure(self, scheme: str, metric: str, site: str | None = None) -> Estimate:
        scope = "mean" if site is None else "site"
        return self.utility.get(scheme=scheme, scope=scope, group=site or "", metric=metric)


def _tested(gain: Estimate, freedom: float, comparisons: int) -> Verdict:
    bonferroni = float(stdtrit(freedom, 1 - FALSE_ALARM_RATE / 2 / comparisons))
    margin = bonferroni * _standard_error(gain, freedom)
    # An interval of no width means that the variance could not be estimated.
    if margin == 0 or abs(gain.value) <= margin:
        return Verdict.UNCLEAR
    return Verdict.GAIN if gain.value > 0 else Verdict.LOSS


def _freedom(gain: Estimate) -> float:
    """The tables hold no degrees of freedom. The rarer outcome's count errs towards heavy tails."""
    count = gain.patients or FEWEST_EVENTS
    if gain.events is not None:
        count = min(gain.events, count - gain.events)
    return max(count - 1, 1)


def _standard_error(gain: Estimate, freedom: float) -> float:
    return (gain.high - gain.low) / 2 / float(stdtrit(freedom, 0.975))
