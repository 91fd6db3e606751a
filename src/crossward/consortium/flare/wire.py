"""The packets between a site and the coordinator, and the Unix socket to and from FLARE."""

import os
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import IntEnum

from crossward.consortium.flare.home import Home

MOST_BYTES = 1 << 30
# Messages travel in pieces, so that every call is short and a lost one is cheap to repeat.
PIECE_BYTES = 2 << 20
MOST_PACKET_BYTES = PIECE_BYTES + 1024
POLL_SECONDS = 2.0
CALL_SECONDS = 30.0
BEAT_SECONDS = 2.0

_HEADER = struct.Struct(">B16sQQ")
_LENGTH = struct.Struct(">I")


class Kind(IntEnum):
    """The site always speaks first, and the coordinator answers."""

    BEAT = 1  # The site's job is alive.
    POLL = 2  # Answered by a message's first PIECE, or soon by NOTHING.
    FETCH = 3  # Answered by the PIECE at `offset`.
    PUT = 4  # A piece of the reply, answered by RECEIVED with the count of bytes so far.
    GOODBYE = 5
    PIECE = 6
    RECEIVED = 7
    NOTHING = 8  # There is no message, or this ticket's is no longer awaited.


@dataclass(frozen=True)
class Packet:
    kind: Kind
    ticket: bytes = bytes(16)
    offset: int = 0
    total: int = 0
    data: bytes = b""

    def encode(self) -> bytes:
        return _HEADER.pack(self.kind, self.ticket, self.offset, self.total) + self.data

    @classmethod
    def decode(cls, raw: bytes) -> "Packet":
        if len(raw) < _HEADER.size:
            raise ValueError("a packet is too short")
        kind, ticket, offset, total = _HEADER.unpack_from(raw)
        data = raw[_HEADER.size :]
        if total > MOST_BYTES or offset + len(data) > total:
            raise ValueError("a message is too long")
        return cls(Kind(kind), ticket, offset, total, data)


def ask(home: Home, site: str, request: bytes, seconds: float = CALL_SECONDS) -> bytes:
    """The answer of the process that listens in `home`; empty if there is none in time."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, _socket_path(home) as path:
            connection.settimeout(seconds)
            connection.connect(path)
            _send(connection, site.encode())
            _send(connection, request)
            return _receive(connection)
    except OSError:
        return b""


@contextmanager
def answering(home: Home, answer: Callable[[str, bytes], bytes]) -> Iterator[None]:
    """Answer each `ask` in a thread of its own."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.settimeout(CALL_SECONDS)
            with suppress(OSError):
                site = _receive(self.request).decode()
                _send(self.request, answer(site, _receive(self.request)))

    class Server(socketserver.ThreadingUnixStreamServer):
        daemon_threads = True
        request_queue_size = 256

    with _socket_path(home) as path:
        (home.startup / "socket").unlink(missing_ok=True)
        server = Server(path, Handler)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            (home.startup / "socket").unlink(missing_ok=True)


@contextmanager
def _socket_path(home: Home) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so go by way of its open folder."""
    folder = os.open(home.startup, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/socket"
    finally:
        os.close(folder)


def _send(connection: socket.socket, frame: bytes) -> None:
    connection.sendall(_LENGTH.pack(len(frame)) + frame)


def _receive(connection: socket.socket) -> bytes:
    (length,) = _LENGTH.unpack(_exactly(connection, _LENGTH.size))
    if length > MOST_PACKET_BYTES:
        raise ConnectionError("a frame is too long")
    return _exactly(connection, length)


def _exactly(connection: socket.socket, length: int) -> bytes:
    parts = []
    while length:
        parts.append(connection.recv(length))
        if not parts[-1]:
            raise ConnectionError("the other process has gone")
        length -= len(parts[-1])
    return b"".join(parts)
