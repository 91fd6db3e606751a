"""A TCP relay on loopback that a test can cut and restore."""

import socket
import threading
from contextlib import suppress


class Cable:
    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._ends = []
        self._dead = set()
        self._is_cut = False
        self.port = self._listener.getsockname()[1]
        self.turned_away = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_cut = True
        while self._ends:
            _hang_up(self._ends.pop())

    def go_dead(self):
        """Swallow what the open connections carry, without telling either end."""
        self._dead.update(self._ends)

    def restore(self):
        self._is_cut = False

    def close(self):
        self.cut()
        _hang_up(self._listener)

    def _accept(self):
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, near):
        if self._is_cut:
            self.turned_away += 1
            _hang_up(near)
            return
        try:
            far = socket.create_connection(("127.0.0.1", self._server_port))
        except OSError:
            _hang_up(near)
            return
        self._ends += [near, far]
        for ends in ((near, far), (far, near)):
            threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._dead:
                    target.sendall(data)
        if source not in self._dead:
            _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
