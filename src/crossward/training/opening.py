"""The start of a study: the sites describe their data, and adopt one schema."""

from crossward.dp.preprocessing import NoisyPreprocessing
from crossward.errors import Finding, Refusal
from crossward.models.build import build_architecture
from crossward.models.custom import Factory
from crossward.plan import Plan
from crossward.protocol.describe import Adopt, Describe
from crossward.protocol.sites import Sites
from crossward.schema import Schema
from crossward.schemes import SCHEMES
from crossward.training.course import Course
from crossward.training.preprocessing import ExactPreprocessing, Preprocessing, agree


class Opening:
    def __init__(self, plan: Plan, sites: Sites, factory: Factory | None) -> None:
        self._plan, self._sites = plan, sites
        descriptions = [sites.ask(site, Describe()) for site in range(len(sites.names))]
        self.censuses = [description.census for description in descriptions]
        sizes = [census.patients or 0 for census in self.censuses]
        self.shown = [site for site, size in enumerate(sizes) if size]
        """The sites with enough patients to have figures of their own."""
        if not self.shown:
            raise Refusal(
                f"No site has {plan.min_cell} patients, so no figure could be shown. Check --site: "
                "it should name each row's hospital, not its patient."
            )
        self._largest = tuple(
            sorted(range(len(sizes)), key=lambda site: -sizes[site])[: 0 if sites.masked else 2]
        )
        visits = sum(own.overlap * n for own, n in zip(descriptions, sizes, strict=True))
        self.overlap = visits / sum(sizes)

        schema = agree([description.schema for description in descriptions], plan.min_cell)
        self.schema = schema = Schema(**schema.model_dump(exclude={"frozen"}), frozen=plan.frozen)
        self._architecture = build_architecture(plan, schema, factory)
        self.subgroups = {
            name: tuple(
                dict.fromkeys(level for own in descriptions for level in own.subgroups[name])
            )
            for name in descriptions[0].subgroups
        }
        sites.sum(Adopt(schema, self.subgroups))

        self.findings: list[Finding] = []
        self._preprocessing: Preprocessing = ExactPreprocessing(sites, plan, schema)
        if plan.epsilon:
            self._preprocessing = NoisyPreprocessing(plan, schema, descriptions)
            self.findings = self._preprocessing.findings()

    def course(self, name: str) -> Course:
        shared = (self._sites, self._plan, self.schema, self._architecture, self._preprocessing)
        return Course(name, SCHEMES[name], *shared, self._largest)
