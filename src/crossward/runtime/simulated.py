"""Every site on this machine."""

from crossward.data.cohort import Cohort
from crossward.models.custom import Factory
from crossward.plan import Plan
from crossward.protocol.sites import Reply, Request
from crossward.randomness import fresh_secret, simulated_secret
from crossward.site.host import Host
from crossward.site.machine import Machine


class SimulatedSites:
    real = masked = False

    def __init__(
        self,
        cohort: Cohort,
        plan: Plan,
        machine: Machine,
        factory: Factory | None = None,
        entropy: int | None = None,
    ) -> None:
        """With another's `entropy`, these sites are a replica of those."""
        self.names, self.plan = cohort.site_names, plan
        self.entropy = fresh_secret() if entropy is None else entropy
        secrets = [simulated_secret(plan.seed, site) for site in range(len(self.names))]
        self._host = Host(cohort, plan, secrets, machine, factory, self.entropy)

    @property
    def host(self) -> Host:
        """For the runtime. Coordinator code has only `ask` and `sum`."""
        return self._host

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        return self._host.answer(request, (site,))

    def sum(self, request: Request[Reply]) -> Reply:
        return self._host.answer(request, tuple(range(len(self.names))))
