"""A site's side of the packet protocol: fetch a message, handle it, send the reply."""

import time
from collections.abc import Callable
from pathlib import Path

from crossward.consortium.flare import configuration, enrolment, wire
from crossward.consortium.flare.home import Home
from crossward.consortium.flare.processes import Supervised, site_command, sole_use
from crossward.consortium.flare.wire import MOST_BYTES, PIECE_BYTES, Kind, Packet
from crossward.errors import Refusal

# A link can fail without either end being told, so a client that gets nowhere is replaced.
FIRST_ANSWER_SECONDS = 180.0
NEXT_ANSWER_SECONDS = 45.0
_RESTART_SECONDS = 5.0
_GOODBYE_SECONDS = 2.0


def serve(folder: Path, handler: Callable[[bytes], tuple[bytes, bool]], patience: float) -> bool:
    """Answer messages until a final reply is delivered (True) or none comes in time (False)."""
    home = Home.of(folder, "site")
    client = Supervised(home, site_command(home, enrolment.enrolled_name(folder)))
    with sole_use(home):
        line = _Line(client, patience)
        try:
            while True:
                first = line.call(Packet(Kind.POLL))
                message = _fetch(line, first)
                if message is None:
                    continue
                reply, is_final = handler(message)
                if _deliver(line, first.ticket, reply) and is_final:
                    wire.ask(home, "", Packet(Kind.GOODBYE).encode(), _GOODBYE_SECONDS)
                    return True
        except _OutOfPatience:
            return False
        finally:
            client.stop()


class _OutOfPatience(Exception):
    pass


class _Line:
    """Calls to the coordinator, repeated through as many FLARE clients as it takes."""

    def __init__(self, client: Supervised, patience: float) -> None:
        self._client = client
        self._patience = patience
        self._started = self._replace_at = float("-inf")
        self.renew_patience()

    def renew_patience(self) -> None:
        self._give_up_at = time.monotonic() + self._patience

    def call(self, packet: Packet) -> Packet:
        request = packet.encode()
        self._replace_at = max(self._replace_at, time.monotonic() + NEXT_ANSWER_SECONDS)
        while (left := self._give_up_at - time.monotonic()) > 0:
            self._keep_client_running()
            raw = wire.ask(self._client.home, "", request, min(left, wire.CALL_SECONDS))
            try:
                answer = Packet.decode(raw)
            except ValueError:
                time.sleep(0.2)
            else:
                self._replace_at = time.monotonic() + NEXT_ANSWER_SECONDS
                return answer
        raise _OutOfPatience

    def _keep_client_running(self) -> None:
        now = time.monotonic()
        healthy = self._client.running and now < self._replace_at
        if healthy or now < self._started + _RESTART_SECONDS:
            return
        self._client.stop()
        self._client.home.clear()
        configuration.configure_site(self._client.home)
        self._client.start()
        self._started, self._replace_at = now, now + FIRST_ANSWER_SECONDS


def _fetch(line: _Line, first: Packet) -> bytes | None:
    """The message that starts with this piece; None if there is none, or it was withdrawn."""
    pieces, received, piece = [], 0, first
    while piece.kind is Kind.PIECE and (piece.offset, piece.total) == (received, first.total):
        if len(piece.data) != min(PIECE_BYTES, first.total - received):
            break
        line.renew_patience()
        pieces.append(piece.data)
        received += len(piece.data)
        if received == first.total:
            return b"".join(pieces)
        piece = line.call(Packet(Kind.FETCH, first.ticket, received, first.total))
    return None


def _deliver(line: _Line, ticket: bytes, reply: bytes) -> bool:
    """Whether the coordinator still wanted this reply. If not, it will ask again."""
    if len(reply) > MOST_BYTES:
        raise Refusal(f"This site's reply is over {MOST_BYTES:,} bytes: use a smaller model.")
    for start in range(0, max(len(reply), 1), PIECE_BYTES):
        line.renew_patience()
        data = reply[start : start + PIECE_BYTES]
        receipt = line.call(Packet(Kind.PUT, ticket, start, len(reply), data))
        if receipt.kind is not Kind.RECEIVED or receipt.offset != start + len(data):
            return False
    return True
