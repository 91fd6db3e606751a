"""What was studied and how: findings, data by site, methods and limits."""

import pandas as pd

from crossward.plan import Plan
from crossward.report.comparison import FEWEST_EVENTS
from crossward.report.estimates import count_of
from crossward.report.risk import audit_limits
from crossward.report.sections.section import Block, Definitions, Material, Notices, Section
from crossward.report.tables import Cell, Table, empty_cell
from crossward.report.wording import METRICS, counted, listed
from crossward.results import Results

MODELS = {
    "linear": "Logistic regression",
    "mlp": "A multilayer perceptron",
    "cnn": "A convolutional network",
    "custom": "The user's own model",
}
TUNABLE = {"learning_rate": "Learning rate", "weight_decay": "Weight decay", "rounds": "Rounds"}


def findings_section(material: Material) -> Section | None:
    messages = [finding.message for finding in material.results.findings]
    return Section("Findings to check", [Notices(messages)]) if messages else None


def data_section(material: Material) -> Section:
    results = material.results
    columns = ["patients", "rows", *(["events"] if material.comparison.binary else [])]
    reason = f"suppressed, to protect groups of under {results.plan.min_cell} patients"
    rows = [
        [Cell(str(site["site"]))]
        + [
            empty_cell(reason) if count is None else Cell(f"{count:,}", numeric=True)
            for count in (count_of(site[column]) for column in columns)
        ]
        for site in results.sites.to_dict("records")
    ]
    # No totals: they would give a suppressed count away.
    table = Table("", ["Site", *(column.capitalize() for column in columns)], rows)
    return Section("Data by site", [table, _inputs(results)])


def methods_section(material: Material) -> Section:
    plan = material.results.plan
    entries = {
        "Model": _model(plan),
        "Evaluation": _evaluation(material),
        "Verdicts": _verdicts(material),
    }
    if material.audit.schemes:
        entries["Audit"] = (
            f"Each scheme was repeated {plan.audit_runs} times. A leak is called clear when an "
            "attack beats chance in a one-sided test at 5% for that scheme and observer, with "
            f"Bonferroni's correction over the attacks and their figures. {audit_limits(plan)}"
        )
    entries["Limits"] = (
        "The figures describe these sites' patients, in the period that the data cover. They do "
        "not show how a model would do at another site, nor that using it would improve care. A "
        "clear gain can still be too small to matter clinically."
    )
    blocks: list[Block] = [Definitions(entries)]
    if not material.results.settings.empty:
        blocks.append(_settings(material.results.settings))
    return Section("Methods and limits", blocks)


def _inputs(results: Results) -> str:
    schema = results.schema
    if schema.image_shape:
        height, width, channels = schema.image_shape
        return f"The inputs are {height} by {width} pixel images in {counted(channels, 'channel')}."
    names = [feature.name for feature in schema.features]
    shown = names if len(names) <= 60 else [*names[:50], f"{len(names) - 50:,} more"]
    return f"The models use {counted(len(names), 'feature')}: {listed(shown)}."


def _model(plan: Plan) -> str:
    text = (
        f"{MODELS.get(plan.model or '', 'The model')}, trained with Adam in batches of "
        f"{plan.batch_size} (seed {plan.seed})."
    )
    if tuned := [label.lower() for name, label in TUNABLE.items() if getattr(plan, name) is None]:
        text += f" Each scheme chose its {listed(tuned)} on validation patients, who are"
        text += " set apart from those it is evaluated on."
    if plan.site_dropout:
        text += f" A site missed each round of fedavg with probability {plan.site_dropout:g}."
    return text + " plan.toml, in the results folder, holds every setting."


def _evaluation(material: Material) -> str:
    folds, comparison = material.results.plan.folds, material.comparison
    if folds == 1:
        text = (
            "A hold-out: the file's test split, or else 20% of patients. Intervals are "
            "conditional on the trained models, so they leave out how much retraining would "
            "change the result."
        )
    else:
        text = (
            f"{f'{folds}-fold cross' if folds else 'Cross'}-validation by patient, inside each "
            "site. Intervals come from patient-level variances, multiplied by "
            "1 + K/(K\N{MINUS SIGN}1) for K folds because folds share training rows."
        )
    text += (
        f" The primary metric is each site's own {METRICS[comparison.metric]}, averaged over "
        "sites by their number of patients."
    )
    if comparison.metric == "auc" and not comparison.binary:
        text += " AUC is the macro average of each class against the rest."
    return text


def _verdicts(material: Material) -> str:
    comparison = material.comparison
    if not (comparison.has_alone and comparison.collaborative):
        return "None: a verdict needs both alone and a collaborative scheme."
    fewest = (
        f"{FEWEST_EVENTS} events or {FEWEST_EVENTS} non-events"
        if comparison.binary
        else f"{2 * FEWEST_EVENTS} patients"
    )
    return (
        "A gain or loss is called clear when a two-sided test at 5% says so after Bonferroni's "
        f"correction for {counted(len(comparison.collaborative), 'collaborative scheme')} and, "
        f"at a site, also for {len(comparison.sites)} sites. A site with under {fewest} evaluated "
        "gets no verdict. The intervals shown are not corrected, and the leading scheme's "
        "estimate is slightly flattered by having been picked as the best."
    )


def _settings(settings: pd.DataFrame) -> Table:
    rows = [
        [Cell(str(scheme), scheme=str(scheme)), *(_span(chosen[name]) for name in TUNABLE)]
        for scheme, chosen in settings.groupby("scheme", sort=False)
    ]
    caption = "A range spans the sites' own models."
    has_range = any(" to " in cell.text for row in rows for cell in row)
    return Table(
        "The final models' settings", ["Scheme", *TUNABLE.values()], rows, caption * has_range
    )


def _span(values: "pd.Series[float]") -> Cell:
    known = values.dropna()
    if known.empty:
        return empty_cell("does not apply")
    ends = dict.fromkeys(f"{end:g}" for end in (known.min(), known.max()))
    return Cell(" to ".join(ends), numeric=True)
