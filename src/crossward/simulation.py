"""A cohort to results, with every site simulated."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crossward.data.cohort import Cohort
from crossward.errors import Finding
from crossward.memory import refused_if_memory_ends
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.resolve import resolve
from crossward.results import Results
from crossward.storage.destination import Destination

if TYPE_CHECKING:
    from crossward.runtime.resumption import Resumption
    from crossward.runtime.spreading import Workers


@refused_if_memory_ends("The study", "Lower --audit-runs, --jobs or --batch-size.")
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
    schema = first.schema.with_spellings(cohort.spellings)
    models = {name: replace(own, schema=schema) for name, own in first.models.items()}
    first = replace(first, schema=schema, models=models)
    return replace(first, plan=plan, findings=findings, flow=cohort.flow, tradeoff=tradeoff)
