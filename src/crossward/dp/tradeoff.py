"""Utility against risk, from the same study at several values of epsilon."""

import math

import pandas as pd

from crossward.results import Results

COLUMNS = ["epsilon", "scheme", "observer", "metric", "value", "low", "high"]


def tradeoff_table(studies: list[Results]) -> pd.DataFrame:
    parts = []
    for study in studies:
        utility = study.utility.query("scope == 'mean'").assign(observer="")
        risk = study.privacy.query("scope == 'overall' and attack == 'best'")
        parts += [part.assign(epsilon=study.plan.budget or math.inf) for part in (utility, risk)]
    return pd.concat([part[COLUMNS] for part in parts if len(part)], ignore_index=True)
