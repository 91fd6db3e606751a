"""Holds typed features to the levels and ranges of the plan's data dictionary."""

from collections.abc import Mapping

import pandas as pd

from crossward.data.spelling import count_in_public, listing, natural_order
from crossward.errors import Finding
from crossward.plan import Entry

OTHER = "other"


def apply_dictionary(
    features: pd.DataFrame, dictionary: Mapping[str, Entry], min_cell: int = 1
) -> tuple[pd.DataFrame, list[Finding]]:
    """The dictionary must be spelled out."""
    merged, outside = {}, []
    for name, entry in dictionary.items():
        if name not in features:
            continue
        cells = features[name]
        if cells.dtype != float:
            if entry.levels and set(cells.cat.categories) - {*entry.levels, OTHER}:
                texts = cells.astype(str).where(cells.isin(entry.levels) | cells.isna(), OTHER)
                levels = pd.Index(sorted(texts.dropna().unique(), key=natural_order), dtype=str)
                merged[name] = pd.Categorical(texts, categories=levels)
        elif entry.range and (count := int((~cells.dropna().between(*entry.range)).sum())):
            outside.append(f"{listing([name])} ({count_in_public(count, min_cell)})")
    findings = []
    if merged:
        message = (
            f"Values that the dictionary does not list became '{OTHER}', in: "
            f"{listing(merged, limit=20)}."
        )
        findings.append(Finding("unlisted-levels", message))
        features = pd.DataFrame(
            {name: merged.get(name, features[name]) for name in features.columns}
        )
    if outside:
        message = (
            f"Rows with a value outside the dictionary's range, used as they are: "
            f"{', '.join(outside)}."
        )
        findings.append(Finding("outside-range", message))
    return features, findings
