"""Messages to the sites and their replies: `coordinator_link` at one end, `serve` at the other."""

import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from crossward.consortium.flare import configuration, enrolment, wire
from crossward.consortium.flare.home import Address, Home
from crossward.consortium.flare.mailboxes import Mailboxes
from crossward.consortium.flare.processes import Supervised, server_command, sole_use
from crossward.consortium.flare.serving import serve
from crossward.consortium.flare.wire import MOST_BYTES
from crossward.errors import Refusal, refuse_if_any

__all__ = ["MOST_BYTES", "Link", "coordinator_link", "serve"]

FAREWELL_SECONDS = 10.0
_MOST_FAILED_STARTS = 3
_STEADY_SECONDS = 60.0


class Link:
    def __init__(self, folder: Path, sites: Sequence[str]) -> None:
        self.mailboxes = Mailboxes(sites)
        self._sites = set(sites)
        server, admin = Home.of(folder, "server"), Home.of(folder, "admin")
        self._server = Supervised(server, server_command(server))
        self._dispatcher = Supervised(admin, [f"{configuration.PACKAGE}.dispatcher"])
        self._starts: list[float] = []

    def exchange(self, messages: dict[str, bytes], timeout: float) -> dict[str, bytes]:
        """Deliver each site its message, at least once; return the replies that came in time."""
        refuse_if_any(
            [f"{site} is not a site of this study." for site in messages if site not in self._sites]
            + [
                f"The message for {site} is over {MOST_BYTES:,} bytes: use a smaller model."
                for site, message in messages.items()
                if len(message) > MOST_BYTES
            ]
        )
        deadline = time.monotonic() + timeout
        self.mailboxes.post(messages)
        try:
            while (left := deadline - time.monotonic()) > 0:
                self.keep_running()
                if self.mailboxes.wait_for_replies(min(left, 0.5)):
                    break
        finally:
            replies = self.mailboxes.collect()
        return replies

    def keep_running(self) -> None:
        if not self._server.running:
            self._start_server()
        if not self._dispatcher.running:
            self._dispatcher.stop()
            self._dispatcher.home.clear()
            configuration.configure_admin(self._dispatcher.home)
            self._dispatcher.start()

    def stop(self) -> None:
        try:
            self._dispatcher.stop()
        finally:
            self._server.stop()

    def _start_server(self) -> None:
        home, now = self._server.home, time.monotonic()
        self._starts = [start for start in self._starts if start > now - _STEADY_SECONDS]
        if len(self._starts) >= _MOST_FAILED_STARTS:
            raise Refusal(f"FLARE's server keeps stopping: {home.log} says why.")
        self._starts.append(now)
        self.stop()
        _check_can_listen(home.address)
        home.clear()
        configuration.configure_server(home)
        self._server.start()


@contextmanager
def coordinator_link(folder: Path, sites: Sequence[str]) -> Iterator[Link]:
    """Run the coordinator's FLARE processes. Only these sites are ever given a job."""
    for site in sites:
        enrolment.check_site_name(site)
    enrolment.renew_coordinator(folder)
    home, link = Home.of(folder, "server"), Link(folder, sites)
    with sole_use(home), wire.answering(home, link.mailboxes.answer):
        try:
            link.keep_running()
            yield link
            # A site that missed the receipt for its final reply would wait on in vain.
            link.mailboxes.wait_until_receipts_arrive(FAREWELL_SECONDS)
        finally:
            link.stop()


def _check_can_listen(address: Address) -> None:
    """FLARE would go on trying in silence."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((address.host, address.port))
        except OSError as error:
            raise Refusal(
                f"The coordinator cannot listen on {address} ({error.strerror}): free the port, "
                "or set up with an address of this machine and a port that it may use."
            ) from error
