"""The study's answer, in plain sentences."""

from crossward.report.comparison import Comparison, Verdict
from crossward.report.exposure import Audit
from crossward.report.risk import risk_sentences
from crossward.report.wording import (
    METRICS,
    SCHEMES,
    decimal,
    listed,
    listed_or_counted,
    signed,
    with_interval,
)
from crossward.results import Results


def answer(results: Results) -> list[str]:
    """Short paragraphs of plain text, the most important first."""
    comparison = Comparison(results)
    return [
        *caveats(results),
        *benefit_sentences(results, comparison),
        *risk_sentences(results, Audit(results), comparison.featured),
    ]


def caveats(results: Results) -> list[str]:
    """What a reader must know before any figure."""
    if results.plan.sites is None:
        return []
    return [
        f"The {results.plan.sites} sites are simulated by splitting one data set, so this study "
        "does not estimate the gain from real partners. It compares the schemes on this split only."
    ]


def benefit_sentences(results: Results, comparison: Comparison) -> list[str]:
    """The first is the verdict on collaborating."""
    sentences = [
        _verdict(comparison),
        _leader(comparison),
        _worse_probabilities(comparison),
        _sites(comparison),
        _others(comparison),
        _baselines(comparison),
        _failures(comparison),
        _target(results, comparison),
    ]
    return [sentence for sentence in sentences if sentence]


def _with_verdict(comparison: Comparison, verdict: Verdict) -> list[str]:
    return [scheme for scheme in comparison.ranked if comparison.verdict(scheme) is verdict]


def _verdict(comparison: Comparison) -> str:
    unanswered = "This study cannot say whether training together beats training alone"
    if not comparison.collaborative:
        return f"{unanswered}: no collaborative scheme was run."
    if not comparison.has_alone:
        return f"{unanswered}: the scheme alone was not run."
    if "alone" in comparison.diverged:
        return f"{unanswered}: the sites' own models diverged in training, which inflates gains."
    if set(comparison.collaborative) <= set(comparison.diverged):
        return f"{unanswered}: every collaborative scheme diverged in training."
    if winners := _with_verdict(comparison, Verdict.GAIN):
        return (
            f"Training together with {listed(winners, 'or')} clearly beats training alone, "
            "on average over the sites."
        )
    losers = _with_verdict(comparison, Verdict.LOSS)
    if _with_verdict(comparison, Verdict.UNCLEAR):
        if losers:
            return (
                "No collaborative scheme clearly beats training alone, on average over the sites."
            )
        return (
            "There is no clear difference between training together and training alone, "
            "on average over the sites."
        )
    if losers:
        return (
            f"Training together with {listed(losers, 'or')} is clearly worse than training alone, "
            "on average over the sites."
        )
    return f"{unanswered}: no gain could be estimated with an interval."


def _leader(comparison: Comparison) -> str:
    scheme, metric = comparison.featured, METRICS[comparison.metric]
    if scheme is None:
        return ""
    score, gain = comparison.score(scheme), comparison.gain(scheme)
    if len(comparison.ranked) > 1:
        extreme = "highest" if comparison.metric == "auc" else "lowest"
        text = (
            f"Of the collaborative schemes, {scheme} has the {extreme} estimate, with a mean "
            f"{metric} of {with_interval(score)}; they were not tested against each other."
        )
    else:
        text = f"With {scheme}, the mean {metric} is {with_interval(score)}."
    if comparison.metric == "auc" and score.low <= 0.5:
        text += " That is not clearly better than guessing, which scores 0.5."
    if gain.known and "alone" not in comparison.diverged:
        text += f" Its gain over training alone is {with_interval(gain, signed)}."
    if comparison.verdict(scheme) is Verdict.UNCLEAR and gain.low < gain.high:
        if gain.low > 0 or gain.high < 0:
            text += " That could be chance, given how many schemes were compared."
        else:
            text += " Neither a gain nor a loss is ruled out."
    return text + (f" In {scheme}, {SCHEMES[scheme]}." if scheme in SCHEMES else "")


