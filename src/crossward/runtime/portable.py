"""A fitted scheme, or a parcel of one, in a form that can leave the process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from crossward.codec import decode, encode, typed
from crossward.site.holdings import Holdings
from crossward.site.host import Host
from crossward.site.tracing import Trace
from crossward.training.agenda import Agenda
from crossward.training.fitted import Fitted


@dataclass(frozen=True)
class Portable:
    """It holds signals of single patients, so it is as confidential as the rows."""

    scheme: str
    fitted: Fitted
    holdings: Holdings

    @classmethod
    def of(cls, host: Host, scheme: str, fitted: Fitted) -> Self:
        """To be taken straight after `fit`."""
        return cls(scheme, fitted, host.holdings(scheme, fitted.models))

    @classmethod
    def joined(cls, parcels: Sequence[Self], agenda: Agenda) -> Self:
        fitted = Fitted.joined([own.fitted for own in parcels], agenda)
        holdings = Holdings.joined([own.holdings for own in parcels], fitted.models.subsets)
        return cls(parcels[0].scheme, fitted, holdings)

    @classmethod
    def from_bytes(cls, message: bytes) -> Self:
        return typed(decode(message), cls)

    def to_bytes(self) -> bytes:
        return encode(self)

    @classmethod
    def from_pieces(cls, pieces: Iterator[bytes]) -> Self:
        whole = cls.from_bytes(next(pieces))
        whole.holdings.traces.extend(typed(decode(piece), tuple[int, Trace]) for piece in pieces)
        return whole

    def to_pieces(self) -> Iterator[bytes]:
        """Encoding copies, and the traces grow with the rows: so each goes by itself."""
        yield replace(self, holdings=replace(self.holdings, traces=[])).to_bytes()
        yield from map(encode, self.holdings.traces)

    def settle(self, host: Host) -> Fitted:
        """Stands in for `fit`. The host must have the same data, plan and entropy."""
        host.absorb(self.scheme, self.holdings)
        return self.fitted
