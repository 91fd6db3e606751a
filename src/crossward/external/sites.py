"""Answers the audit's requests from scores that are already in this process."""

from dataclasses import dataclass
from typing import Any

from crossward.protocol.sites import Request
from crossward.site.attacks.answering import Attacked, Reading, read_scores
from crossward.site.records import Asked

MODEL = "external"
"""Stands in the tables' `scheme` column, so that they can be joined to a study's."""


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
        assert isinstance(request, Reading)
        return read_scores(self.attacked, request, asked, self.min_cell)
