"""Which scheme leads, and which gains over training alone are more than chance."""

from enum import StrEnum

from scipy.special import stdtrit

from crossward.report.estimates import Estimate, utility_estimates
from crossward.results import Results

FALSE_ALARM_RATE = 0.05
FEWEST_EVENTS = 10
BASELINES = ("alone", "pooled")


class Verdict(StrEnum):
    GAIN = "clear gain"
    LOSS = "clear loss"
    UNCLEAR = "no clear difference"
    NONE = "no verdict"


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
        self.diverged = [scheme for scheme in self.schemes if scheme in failed]
        has_auc = any(
            self.utility.get(scheme=scheme, scope="mean", metric="auc").known
            for scheme in self.schemes
        )
        self.metric = "auc" if has_auc else "log_loss"
        self.ranked = sorted(
            (name for name in self.collaborative if self.score(name).known and name not in failed),
            key=lambda scheme: self.score(scheme).value,
            reverse=has_auc,
        )
        self.leader = self.ranked[0] if self.ranked else None

    def score(self, scheme: str, site: str | None = None) -> Estimate:
        """The primary metric at a site, or its mean over sites."""
        return self._figure(scheme, site, self.metric)

    def gain(self, scheme: str, site: str | None = None) -> Estimate:
        return self._figure(scheme, site, f"{self.metric}_gain")

    def verdict(self, scheme: str, site: str | None = None) -> Verdict:
        if self.why_no_verdict(scheme, site):
            return Verdict.NONE
        # The leader is picked after seeing the figures, so site verdicts pay for every scheme too.
        comparisons = len(self.collaborative) * (1 if site is None else len(self.sites))
        gain = self.gain(scheme, site)
        freedom = self._freedom_of_mean(scheme) if site is None else _freedom(gain)
        bonferroni = float(stdtrit(freedom, 1 - FALSE_ALARM_RATE / 2 / comparisons))
        margin = bonferroni * _standard_error(gain, freedom)
        # An interval of no width means that the variance could not be estimated.
        if margin == 0 or abs(gain.value) <= margin:
            return Verdict.UNCLEAR
        return Verdict.GAIN if gain.value > 0 else Verdict.LOSS

    def why_no_verdict(self, scheme: str, site: str | None = None) -> str:
        """Empty where there is a verdict."""
        if scheme in BASELINES:
            return "not a way to collaborate"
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

    def _figure(self, scheme: str, site: str | None, metric: str) -> Estimate:
        scope = "mean" if site is None else "site"
        return self.utility.get(scheme=scheme, scope=scope, group=site or "", metric=metric)


def _freedom(gain: Estimate) -> float:
    """The tables hold no degrees of freedom. The rarer outcome's count errs towards heavy tails."""
    count = gain.patients or FEWEST_EVENTS
    if gain.events is not None:
        count = min(gain.events, count - gain.events)
    return max(count - 1, 1)


def _standard_error(gain: Estimate, freedom: float) -> float:
    return (gain.high - gain.low) / 2 / float(stdtrit(freedom, 0.975))
