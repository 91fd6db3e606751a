"""The Python API: data in, results out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossward.data.cohort import Cohort
from crossward.data.load import load_cohort
from crossward.errors import refuse_if_any
from crossward.folder import check_destination
from crossward.plan import Plan
from crossward.progress import Listener, Progress, silent
from crossward.results import Results

Data = str | Path | Sequence[str | Path] | pd.DataFrame | Mapping[str, pd.DataFrame] | Plan


def study(
    data: Data,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Listener = silent,
    **settings: Any,
) -> Results:
    """Trains every scheme, measures each site's gain and audits membership leakage.

    `data` is a file, one file a site, a data frame, a mapping of sites to data frames, or a plan.
    `settings` are the fields of `Plan`; `model` may also be a function of (input shape, outputs)
    that returns a `torch.nn.Module`. With `out`, the results folder is written too.
    """
    factory = settings.pop("model") if callable(settings.get("model")) else None
    if factory:
        settings["model"] = "custom"
    frames = data if isinstance(data, pd.DataFrame | Mapping) else None
    if isinstance(data, Plan):
        plan = data.changed(**settings)
    elif isinstance(data, str | Path) and Path(data).suffix.lower() == ".toml":
        plan = Plan.read(Path(data), **settings)
    else:
        plan = Plan.of(data=data if frames is None else (), **settings)
    if out is not None:
        check_destination(Path(out), overwrite)
    results = simulate(load_cohort(plan, frames), Progress(progress), factory)
    if out is not None:
        results.save(out, overwrite)
    return results


def simulate(cohort: Cohort, progress: Progress, factory: Any = None) -> Results:
    """Runs the cohort's plan with every site on this machine."""
    plan = cohort.plan.with_defaults(images=not isinstance(cohort.features, pd.DataFrame))
    refuse_if_any(_conflicts(plan, cohort))

    # Imported late: a refusal should not wait for torch.
    from crossward.engine import run_study
    from crossward.runtime.simulated import SimulatedSites
    from crossward.site.machine import Machine

    with Machine(plan.jobs, plan.device) as machine:
        results = run_study(plan, SimulatedSites(cohort, plan, machine, factory), progress, factory)
    return replace(results, findings=cohort.findings + results.findings)


def _conflicts(plan: Plan, cohort: Cohort) -> list[str]:
    problems = []
    runs, block = plan.audit_runs or 0, plan.audit_block
    if (runs or plan.audit_released) and (runs < 2 * block or runs % block):
        problems.append(
            f"--audit-runs cannot be {runs}: runs come in sets of {block}, and an attack needs the "
            f"target's set and one more. Use a multiple of {block} from {2 * block}."
        )
    if cohort.test is not None and plan.folds != 1:
        problems.append("The file has its own test split, which is the hold-out: omit --folds.")
    if plan.dropout and plan.model not in ("mlp", "cnn"):
        problems.append(f"--dropout needs --model mlp or cnn, not {plan.model}.")
    return problems
