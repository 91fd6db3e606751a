"""What a section is built from, and what it is made of."""

from dataclasses import dataclass

from crossward.report.canvas import Chart
from crossward.report.comparison import Comparison
from crossward.report.exposure import Audit
from crossward.report.tables import Table
from crossward.results import Results


@dataclass(frozen=True)
class Material:
    results: Results
    comparison: Comparison
    audit: Audit

    def audited(self) -> list[str]:
        """The audited schemes, in reading order."""
        ordered = dict.fromkeys([*self.comparison.in_reading_order(), *self.audit.schemes])
        return [scheme for scheme in ordered if scheme in self.audit.schemes]


@dataclass(frozen=True)
class Definitions:
    entries: dict[str, str]


@dataclass(frozen=True)
class Notices:
    messages: list[str]


Block = str | Table | Chart | Definitions | Notices
"""A string is a paragraph. `templates/blocks.html` draws each kind."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
