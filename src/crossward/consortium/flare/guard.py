"""How every FLARE process starts: `python -m ...guard MODULE ARGUMENTS`.

It ties the process to its parent and confines it to loopback and the coordinator's address,
before FLARE is even imported.
"""

import fcntl
import os
import runpy
import socket
import ssl
import sys
import threading
import time
from typing import Any

from crossward.consortium.flare.home import LOOPBACK, Home
from crossward.consortium.flare.wire import MOST_PACKET_BYTES

PARENT_VARIABLE = "CROSSWARD_FLARE_PARENT"
HANDSHAKE_SECONDS = 30.0
_HEADERS_BYTES = 1 << 20


def confine_to(host: str) -> None:
    """Make Python refuse to look up, bind, connect or send to any other host."""
    allowed = {LOOPBACK, "localhost", host}

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg"):
            if arguments[0].family == socket.AF_UNIX or arguments[1] is None:
                return
            target = arguments[1][0]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
            target = arguments[0]
        else:
            return
        if target not in allowed:
            raise PermissionError(f"Crossward refused {event} for {target!r}")

    sys.addaudithook(check)


def _die_with(parent: int) -> None:
    # The kernel's parent-death signal would come when the starting thread ends, which is too soon.
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _free_loopback_port(_resources: object) -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def _correct_flare(host: str) -> None:
    from nvflare.fuel.f3.drivers import net_utils, socket_conn, tcp_driver
    from nvflare.private.fed import authenticator

    class Listener(tcp_driver.TcpStreamServer):  # type: ignore[misc]
        server_address: tuple[str, int]
        daemon_threads = True
        request_queue_size = 128

        def server_bind(self) -> None:
            # FLARE asks for every interface unless the server has a loopback name.
            self.server_address = (self.server_address[0] or host, self.server_address[1])
            if self.ssl_context:
                # Left to `accept`, one silent stranger would keep every site out.
                self.socket.do_handshake_on_connect = False
            super().server_bind()

        def finish_request(self, request: socket.socket, peer: tuple[str, int]) -> None:
            if isinstance(request, ssl.SSLSocket):
                request.settimeout(HANDSHAKE_SECONDS)
                try:
                    request.do_handshake()
                except OSError as error:
                    print(f"Refused a connection from {peer[0]}: {error}")
                    return
                request.settimeout(None)
            super().finish_request(request, peer)

    # FLARE would connect a socket to an outside address, and try ports on every interface.
    replace(authenticator, "_get_client_ip", lambda: LOOPBACK)
    replace(net_utils, "get_open_tcp_port", _free_loopback_port)
    replace(tcp_driver, "TcpStreamServer", Listener)
    replace(socket_conn, "MAX_FRAME_SIZE", MOST_PACKET_BYTES + _HEADERS_BYTES)


def replace(owner: object, name: str, value: object) -> None:
    """Replace a private part of FLARE, and stop if this version has none of that name."""
    if not hasattr(owner, name):
        raise RuntimeError(f"This version of FLARE has no {name}: install nvflare 2.9.")
    setattr(owner, name, value)


def main() -> None:
    home = Home.of_this_process()
    parent = int(os.environ[PARENT_VARIABLE])
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    # Held until this process ends, which is how its owner knows that all of them have.
    fcntl.flock(os.open(home.path.with_suffix(".running"), os.O_CREAT, 0o600), fcntl.LOCK_SH)
    os.umask(0o077)
    confine_to(home.address.host)
    _correct_flare(home.address.host)
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
