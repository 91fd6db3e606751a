"""Answers the audit's requests from scores that are already in this process."""

from dataclasses import dataclass
from typing import Any, Protocol

from crossward.protocol.audit import OVERALL, Bin, Gap, LossGap, OwnRisk, Scope, Vary, View
from crossward.protocol.sites import Request
from crossward.site.attacks.tallying import Scored
from crossward.site.records import Asked

MODEL = "external"
"""Stands in the tables' `scheme` column, so that they can be joined to a study's."""


class Attacked(Protocol):
    def scored(self, view: View, scope: Scope, asked: Asked) -> Scored: ...

    def gap(self, asked: Asked) -> Gap: ...


@dataclass(frozen=True)
class AttackedSites:
    attacked: Attacked
    sites: tuple[str, ...]
    min_cell: int
    real = masked = False

    @property
    def names(self) -> tuple[str, ...]:
        """A lone site's figures would repeat the overall ones."""
        return self.sites if len(self.sites) > 1 else ()

    def ask(self, site: int, request: Request[Any]) -> Any:
        return self._answer(request, (site,))

    def sum(self, request: Request[Any]) -> Any:
        return self._answer(request, tuple(range(len(self.sites))))

    def _answer(self, request: Request[Any], asked: Asked) -> Any:
        match request:
            case LossGap():
                return self.attacked.gap(asked)
            case Bin():
                return self.attacked.scored(request.view, request.scope, asked).histogram()
            case Vary():
                scored = self.attacked.scored(request.view, request.scope, asked)
                return scored.variation(request.influence)
            case OwnRisk():
                scored = self.attacked.scored(request.view, OVERALL, asked)
                return scored.risks(request.view.attack == "shokri", self.min_cell)[0]
        raise TypeError(f"an audit of a model trained elsewhere has no {type(request).__name__}")
