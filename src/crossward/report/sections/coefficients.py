"""The regression's coefficients, in the data's own units."""

import math
from collections.abc import Mapping
from typing import Any

from crossward.report.estimates import Estimate, number_of, text_of
from crossward.report.sections.section import Material, Section
from crossward.report.tables import Cell, Table, capped, figure_cell
from crossward.report.wording import Format, significant

RATIOS = {"classification": "Odds ratio", "survival": "Hazard ratio"}
MOST_TERMS = 60


def coefficients_section(material: Material) -> Section | None:
    table, task = material.results.coefficients, material.results.schema.task
    if table.empty:
        return None
    columns = ["Term", "Coefficient", *([RATIOS[task]] if task in RATIOS else []), "p-value"]
    caption = "Ranges are 95% intervals. No p-value is corrected for the number of terms."
    if task == "survival":
        columns.append("Proportional hazards, p-value")
        caption += " A small p-value in the last column suggests an effect that changes with time."
    table = table.replace({"term": material.results.schema.shown_names})
    rows = [_row(term, task) for term in table.to_dict("records")]
    introduction = (
        "These come from a separate fit by newton, on all rows and with no penalty: they are not "
        "the saved model's weights. Each is for one unit of the feature as the file holds it (a "
        "day, for a date), or against the reference category, with the other terms held fixed. "
        "They describe association, not cause"
    ) + (", within sites." if task == "survival" else ", and are not adjusted for site.")
    shown = capped(Table("", columns, rows, caption), "coefficients.csv", MOST_TERMS)
    return Section("Coefficients", [introduction, shown])


def _row(term: Mapping[Any, Any], task: str) -> list[Cell]:
    def estimate(*columns: str) -> Estimate:
        value, low, high = (number_of(term.get(column)) for column in columns)
        return Estimate(value, low, high, note=text_of(term.get("note")))

    cells = [Cell(str(term["term"])), figure_cell(estimate("estimate", "low", "high"), significant)]
    if task in RATIOS:
        # The intercept's exponential is a baseline, not a ratio.
        ratio = estimate("ratio", "ratio_low", "ratio_high")
        cells.append(
            Cell() if term["term"] == "(intercept)" else figure_cell(ratio, _ratio_format(ratio))
        )
    tests = ["p_value", *(["hazards_p_value"] if task == "survival" else [])]
    return cells + [_p_value(number_of(term.get(column))) for column in tests]


def _ratio_format(ratio: Estimate) -> Format:
    """A ratio for one small unit lies close to 1, and needs more places to show its interval."""
    width = ratio.high - ratio.low
    places = min(max(1 - math.floor(math.log10(width)), 2), 8) if 0 < width < math.inf else 2
    return lambda value: f"{value:.{places}f}" if 0.1 <= value < 100 else significant(value)


def _p_value(value: float) -> Cell:
    text = "" if math.isnan(value) else "< 0.001" if value < 0.001 else f"{value:.3f}"
    return Cell(text, numeric=True)
