"""Finds columns that one site records differently from the others."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.cohort import Cohort
from crossward.data.spelling import listing
from crossward.data.table import Mask
from crossward.errors import Finding

_FEWEST_ROWS = 10
_CHANCE = 1e-5
_OTHER_SCALE = 1.8
"""Just under the smallest common change of unit: 2.2, for pounds and kilograms."""
_MOST_NAMED = 15

_MESSAGES = {
    "missing-at-site": "Columns have no values at some sites: {}. A model can tell sites by that.",
    "constant-at-site": (
        "Columns that vary elsewhere have one value at some sites: {}. If it stands for 'not "
        "measured', declare it with --missing."
    ),
    "scale-at-site": (
        "Columns are on another scale at some sites: {}. Check that all sites use the same unit."
    ),
}


def check_sites(features: pd.DataFrame, cohort: Cohort) -> list[Finding]:
    site, names = cohort.site, np.array(cohort.site_names, dtype=object)
    fewest = max(_FEWEST_ROWS, cohort.plan.min_cell)
    visits = pd.unique(cohort.patient * len(names) + site)
    large = np.bincount(visits % len(names), minlength=len(names)) >= fewest
    noted: dict[str, list[str]] = {code: [] for code in _MESSAGES}
    constant = []
    for name in features.columns:
        codes, distinct = pd.factorize(features[name])
        if len(distinct) == 1 and codes.min() == 0:
            constant.append(name)
        elif cohort.plan.sites is None:
            filled = np.bincount(site[codes >= 0], minlength=len(names))
            flat = _constant_at(codes, site, filled) & (filled >= fewest)
            odd = {"missing-at-site": filled == 0, "constant-at-site": flat}
            if len(distinct) > 10 and features[name].dtype == float and name not in cohort.dates:
                odd["scale-at-site"] = _rescaled_at(
                    features[name], site, ~flat & (filled >= fewest)
                )
            for code, sites in odd.items():
                if (sites & large).any():
                    noted[code].append(f"{listing([name])} at {listing(names[sites & large], 4)}")
    findings = [
        Finding(code, _MESSAGES[code].format(_some(at))) for code, at in noted.items() if at
    ]
    message = f"Columns with one value in every row add nothing: {listing(constant, limit=20)}."
    return findings + [Finding("constant-columns", message)] * bool(constant)


def _some(places: list[str]) -> str:
    more = f"; and {len(places) - _MOST_NAMED} more columns" * (len(places) > _MOST_NAMED)
    return "; ".join(places[:_MOST_NAMED]) + more


def _constant_at(
    codes: NDArray[np.intp], site: NDArray[np.int64], filled: NDArray[np.intp]
) -> Mask:
    """One value at a site, where the other sites' rows make that too unlikely to be chance."""
    site, codes = site[codes >= 0], codes[codes >= 0]
    one = np.zeros(len(filled), dtype=np.intp)
    one[site] = codes
    same = np.bincount(site[codes == one[site]], minlength=len(filled))
    elsewhere = len(codes) - filled
    share = (np.bincount(codes, minlength=1)[one] - same + 1) / (elsewhere + 1)
    return (same == filled) & (share**filled < _CHANCE)


def _rescaled_at(values: "pd.Series[float]", site: NDArray[np.int64], judged: Mask) -> Mask:
    """A median far from the typical site's, with no overlap between their middle halves."""
    odd = np.zeros(len(judged), dtype=bool)
    if judged.sum() < 2:
        return odd
    grouped = values[judged[site]].groupby(site[judged[site]])
    lower, median, upper = grouped.quantile(np.array([0.25, 0.5, 0.75])).to_numpy().reshape(-1, 3).T
    order = np.argsort(median)
    rows = np.cumsum(grouped.count().to_numpy()[order])
    typical = order[np.searchsorted(rows, rows[-1] / 2)]
    above = (lower > upper[typical]) & (median > _OTHER_SCALE * median[typical])
    below = (upper < lower[typical]) & (median * _OTHER_SCALE < median[typical])
    odd[judged] = (above | below) & (median > 0) & (median[typical] > 0)
    return odd
