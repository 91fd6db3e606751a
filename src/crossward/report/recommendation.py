"""Whether to collaborate, with which scheme, and which others would do as well."""

from crossward.report.comparison import Comparison, Verdict
from crossward.report.exposure import Audit
from crossward.report.wording import METRICS, decimal, listed, percent

NEGLIGIBLE = 0.02
"""A gain in AUC or C-index; for an error, a share of the error that sites have alone."""
WITHHELD = (
    "No recommendation: some features may give the outcome away (see the findings), which would "
    "make every figure misleading. Leave them out with --exclude or, if they truly are known at "
    "the time of prediction, name them in --confirm; then run the study again."
)
_ON_AVERAGE = "on average over the sites"


def recommendation(comparison: Comparison, simulated: bool) -> str:
    if reason := _unanswerable(comparison):
        return f"This study cannot say whether training together beats training alone: {reason}."
    if comparison.winners:
        beats = f"clearly beats training alone, {_ON_AVERAGE}."
        if comparison.featured in comparison.unfit:
            return (
                f"No scheme can be recommended as trained: {comparison.featured} {beats[:-1]}, "
                "but its predictions fit worse than one guess for everyone would."
            )
        if simulated:
            return f"On this split, {comparison.featured} {beats}"
        if comparison.private:
            return (
                "If the sites' own models would need differential privacy too, train together "
                f"with {comparison.featured}: it {beats}"
            )
        return f"Train together with {comparison.featured}: it {beats}"
    split = " on this split" * simulated
    unclear = comparison.with_verdict(Verdict.UNCLEAR)
    if not unclear:
        return (
            f"Nothing here justifies collaborating{split}: "
            f"{listed(comparison.with_verdict(Verdict.LOSS), 'or')} is clearly worse than training "
            f"alone, {_ON_AVERAGE}."
        )
    opening = "There is no clear difference between training together and training alone"
    if comparison.with_verdict(Verdict.LOSS):
        opening = "No collaborative scheme clearly beats training alone"
    return f"{opening}{split}, {_ON_AVERAGE}. {_why_unclear(comparison, unclear)}"


def rivals(comparison: Comparison, audit: Audit) -> str:
    """The schemes that cannot be told from the featured one, and which of them leaks least."""
    scheme = comparison.featured
    if scheme is None or len(comparison.ranked) < 2:
        return ""
    verdicts = {o: comparison.against(scheme, o) for o in comparison.ranked if o != scheme}
    tied, worse, better, untested = (
        [other for other, found in verdicts.items() if found is verdict]
        for verdict in (Verdict.UNCLEAR, Verdict.GAIN, Verdict.LOSS, Verdict.NONE)
    )
    relations = {
        f"cannot be told from {listed(tied, 'or')}": tied,
        f"clearly beats {listed(worse)}": worse,
        f"is clearly behind {listed(better)}": better,
        f"was not tested against {listed(untested, 'or')}": untested,
    }
    said = "; it ".join(relation for relation, others in relations.items() if others)
    return f"On performance, {scheme} {said}.{_least_leaky(comparison, audit, [scheme, *tied])}"


def negligible_gain(comparison: Comparison) -> str:
    """The margin, in words."""
    metric = METRICS[comparison.metric]
    if comparison.higher_is_better:
        return f"{NEGLIGIBLE:g} in {metric}"
    return f"{percent(NEGLIGIBLE)} of the {metric} that sites have alone"


def _unanswerable(comparison: Comparison) -> str:
    if not comparison.collaborative:
        return "no collaborative scheme was run"
    if not comparison.has_alone:
        return "the scheme alone was not run"
    if "alone" in comparison.diverged:
        return "the sites' own models diverged in training, which inflates gains"
    if set(comparison.collaborative) <= set(comparison.diverged):
        return "every collaborative scheme diverged in training"
    if comparison.with_verdict(Verdict.NONE) == comparison.ranked:
        return "no gain could be estimated with an interval"
    return ""


def _why_unclear(comparison: Comparison, schemes: list[str]) -> str:
    scale = 1 if comparison.higher_is_better else comparison.score("alone").value
    gains = [comparison.gain(scheme) for scheme in schemes]
    if not all(gain.low < gain.high < NEGLIGIBLE * scale for gain in gains):
        return "The study is too small to tell."
    if any(
        comparison.verdict(s, site) is Verdict.GAIN for s in schemes for site in comparison.sites
    ):
        return "Any average gain is small, though some sites gain."
    return (
        "Nothing here justifies collaborating: the intervals leave room only for gains under "
        f"{negligible_gain(comparison)}."
    )


def _least_leaky(comparison: Comparison, audit: Audit, schemes: list[str]) -> str:
    aucs = {s: auc for s in schemes if not audit.doubt(s) and (auc := audit.highest_auc(s)).known}
    # Where nothing leaks clearly, the order is noise.
    if len(aucs) < 2 or not any(audit.leaks(scheme) for scheme in aucs):
        return ""
    least, *others = sorted(aucs, key=lambda scheme: aucs[scheme].value)
    other = schemes[0] if schemes[0] in others else others[0]
    text = (
        f" Of {listed(list(aucs)) if len(aucs) < len(comparison.ranked) else 'these'}, {least} has "
        f"the lowest measured risk (highest attack AUC {decimal(aucs[least].value)}, against "
        f"{decimal(aucs[other].value)} for {other}"
        f"{'' if aucs[least].high < aucs[other].low else ', which could be chance'})"
    )
    if comparison.winners and least not in comparison.winners:
        text += ", but its own gain over training alone is not clear"
    return f"{text}."
