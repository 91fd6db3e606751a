"""The coordinator's side of the packet protocol: one message and its reply for each site."""

import math
import secrets
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from crossward.consortium.flare.wire import BEAT_SECONDS, PIECE_BYTES, POLL_SECONDS, Kind, Packet

_NOTHING = Packet(Kind.NOTHING)


@dataclass
class _Letter:
    message: bytes
    ticket: bytes = field(default_factory=lambda: secrets.token_bytes(16))
    pieces: list[bytes] = field(default_factory=list)
    received: int = 0
    answered: bool = False

    def piece(self, offset: int) -> Packet:
        data = self.message[offset : offset + PIECE_BYTES]
        return Packet(Kind.PIECE, self.ticket, offset, len(self.message), data)


class Mailboxes:
    def __init__(self, sites: Sequence[str]) -> None:
        self._changed = threading.Condition()
        self._letters: dict[str, _Letter] = {}
        self._last_heard = dict.fromkeys(sites, -math.inf)
        # Receipts that may have been lost on their way: the site then sends its last piece again.
        self._receipts: dict[str, Packet] = {}

    def post(self, messages: dict[str, bytes]) -> None:
        with self._changed:
            self._letters = {site: _Letter(message) for site, message in messages.items()}
            self._changed.notify_all()

    def wait_for_replies(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: all(letter.answered for letter in self._letters.values()), seconds
            )

    def collect(self) -> dict[str, bytes]:
        """Take the complete replies, and withdraw the other messages."""
        with self._changed:
            letters, self._letters = self._letters, {}
        return {site: b"".join(each.pieces) for site, each in letters.items() if each.answered}

    def wait_until_receipts_arrive(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._receipts, seconds)

    def answer(self, site: str, request: bytes) -> bytes:
        """Answer a site's packet or, when no site is named, list those that may need a job."""
        if not site:
            since = time.monotonic() - 2 * BEAT_SECONDS
            return " ".join(name for name, at in self._last_heard.items() if at < since).encode()
        if site not in self._last_heard:
            return b""
        try:
            packet = Packet.decode(request)
        except ValueError:
            return b""
        with self._changed:
            self._last_heard[site] = time.monotonic()
            answer = self._answer(site, packet)
        return answer.encode()

    def _answer(self, site: str, packet: Packet) -> Packet:
        if packet.kind in (Kind.POLL, Kind.GOODBYE) and site in self._receipts:
            del self._receipts[site]
            self._changed.notify_all()
        if packet.kind is Kind.POLL:
            letter = self._changed.wait_for(lambda: self._unanswered(site), POLL_SECONDS)
            return letter.piece(0) if letter else _NOTHING
        receipt = self._receipts.get(site)
        if packet.kind is Kind.PUT and receipt and receipt.ticket == packet.ticket:
            return receipt
        letter = self._unanswered(site)
        if letter is None or letter.ticket != packet.ticket:
            return _NOTHING
        if packet.kind is Kind.FETCH:
            return letter.piece(packet.offset)
        return self._take(site, letter, packet) if packet.kind is Kind.PUT else _NOTHING

    def _take(self, site: str, letter: _Letter, packet: Packet) -> Packet:
        if packet.offset == 0:
            # A restarted site starts again: never splice its two replies.
            letter.pieces, letter.received = [], 0
        if packet.offset == letter.received and packet.data:
            letter.pieces.append(packet.data)
            letter.received += len(packet.data)
        receipt = Packet(Kind.RECEIVED, letter.ticket, letter.received, packet.total)
        if letter.received == packet.total:
            letter.answered = True
            self._receipts[site] = receipt
            self._changed.notify_all()
        return receipt

    def _unanswered(self, site: str) -> _Letter | None:
        letter = self._letters.get(site)
        return None if letter is None or letter.answered else letter
