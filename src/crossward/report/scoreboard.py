"""The table of schemes, with performance beside risk."""

from dataclasses import replace

from crossward.report.comparison import BASELINES, Comparison, Verdict
from crossward.report.exposure import Audit
from crossward.report.tables import Cell, Table, empty_cell, figure_cell
from crossward.report.wording import METRICS, SCHEMES, signed


def scoreboard(comparison: Comparison, audit: Audit) -> Table:
    schemes = comparison.in_reading_order()
    columns = {
        "Scheme": [_name(comparison, name) for name in schemes],
        f"Mean {METRICS[comparison.metric]}": [
            figure_cell(comparison.score(name)) for name in schemes
        ],
    }
    caption = "The mean weights each site's own figure by its patients. Ranges are 95% intervals."
    if not comparison.higher_is_better:
        caption += f" A lower {METRICS[comparison.metric]} is better."
    if comparison.present("r2"):
        columns[f"Mean {METRICS['r2']}"] = [
            figure_cell(comparison.figure(name, "r2")) for name in schemes
        ]
    if comparison.has_alone and len(schemes) > 1:
        columns["Gain over alone"] = [
            Cell() if name == "alone" else figure_cell(comparison.gain(name), signed)
            for name in schemes
        ]
        caption += " A positive gain is better."
        if not comparison.withheld:
            columns["Verdict"] = [_verdict(comparison, name) for name in schemes]
            caption += (
                " Verdicts allow for the number of schemes, so they are stricter than the "
                "intervals."
            )
    if audit.schemes:
        observer = "outsider" if "outsider" in audit.observers else audit.observers[0]
        columns["Attack AUC"] = [_attack(audit, name, observer) for name in schemes]
        caption += f" Attack AUC is that of the {observer}'s best attack; chance is 0.5."
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table("", list(columns), rows, caption)


def verdict_cell(verdict: Verdict, reason: str = "") -> Cell:
    return Cell(verdict.value, reason, strong=verdict in (Verdict.GAIN, Verdict.LOSS))


def _attack(audit: Audit, scheme: str, observer: str) -> Cell:
    if observer not in audit.observers_of(scheme):
        return empty_cell("not audited")
    cell = figure_cell(audit.exposure(scheme, observer).auc)
    return replace(cell, note=audit.doubt(scheme)) if scheme in audit.failed else cell


def _name(comparison: Comparison, scheme: str) -> Cell:
    note = "training diverged, so these figures are unreliable" * (scheme in comparison.diverged)
    return Cell(scheme, SCHEMES.get(scheme, ""), note, scheme=scheme)


def _verdict(comparison: Comparison, scheme: str) -> Cell:
    if scheme in BASELINES:
        return Cell("baseline" if scheme == "alone" else "benchmark")
    return verdict_cell(comparison.verdict(scheme))
