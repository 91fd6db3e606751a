"""What in a study's own figures a reader must be told about."""

import math
from collections.abc import Iterator

import pandas as pd

from crossward.errors import Finding
from crossward.schema import Schema


def result_findings(tables: dict[str, pd.DataFrame], schema: Schema) -> Iterator[Finding]:
    overall = tables["utility"][tables["utility"]["scope"] == "overall"]
    even_odds = math.log(max(len(schema.classes), 1))
    worse = ((overall["metric"] == "log_loss") & (overall["low"] > even_odds)) | (
        (overall["metric"] == "r2") & (overall["high"] < 0)
    )
    if schemes := list(overall["scheme"][worse]):
        yield Finding(
            "worse-than-guessing",
            f"The predictions of {', '.join(schemes)} fit held-out patients worse than one guess "
            "for everyone would. The model overfits or is unstable: leave --rounds, "
            "--learning-rate and --weight-decay to tuning.",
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
