"""Every site on this machine."""

from crossward.data.cohort import Cohort
from crossward.models.custom import Factory
from crossward.plan import Plan
from crossward.protocol.sites import Reply, Request
from crossward.randomness import key
from crossward.site.host import Host
from crossward.site.machine import Machine


class SimulatedSites:
    def __init__(
        self, cohort: Cohort, plan: Plan, machine: Machine, factory: Factory | None = None
    ) -> None:
        self.names = cohort.site_names
        # By position, so that the spelling of a site's name changes no result.
        secrets = [key(plan.seed, "secret", site) for site in range(len(self.names))]
        self._host = Host(cohort, plan, secrets, machine, factory)

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        return self._host.answer(request, (site,))

    def sum(self, request: Request[Reply]) -> Reply:
        return self._host.answer(request, tuple(range(len(self.names))))
