"""What differential privacy promises, and what each epsilon costs."""

import math

from crossward.plan import Plan
from crossward.report.canvas import Chart, Panel
from crossward.report.estimates import Estimate, Estimates, number_of
from crossward.report.exposure import COARSE_RATE, RATES, USUAL_RATE, Audit, rate_heading
from crossward.report.plots import drawing, points, upright_guide
from crossward.report.sections.risk_charts import in_percent
from crossward.report.sections.section import Block, Definitions, Material, Section
from crossward.report.tables import Cell, Table, empty_cell, figure_cell
from crossward.report.wording import METRICS, heading, percent, rounded_up

_NO_NOISE = "no noise"


def guarantee_section(material: Material) -> Section | None:
    results, audit = material.results, material.audit
    blocks: list[Block] = []
    if audit.guaranteed:
        blocks += [_terms(results.plan, audit), _bounds(material)]
    if not results.tradeoff.empty:
        blocks += _tradeoff(material)
    return Section("Differential privacy", blocks) if blocks else None


def _terms(plan: Plan, audit: Audit) -> Definitions:
    adds = "Releasing several schemes' models adds their epsilons"
    if len(audit.guaranteed) > 1:
        total = sum(audit.epsilon(scheme).value for scheme in audit.guaranteed)
        adds += f": {rounded_up(total, 2):g} for all {len(audit.guaranteed)} released here"
    return Definitions(
        {
            "Promise": f"Epsilon is per model and per patient, at delta {plan.delta:g}. The "
            f"released models have a budget of {plan.budget:g}. {adds}. Nothing is tuned or "
            "stopped early.",
            "Not covered": "The evaluation and audit figures and the sites' counts are not "
            "noised. Column names, their types, the outcome's classes and the plan's dictionary "
            "are taken as public.",
            "Side effect": "Clipping each patient's gradient can miscalibrate a model that still "
            "ranks well, so read its calibration too.",
        }
    )


def _bounds(material: Material) -> Table:
    audit, comparison = material.audit, material.comparison
    rate = audit.usual_rate()
    shown = comparison.present(comparison.metric, "calibration_slope", "calibration_intercept")
    rows = []
    for scheme in audit.guaranteed:
        floors = [
            floor.value
            for observer in audit.observers_of(scheme)
            if (floor := audit.overall(scheme, observer, "best", "epsilon_lower_bound")).known
        ]
        ceiling = audit.ceiling(scheme, rate)
        broken = "the audit contradicts this guarantee" * (scheme in audit.broken)
        rows.append(
            [
                Cell(scheme, note=broken, scheme=scheme),
                Cell(f"{rounded_up(audit.epsilon(scheme).value, 2):.2f}", numeric=True),
                Cell(f"{max(floors):.2f}", numeric=True) if floors else empty_cell("not measured"),
                Cell(percent(rounded_up(ceiling.value, 3)), numeric=True)
                if ceiling.known
                else empty_cell(ceiling.reason),
                *(figure_cell(comparison.figure(scheme, metric)) for metric in shown),
            ]
        )
    columns = ["Scheme", "Epsilon, at most", "Epsilon, at least", f"{rate_heading(rate)}, at most"]
    return Table(
        "The guarantee, and the models it leaves",
        [*columns, *(heading(metric) for metric in shown)],
        rows,
        "Upper bounds are the accountant's, at the site that spent most; they are not attacks' "
        "results. The lower bound is what the audit's attacks show. Performance is the mean over "
        "sites; the ideal calibration slope is 1 and the ideal intercept 0.",
    )


def _tradeoff(material: Material) -> list[Block]:
    table, metric = material.results.tradeoff, material.comparison.metric
    epsilons = table["epsilon"].map(number_of)
    labelled = table.assign(epsilon=epsilons.map(_label))
    figures = Estimates(labelled, ("epsilon", "scheme", "observer", "metric"))
    labels, schemes = [_label(e) for e in sorted(set(epsilons))], figures.distinct("scheme")

    def get(label: str, scheme: str, observer: str, name: str) -> Estimate:
        return figures.get(epsilon=label, scheme=scheme, observer=observer, metric=name)

    fine = any(get(e, s, "outsider", USUAL_RATE).known for e in labels for s in schemes)
    rate = USUAL_RATE if fine else COARSE_RATE
    pairs = {
        scheme: {e: (get(e, scheme, "outsider", rate), get(e, scheme, "", metric)) for e in labels}
        for scheme in schemes
    }
    rows = [
        [
            Cell() if position else Cell(scheme, scheme=scheme),
            Cell(label, numeric=True),
            figure_cell(utility),
            figure_cell(risk, percent),
        ]
        for scheme, own in pairs.items()
        for position, (label, (risk, utility)) in enumerate(own.items())
    ]
    mean = f"Mean {METRICS[metric]}"
    columns = ["Scheme", "Epsilon", mean, f"{rate_heading(rate)} by an outsider"]
    return [_curves(pairs, labels, mean, rate), Table("", columns, rows)]


def _curves(
    pairs: dict[str, dict[str, tuple[Estimate, Estimate]]], labels: list[str], mean: str, rate: str
) -> Chart:
    panels: list[Panel] = []
    with drawing(panels, "Performance by epsilon", "Epsilon", mean) as axes:
        for scheme, own in pairs.items():
            steps = [(Estimate(n), utility) for n, (_, utility) in enumerate(own.values())]
            points(axes, scheme, steps, joined=True)
        axes.set_xticks(range(len(labels)), labels)
    if any(risk.known for own in pairs.values() for risk, _ in own.values()):
        title = "Performance against an outsider's attack"
        with drawing(panels, title, f"{rate_heading(rate)} (%)", mean) as axes:
            upright_guide(axes, 100 * RATES[rate])
            for scheme, own in pairs.items():
                steps = [(in_percent(risk), utility) for risk, utility in own.values()]
                points(axes, scheme, steps, joined=True)
            axes.set_xlim(left=0)
    caption = (
        "A smaller epsilon is a stronger guarantee. Lines join a scheme's points in order of "
        "epsilon, and bars are 95% intervals. Only the models of the first epsilon given are "
        "released."
    )
    return Chart("What each epsilon costs", panels, caption, list(pairs))


def _label(epsilon: float) -> str:
    return f"{epsilon:g}" if math.isfinite(epsilon) else _NO_NOISE
