"""Every check on a table's typed records."""

import pandas as pd

from crossward.data.checks.leaks import check_leaks
from crossward.data.checks.repeats import check_repeats
from crossward.data.checks.sentinels import check_sentinels
from crossward.data.checks.sites import check_sites
from crossward.data.cohort import Cohort
from crossward.errors import Finding


def check(cohort: Cohort) -> list[Finding]:
    features = cohort.features
    if not isinstance(features, pd.DataFrame):
        return []
    return [
        *check_leaks(features, cohort),
        *check_repeats(features, cohort),
        *check_sites(features, cohort),
        *check_sentinels(features, cohort.dates, cohort.plan.min_cell),
    ]
