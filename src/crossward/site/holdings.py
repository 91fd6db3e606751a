"""What fitting a scheme leaves at the sites, as plain data. Only simulated sites hand it over."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from crossward.protocol.runs import Models, Subset
from crossward.site.ledger import Ledger
from crossward.site.tracing import Trace


@dataclass(frozen=True)
class Holdings:
    kept: Models | None
    """The sites' own models, with their weights."""
    traces: list[tuple[int, Trace]]
    """Each with its site. They hold a signal for every audited row."""
    pages: list[tuple[int, Ledger]]
    """Under DP, each site's entries for the scheme."""

    @classmethod
    def joined(cls, parcels: Sequence[Self], subsets: list[Subset]) -> Self:
        kept = [own.kept for own in parcels if own.kept]
        return cls(
            Models.joined(kept).arranged(subsets) if kept else None,
            [trace for own in parcels for trace in own.traces],
            [page for own in parcels for page in own.pages],
        )
