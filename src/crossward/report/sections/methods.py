"""Findings to check, and the methods and limits that TRIPOD+AI asks an evaluation to state."""

import pandas as pd

from crossward.report.comparison import FEWEST_EVENTS
from crossward.report.recommendation import negligible_gain
from crossward.report.risk import audit_limits
from crossward.report.sections.section import Block, Definitions, Material, Notices, Section
from crossward.report.tables import Cell, Table, empty_cell
from crossward.report.wording import METRICS, at_horizon, counted, listed
from crossward.results import Results

LINEAR = {
    "classification": "Logistic regression",
    "regression": "Linear regression",
    "survival": "Cox regression",
}
MODELS = {
    "mlp": "A multilayer perceptron",
    "cnn": "A convolutional network",
    "resnet18": "A pretrained ResNet-18",
    "custom": "The user's own model",
}
TUNABLE = {"learning_rate": "Learning rate", "weight_decay": "Weight decay", "rounds": "Rounds"}
FOR_THE_AUTHORS = (
    "The data cannot tell these, and TRIPOD+AI asks for them: the intended use and users; the "
    "setting, sources and dates; eligibility and treatments; how and when the outcome and the "
    "features were assessed, and whether blind to each other; why the sample is this size; ethics "
    "approval and consent; protocol and registration; patient and public involvement; funding and "
    "conflicts of interest; and the availability of data and code."
)


def findings_section(material: Material) -> Section | None:
    messages = [str(finding) for finding in material.results.findings]
    return Section("Findings to check", [Notices(messages)]) if messages else None


def methods_section(material: Material) -> Section:
    plan = material.results.plan
    entries = {
        "Data": _data(material.results),
        "Model": _model(material.results),
        "Evaluation": _evaluation(material),
        "Verdicts": _verdicts(material),
    }
    if material.audit.schemes:
        entries["Audit"] = (
            f"Each scheme was repeated {plan.audit_runs} times. A leak is called clear when an "
            "attack beats chance in a one-sided test at 5% for that scheme and observer, with "
            f"Bonferroni's correction over the attacks and their figures. {audit_limits(plan)}"
        )
    entries["Limits"] = _limits(material)
    entries["For the authors to add"] = FOR_THE_AUTHORS
    blocks: list[Block] = [Definitions(entries)]
    if not material.results.settings.empty:
        blocks.append(_settings(material.results.settings))
    return Section("Methods and limits", blocks)


def _data(results: Results) -> str:
    plan = results.plan
    text = "Rows with no outcome or no site are left out."
    if plan.where:
        text += f" Only rows that meet {counted(len(plan.where), '--where rule')} are used."
    if plan.patient:
        text += f" Rows with the same {plan.patient} are one patient, and share a fold."
    if not results.schema.as_given.image_shape:
        source = (
            "from the plan's ranges or noisy statistics" if plan.epsilon else "on training rows"
        )
        text += (
            f" A missing number takes the feature's centre, estimated {source}, and a feature "
            "that is missing often enough gets an input that marks it. Rare categories are merged."
        )
    return f"{text} There is no feature selection, and outcomes are not rebalanced."


def _model(results: Results) -> str:
    plan, task = results.plan, results.schema.task
    text = MODELS.get(plan.model or "", LINEAR[task])
    if plan.frozen:
        text = f"{LINEAR[task]} on the features of a frozen, pretrained ResNet-18"
    if task == "survival":
        text += ", on Cox's partial likelihood stratified by site, with Efron's ties"
    text += f" (seed {plan.seed})."
    schemes = plan.schemes or ()
    if set(schemes) - {"newton"}:
        text += f" The batch size is {plan.batch_size}{' on average' * bool(plan.epsilon)}."
    if "newton" in schemes:
        text += " The scheme newton uses all rows in each step, and has no learning rate."
    tuned = [label.lower() for name, label in TUNABLE.items() if getattr(plan, name) is None]
    if plan.epsilon:
        text += " Under differential privacy, nothing is tuned or stopped early."
    elif tuned:
        text += f" Each scheme chose its {listed(tuned)} on validation patients, who are"
        text += " set apart from those it is evaluated on."
    if plan.site_dropout:
        text += (
            f" In fedavg and its variants, a site misses {100 * plan.site_dropout:g}% of rounds."
        )
    return text + " plan.toml, in the results folder, holds every setting."


def _evaluation(material: Material) -> str:
    folds, comparison = material.results.plan.folds, material.comparison
    if folds == 1:
        text = "A hold-out: the file's test split, or else 20% of patients. " + (
            "Intervals include how much retraining changes the result, as the audit's runs show."
            if material.results.plan.audit_runs
            else "With no audit runs to show it, intervals leave out how much retraining would "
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
    if (plan := material.results.plan).horizon:
        text += f" Other measures are of the event{at_horizon(plan)}, weighted for censoring."
    return text


def _limits(material: Material) -> str:
    utility = material.comparison.utility
    text = "The figures describe these sites' patients, in the period that the data cover."
    if utility.distinct("scheme", scope="unseen_mean"):
        text += " Leaving sites out in turn is no substitute for validation on new data."
    else:
        text += " They do not show how a model would do at another site (see --leave-site-out)."
    if not utility.distinct("group", scope="subgroup"):
        text += " Fairness between groups of patients was not examined (see --subgroups)."
    return (
        f"{text} Nothing here shows that using a model would improve care, and a clear gain can "
        "still be too small to matter clinically."
    )


def _verdicts(material: Material) -> str:
    comparison = material.comparison
    if comparison.withheld:
        return "None, until the features that may give the outcome away are left out or confirmed."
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
        "estimate is slightly flattered by having been picked as the best. Schemes are tested "
        "against each other with a correction for all their pairs, and ordered by risk with no "
        "test. Without a clear gain, the study is called too small unless every scheme's "
        f"interval ends below {negligible_gain(comparison)}."
    )


def _settings(settings: pd.DataFrame) -> Table:
    rows = [
        [
            Cell(str(scheme), scheme=str(scheme)),
            _optimisers(chosen),
            *(_span(chosen[name]) for name in TUNABLE),
        ]
        for scheme, chosen in settings.groupby("scheme", sort=False)
    ]
    caption = "A range spans the sites' own models."
    has_range = any(" to " in cell.text for row in rows for cell in row)
    return Table(
        "The final models' settings",
        ["Scheme", "Optimiser", *TUNABLE.values()],
        rows,
        caption * has_range,
    )


def _optimisers(settings: pd.DataFrame) -> Cell:
    return Cell(listed(sorted(set(settings["optimiser"].dropna())), "or"))


def _span(values: "pd.Series[float]") -> Cell:
    known = values.dropna()
    if known.empty:
        return empty_cell("does not apply")
    ends = dict.fromkeys(f"{end:g}" for end in (known.min(), known.max()))
    return Cell(" to ".join(ends), numeric=True)
