"""The Python API: data in, results out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from crossward.data.cohort import Cohort
from crossward.data.load import load_cohort
from crossward.errors import Finding, Refusal
from crossward.folder import RESULTS, write_results
from crossward.plan import Plan
from crossward.progress import Listener, Progress, silent
from crossward.resolve import resolve
from crossward.results import Results
from crossward.storage.destination import Destination, destination

if TYPE_CHECKING:
    from crossward.runtime.resumption import Resumption
    from crossward.runtime.spreading import Workers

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
    that returns a `torch.nn.Module`. With `out`, the results folder is written too, and a call
    that was interrupted resumes when it is repeated.
    """
    factory = settings.pop("model") if callable(settings.get("model")) else None
    if factory:
        settings["model"] = "custom"
    frames = data if isinstance(data, pd.DataFrame | Mapping) else None
    if isinstance(data, Plan):
        plan = data.changed(**settings)
    elif isinstance(data, str | Path) and Path(data).suffix.lower() == ".toml":
        plan = Plan.read(Path(data), **settings)
    elif frames is None and not _are_paths([data] if isinstance(data, str | Path) else data):
        raise Refusal(f"The data is a {type(data).__name__}. Give a path or a pandas data frame.")
    else:
        plan = Plan.of(data=data if frames is None else (), **settings)
    if out is None:
        return simulate(load_cohort(plan, frames), Progress(progress), factory)
    # Nothing can tell that a function, and all that it calls, is as it was: so it never resumes.
    with destination(Path(out), RESULTS, overwrite, resumes=not factory) as target:
        cohort = load_cohort(plan, frames)
        results = simulate(cohort, Progress(progress), factory, None if factory else target)
        write_results(results, target)
    return results


def _are_paths(data: object) -> bool:
    return isinstance(data, list | tuple) and all(isinstance(item, str | Path) for item in data)


def simulate(
    cohort: Cohort, progress: Progress, factory: Any = None, target: Destination | None = None
) -> Results:
    """Runs the cohort's plan with every site simulated: here, or on the plan's cluster.

    With a `target`, finished fits are kept there, and those already there are not repeated.
    """
    plan, resumption = resolve(cohort), None
    if target:
        from crossward.runtime.resumption import Resumption

        resumption = Resumption(target, cohort, plan)
        cohort = resumption.cohort
    if not plan.scheduler:
        return _simulate(cohort, plan, progress, factory, None, resumption)

    from crossward.runtime.cluster import connect

    with connect(plan.scheduler) as cluster:
        cluster.send(cohort, plan, factory)
        return _simulate(cohort, plan, progress, factory, cluster, resumption)


def _simulate(
    cohort: Cohort,
    plan: Plan,
    progress: Progress,
    factory: Any,
    workers: "Workers | None",
    resumption: "Resumption | None",
) -> Results:
    # Imported late: a refusal should not wait for torch.
    from crossward.dp.tradeoff import tradeoff_table
    from crossward.engine import run_study
    from crossward.runtime.forks import local_fitter
    from crossward.runtime.resuming import Resuming
    from crossward.runtime.simulated import SimulatedSites
    from crossward.runtime.spreading import Spreading
    from crossward.site.machine import Machine

    def run(part: int, own: Plan, machine: Machine, stretch: Progress) -> Results:
        entropy = resumption.entropies[part] if resumption else None
        sites = SimulatedSites(cohort, own, machine, factory, entropy)
        with local_fitter(sites, len(cohort.site), machine) as local:
            fitter = Spreading(workers, sites) if workers else local
            if not resumption:
                return run_study(
                    own, sites, stretch, factory, lambda c, a, p: fitter(c, a, p, None)
                )
            resuming = Resuming(sites, fitter, resumption, part)
            return run_study(own, resuming, stretch, factory, resuming.fitter)

    plans = {f"epsilon {e}": plan.changed(epsilon=() if e == "inf" else e) for e in plan.epsilon}
    stretches = progress.divide(dict.fromkeys(plans, 1.0)) if len(plans) > 1 else {}
    with Machine(plan.jobs, plan.device) as machine:
        first, *others = [
            run(part, own, machine, stretches.get(name, progress))
            for part, (name, own) in enumerate((plans or {"": plan}).items())
        ]
    tradeoff = tradeoff_table([first, *others]) if others else first.tradeoff
    findings = cohort.findings + first.findings
    for name, other in zip(list(plans)[1:], others, strict=True):
        # Under a code of their own, since they do not bear on the saved models.
        findings += tuple(
            Finding("at-other-epsilon", f"At {name}: {f.message}")
            for f in other.findings
            if f not in findings
        )
    return replace(first, plan=plan, findings=findings, flow=cohort.flow, tradeoff=tradeoff)