def _worse_probabilities(comparison: Comparison) -> str:
    """AUC sees only the order of patients: a scheme can lead on it and miss a site's base rate."""
    scheme = comparison.featured
    if scheme is None or comparison.metric != "auc" or "alone" in comparison.diverged:
        return ""
    gain = comparison.utility.get(scheme=scheme, scope="mean", metric="log_loss_gain")
    if not (gain.has_interval and gain.high < 0):
        return ""
    return (
        f"The probabilities from {scheme} appear to fit worse than the sites' own models': its "
        f"gain in log loss is {with_interval(gain, signed)}. Check its calibration at each site."
    )


def _sites(comparison: Comparison) -> str:
    scheme = comparison.featured
    if scheme is None or not comparison.gain(scheme).known:
        return ""
    groups: dict[tuple[Verdict, str], list[str]] = {}
    for site in comparison.sites:
        key = comparison.verdict(scheme, site), comparison.why_no_verdict(scheme, site)
        groups.setdefault(key, []).append(site)
    parts = []
    for verdict, reason in sorted(groups, key=lambda key: list(Verdict).index(key[0])):
        sites = groups[verdict, reason]
        where = "any site" if sites == comparison.sites else listed_or_counted(sites, "sites")
        if verdict in (Verdict.GAIN, Verdict.LOSS):
            parts.append(f"a {verdict} at {'every site' if sites == comparison.sites else where}")
        else:
            parts.append(f"{verdict} at {where}" + (f" ({reason})" if reason else ""))
    return f"Site by site, {scheme} against training alone shows {'; '.join(parts)}."


def _others(comparison: Comparison) -> str:
    losers = _with_verdict(comparison, Verdict.LOSS)
    if not losers or losers == comparison.ranked:
        return ""
    return f"Training with {listed(losers, 'or')} is clearly worse than training alone."


def _baselines(comparison: Comparison) -> str:
    metric = METRICS[comparison.metric]
    alone, pooled = comparison.score("alone"), comparison.score("pooled")
    parts = []
    if alone.known and "alone" not in comparison.diverged:
        parts.append(f"Training alone gives a mean {metric} of {decimal(alone.value)}.")
    if pooled.known and "pooled" not in comparison.diverged:
        parts.append(
            f"The pooled benchmark, which needs all records in one place, has a mean {metric} "
            f"of {decimal(pooled.value)}."
        )
    return " ".join(parts)


def _failures(comparison: Comparison) -> str:
    by_reason: dict[str, list[str]] = {}
    for scheme in comparison.schemes:
        if not (score := comparison.score(scheme)).known:
            by_reason.setdefault(score.reason, []).append(scheme)
    parts = [
        f"There is no mean {METRICS[comparison.metric]} for {listed(schemes, 'or')}: {reason}."
        for reason, schemes in by_reason.items()
    ]
    if comparison.diverged:
        parts.append(f"Training diverged in {listed(comparison.diverged)}; see the findings.")
    return " ".join(parts)


def _target(results: Results, comparison: Comparison) -> str:
    schema = results.schema
    if comparison.binary:
        text = f"The event predicted is {schema.outcome} = {schema.classes[1]}."
    else:
        text = f"The models predict {schema.outcome}, which has {len(schema.classes)} classes."
    if comparison.metric != "auc":
        text += " No site has an AUC, so the schemes are compared on log loss (lower is better)."
    scored = [scheme for scheme in comparison.schemes if comparison.score(scheme).known]
    if scored and (
        left_out := [s for s in comparison.sites if not comparison.score(scored[0], s).known]
    ):
        text += (
            f" The means leave out {listed_or_counted(left_out, 'sites')}, where the "
            f"{METRICS[comparison.metric]} could not be estimated."
        )
    return text
