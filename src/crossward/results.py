"""What a study found: the one object behind the terminal summary, the report and the CSVs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from crossward.errors import Finding
from crossward.plan import Plan
from crossward.schema import Schema

if TYPE_CHECKING:
    from crossward.models.saved import SavedModel


@dataclass(frozen=True, repr=False)
class Results:
    plan: Plan
    schema: Schema
    sites: pd.DataFrame
    """site, patients, rows, events. A suppressed count is empty."""
    settings: pd.DataFrame
    """scheme, site, learning_rate, weight_decay, rounds: what each final model was trained with."""
    history: pd.DataFrame
    """scheme, round, metric, value."""
    utility: pd.DataFrame
    """scheme, scope, group, metric, value, low, high, patients, events, note."""
    privacy: pd.DataFrame
    """scheme, observer, attack, scope, group, metric, value, low, high, patients, note."""
    findings: tuple[Finding, ...]
    models: dict[str, "SavedModel"]
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    """scheme, observer, fpr, tpr: the curve of the attack `best`, and DP's `ceiling`."""
    tradeoff: pd.DataFrame = field(default_factory=pd.DataFrame)
    """epsilon, scheme, observer, metric, value, low, high: with several values of epsilon.

    Utility has no observer, and is the `mean`. Risk is that of `best` over all patients.
    """
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    """site, read, filtered, no_outcome, used: what became of each site's rows."""
    profile: pd.DataFrame = field(default_factory=pd.DataFrame)
    """site, feature, level, statistic (mean, sd, share, missing), value: the data by site."""
    comparisons: pd.DataFrame = field(default_factory=pd.DataFrame)
    """scheme, other, metric, value, low, high: paired differences in `mean`, positive if better."""
    calibration: pd.DataFrame = field(default_factory=pd.DataFrame)
    """scheme, predicted, observed, low, high, rows: all sites' rows in up to ten groups."""
    decisions: pd.DataFrame = field(default_factory=pd.DataFrame)
    """scheme, threshold, net_benefit: over all sites, beside the scheme `treat all`."""
    coefficients: pd.DataFrame = field(default_factory=pd.DataFrame)
    """term, estimate, standard_error, low, high, p_value, ratio, ratio_low, ratio_high,
    hazards_p_value, note: `newton`'s unpenalised fit, in the original units."""
    sweep: pd.DataFrame = field(default_factory=pd.DataFrame)
    """local_epochs, batch_size, metric, value, low, high, overfitting, rounds, bytes_sent."""
    learning: pd.DataFrame = field(default_factory=pd.DataFrame)
    """fraction, metric, value, low, high: `pooled` on part of its training patients."""

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Writes the results folder, whole or not at all."""
        from crossward.folder import RESULTS, write_results
        from crossward.storage.destination import destination

        with destination(Path(folder), RESULTS, overwrite) as target:
            write_results(self, target)

    def to_html(self) -> str:
        from crossward.report.page import render

        return render(self)

    def _repr_html_(self) -> str:
        from crossward.report.page import embed

        return embed(self)

    def __repr__(self) -> str:
        return f"<Results of {', '.join(self.plan.schemes or ())} at {len(self.sites)} sites>"
