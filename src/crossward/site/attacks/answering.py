"""The requests that read an audit's kept scores."""

from typing import Any, Protocol

from crossward.protocol.audit import OVERALL, Bin, Gap, LossGap, OwnRisk, Scope, Vary, View
from crossward.site.attacks.tallying import Scored
from crossward.site.records import Asked

Reading = LossGap | Bin | Vary | OwnRisk


class Attacked(Protocol):
    def scored(self, view: View, scope: Scope, asked: Asked) -> Scored: ...

    def gap(self, asked: Asked) -> Gap: ...


def read_scores(attacked: Attacked, request: Reading, asked: Asked, min_cell: int) -> Any:
    match request:
        case LossGap():
            return attacked.gap(asked)
        case Bin():
            return attacked.scored(request.view, request.scope, asked).histogram()
        case Vary():
            return attacked.scored(request.view, request.scope, asked).variation(request.influence)
        case OwnRisk():
            scored = attacked.scored(request.view, OVERALL, asked)
            return scored.risks(request.view.attack == "shokri", min_cell)[0]
