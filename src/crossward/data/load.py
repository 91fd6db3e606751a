"""From files or data frames to a study's records, or to the rows that a model is to predict."""

from dataclasses import replace
from pathlib import Path

from crossward.data.cohort import Cohort
from crossward.data.columns import spell_out
from crossward.data.files import holds_arrays
from crossward.data.images import load_images
from crossward.data.images.folders import IMAGE, SITE, table_of_folder
from crossward.data.images.settings import OUTCOME
from crossward.data.new_rows import load_new_rows
from crossward.data.problems import Problems, failures_refused
from crossward.data.records import cohort_of_tables
from crossward.data.sources import Frames, read_tables
from crossward.data.target import contradictions
from crossward.errors import Refusal
from crossward.plan import Plan

__all__ = ["load_cohort", "load_new_rows"]


@failures_refused()
def load_cohort(plan: Plan, frames: Frames | None = None) -> Cohort:
    """The records of `frames`, or of the plan's files. A mapping holds one frame a site."""
    if frames is None and any(map(holds_arrays, plan.data)):
        if len(plan.data) > 1:
            raise Refusal("Images come in one .npz. Name that file alone, and add --sites.")
        return load_images(plan.data[0], plan)
    if frames is None and len(plan.data) == 1 and plan.data[0].is_dir():
        return _cohort_of_folder(plan.data[0], plan)

    problems = Problems()
    for problem in contradictions(plan):
        problems.add(problem)
    with problems.gathered():
        found = read_tables(plan, frames)
        names = dict.fromkeys(name for _, table in found for name in table.columns)
        source = found[0][1].source if len(found) == 1 else "the data"
        if plan.site is None and plan.sites is None and len(found) == 1:
            problems.add(
                f"The sites of {source} are not named. Give their column with --site, give one "
                "file a site, or simulate some, as in --sites 4."
            )
        plan = spell_out(plan, names, source)
    if plan.outcome is None:
        problems.add("There is no outcome. Name the column to predict with --outcome.")
    if plan.site is not None and plan.sites is not None:
        problems.add("--site names real sites, and --sites simulates them. Keep one.")
    problems.refuse_if_any()
    return cohort_of_tables(found, plan)


def _cohort_of_folder(folder: Path, plan: Plan) -> Cohort:
    table, test = table_of_folder(folder, plan)
    site = SITE if SITE in table.columns else None
    columns = {"outcome": OUTCOME, "image": IMAGE, "site": site, "categorical": (OUTCOME,)}
    cohort = cohort_of_tables([("", table)], plan.model_copy(update=columns), test)
    return replace(cohort, plan=plan.model_copy(update={"task": cohort.task}))
