"""What in a study's own figures a reader must be told about."""

import math
from collections.abc import Iterator

import pandas as pd

from crossward.errors import Finding
from crossward.schema import Schema


def worse_than_guessing(utility: pd.DataFrame, schema: Schema) -> list[str]:
    """The schemes whose predictions clearly fit worse than one guess for everyone."""
    overall = utility[utility["scope"] == "overall"]
    even_odds = math.log(max(len(schema.classes), 1))
    worse = ((overall["metric"] == "log_loss") & (overall["low"] > even_odds)) | (
        (overall["metric"] == "r2") & (overall["high"] < 0)
    )
    return list(overall["scheme"][worse])


def result_findings(
    tables: dict[str, pd.DataFrame], schema: Schema, private: bool
) -> Iterator[Finding]:
    if schemes := worse_than_guessing(tables["utility"], schema):
        remedy = (
            "The noise outweighs what it learns: use more patients, fewer features or --rounds, "
            "or a larger --epsilon."
            if private
            else "The model overfits or is unstable: leave --rounds, --learning-rate and "
            "--weight-decay to tuning."
        )
        yield Finding(
            "worse-than-guessing",
            f"The predictions of {', '.join(schemes)} fit held-out patients worse than one guess "
            f"for everyone would. {remedy}",
        )
    if "coefficients" in tables:
        tested = tables["coefficients"].dropna(subset="hazards_p_value")
        if terms := list(tested["term"][tested["hazards_p_value"] * len(tested) < 0.05]):
            yield Finding(
                "hazards-not-proportional",
                f"The effect of {', '.join(terms)} changes over follow-up (Schoenfeld residuals, "
                "corrected for the number of terms). Read its hazard ratio as an average over "
                "time, and check the calibration at your horizon.",
            )
