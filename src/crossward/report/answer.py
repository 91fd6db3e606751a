"""The study's answer, in plain sentences."""

from crossward.report.comparison import Comparison, Verdict
from crossward.report.exposure import Audit
from crossward.report.recommendation import WITHHELD, recommendation, rivals
from crossward.report.risk import risk_sentences
from crossward.report.wording import (
    METRICS,
    MOST_NAMES,
    SCHEMES,
    decimal,
    listed,
    signed,
    site_list,
    with_interval,
)
from crossward.results import Results

PRIMARY = {
    "auc": "the AUC within each site (0.5 is guessing, 1 is perfect)",
    "c_index": "the C-index within each site (0.5 is guessing, 1 is perfect)",
    "rmse": "the root mean squared error (RMSE) at each site; lower is better, so a gain is a fall",
    "log_loss": "log loss, since no site has an AUC; lower is better, and a gain is a fall",
}


def answer(results: Results) -> list[str]:
    """Short paragraphs of plain text, the most important first."""
    comparison, audit = Comparison(results), Audit(results)
    return [
        *caveats(results),
        *benefit_sentences(results, comparison, audit),
        *risk_sentences(results, audit, comparison.featured),
    ]


def caveats(results: Results) -> list[str]:
    """What a reader must know before any figure."""
    if results.plan.sites is None:
        return []
    return [
        f"The {results.plan.sites} sites are simulated by splitting one data set, so this study "
        "does not estimate the gain from real partners. It compares the schemes on this split only."
    ]


def benefit_sentences(results: Results, comparison: Comparison, audit: Audit) -> list[str]:
    """The first is the recommendation."""
    if comparison.withheld:
        return [WITHHELD, _target(results, comparison)]
    paragraphs = [
        [recommendation(comparison, simulated=results.plan.sites is not None)],
        [_featured(comparison), _baselines(comparison), _weak_baseline(results, comparison)],
        [_sites(comparison), _calibration(comparison)],
        [rivals(comparison, audit), _others(comparison)],
        [_failures(comparison)],
        [_target(results, comparison)],
    ]
    return [" ".join(filter(None, sentences)) for sentences in paragraphs if any(sentences)]


def _featured(comparison: Comparison) -> str:
    scheme, metric = comparison.featured, METRICS[comparison.metric]
    if scheme is None:
        return ""
    score, gain = comparison.score(scheme), comparison.gain(scheme)
    how = f" ({SCHEMES[scheme]})" if scheme in SCHEMES else ""
    if len(comparison.ranked) > 1 and scheme == comparison.ranked[0]:
        text = (
            f"Of the collaborative schemes, {scheme}{how} has the best estimate: a mean {metric} of"
        )
    else:
        text = f"With {scheme}{how}, the mean {metric} is"
    text += f" {with_interval(score)}."
    if comparison.higher_is_better and score.low <= 0.5:
        text += " That is not clearly better than guessing, which scores 0.5."
    if comparison.figure(scheme, "r2").low <= 0:
        text += " That is not clearly better than guessing each site's average."
    if gain.known and "alone" not in comparison.diverged:
        text += f" Its gain over training alone is {with_interval(gain, signed)}."
    if comparison.verdict(scheme) is Verdict.UNCLEAR and (gain.low > 0 or gain.high < 0):
        text += " That could be chance, given how many schemes were compared."
    return text


def _weak_baseline(results: Results, comparison: Comparison) -> str:
    """Whatever holds `alone` back inflates every gain."""
    plan = results.plan
    if plan.epsilon and comparison.has_alone:
        return (
            "Here alone is trained with differential privacy too: a site that keeps its model to "
            "itself, and adds no noise, may do better."
        )
    if comparison.winners and (plan.rounds or plan.learning_rate):
        return (
            "Some settings were fixed, not tuned: if they suit alone badly, the gain is inflated."
        )
    return ""


def _calibration(comparison: Comparison) -> str:
    """Ranking sees only the order of patients: a scheme can lead and miss a site's base rate."""
    scheme = comparison.featured
    if scheme is None or "alone" in comparison.diverged:
        return ""
    if sites := comparison.miscalibrated(scheme):
        return (
            f"Predictions from {scheme} are clearly miscalibrated at {site_list(sites)}: "
            "recalibrate them there before use."
        )
    gain = comparison.figure(scheme, "log_loss_gain")
    if comparison.metric != "auc" or not gain.high < 0:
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
        # Among many sites, the reasons are left to the table.
        reason = comparison.why_no_verdict(scheme, site) * (len(comparison.sites) <= MOST_NAMES)
        groups.setdefault((comparison.verdict(scheme, site), reason), []).append(site)
    parts = []
    for verdict, reason in sorted(groups, key=lambda key: list(Verdict).index(key[0])):
        sites = groups[verdict, reason]
        where = "any site" if sites == comparison.sites else site_list(sites)
        if verdict in (Verdict.GAIN, Verdict.LOSS):
            parts.append(f"a {verdict} at {'every site' if sites == comparison.sites else where}")
        else:
            parts.append(f"{verdict} at {where}" + (f" ({reason})" if reason else ""))
    return f"Site by site, {scheme} against training alone shows {'; '.join(parts)}."


def _others(comparison: Comparison) -> str:
    losers = comparison.with_verdict(Verdict.LOSS)
    if not losers or losers == comparison.ranked:
        return ""
    return f"Training with {listed(losers, 'or')} is clearly worse than training alone."


def _baselines(comparison: Comparison) -> str:
    metric = METRICS[comparison.metric]
    names = {"alone": "training alone", "pooled": "pooling all records in one place"}
    parts = [
        f"{decimal(score.value)} for {how}"
        for scheme, how in names.items()
        if (score := comparison.score(scheme)).known and scheme not in comparison.diverged
    ]
    return f"The mean {metric} is {listed(parts)}." if parts else ""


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
    if schema.task == "regression":
        text = f"The models predict the value of {schema.outcome}."
    elif comparison.binary:
        text = f"The event predicted is {schema.outcome} = {schema.classes[1]}"
        text += f", over {results.plan.time}." if schema.task == "survival" else "."
    else:
        text = f"The models predict {schema.outcome}, which has {len(schema.classes)} classes."
    text += f" The primary metric is {PRIMARY[comparison.metric]}."
    scored = [scheme for scheme in comparison.schemes if comparison.score(scheme).known]
    if scored and (
        left_out := [s for s in comparison.sites if not comparison.score(scored[0], s).known]
    ):
        text += (
            f" The means leave out {site_list(left_out)}, where the "
            f"{METRICS[comparison.metric]} could not be estimated."
        )
    return text
