"""Every site on this machine."""

from crossward.data.cohort import Cohort
from crossward.models.custom import Factory
from crossward.plan import Plan
from crossward.protocol.sites import Reply, Request
from crossward.randomness import simulated_secret
from crossward.site.host import Host
from crossward.site.machine import Machine


class SimulatedSites:
    real = masked = False

    def __init__(
        self, cohort: Cohort, plan: Plan, machine: Machine, factory: Factory | None = None
    ) -> None:
        self.names = cohort.site_names
        secrets = [simulated_secret(plan.seed, site) for site in range(len(self.names))]
        self._host = Host(cohort, plan, secrets, machine, factory)

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        return self._host.answer(request, (site,))

    def sum(self, request: Request[Reply]) -> Reply:
        return self._host.answer(request, tuple(range(len(self.names))))
