"""Every setting of a study: one validated model, from flags, keywords or TOML."""

from crossward.plan.defaults import MOST_ROUNDS
from crossward.plan.fields import Entry
from crossward.plan.model import FORMAT_VERSION, Plan, flag
from crossward.plan.values import SchemeName

__all__ = ["FORMAT_VERSION", "MOST_ROUNDS", "Entry", "Plan", "SchemeName", "flag"]
