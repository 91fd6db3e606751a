"""Which settings make sense for images that come with no table."""

from pathlib import Path

from crossward.plan import Plan, flag

OUTCOME = "label"
_TABLE_SETTINGS = (
    *("site", "patient", "features", "exclude", "missing", "where", "columns"),
    *("time", "horizon", "subgroups", "image"),
)


def settings_without_meaning(path: Path, plan: Plan) -> list[str]:
    given = [setting for setting in _TABLE_SETTINGS if getattr(plan, setting)]
    given += ["outcome"] * ((plan.outcome or OUTCOME).casefold() not in (OUTCOME, "labels"))
    given += ["task"] * (plan.task not in (None, "classification"))
    return [
        f"{path} holds images, which have no columns: drop {flag(setting)}, or list image files "
        "in a table and give that, with --image."
        for setting in given
    ]
