"""Where one FLARE party keeps its files, and the address that it was given."""

import ipaddress
import os
import re
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from crossward.errors import Refusal
from crossward.storage.atomic import write_atomically
from crossward.storage.documents import read_document, reading, write_document

LOOPBACK = "127.0.0.1"
HOME_VARIABLE = "CROSSWARD_FLARE_HOME"


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def checked_address(host: str, port: int | str) -> Address:
    if not re.fullmatch(r"[0-9]{1,5}", str(port)) or not 0 < int(port) < 65536:
        raise Refusal(f"{port!r} is not a port: give a number from 1 to 65535.")
    if host.lower().rstrip(".") == "localhost" or host == "::1":
        host = LOOPBACK
    if not _names_one_machine(host):
        raise Refusal(
            f"{host!r} cannot be the coordinator's address: give the host name or IPv4 address "
            "at which the sites reach it."
        )
    return Address(host, int(port))


def _names_one_machine(host: str) -> bool:
    try:
        return not ipaddress.IPv4Address(host).is_unspecified
    except ValueError:
        # A name ends in a label that starts with a letter: "0" would mean every interface.
        return re.fullmatch(r"([A-Za-z0-9-]{1,63}\.)*[A-Za-z][A-Za-z0-9-]{0,62}", host) is not None


@dataclass(frozen=True)
class Home:
    """A FLARE workspace. Only `startup`, with the keys and the address, outlives a run."""

    path: Path

    @classmethod
    def of(cls, folder: Path, party: Literal["server", "admin", "site"]) -> "Home":
        return cls(folder.resolve() / "flare" / party)

    @classmethod
    def of_this_process(cls) -> "Home":
        return cls(Path(os.environ[HOME_VARIABLE]))

    @property
    def startup(self) -> Path:
        return self.path / "startup"

    @property
    def local(self) -> Path:
        return self.path / "local"

    @property
    def log(self) -> Path:
        return self.path.with_suffix(".log")

    @property
    def address(self) -> Address:
        path = self.startup / "address.json"
        with reading(path, "Repeat `crossward consortium setup`, or at a site `check`."):
            stored = read_document(path)
            return Address(stored["host"], stored["port"])

    def set_address(self, address: Address) -> None:
        write_document(self._made("startup/address.json"), asdict(address), private=True)

    def write(self, name: str, text: str) -> None:
        write_private(self._made(name), text)

    def _made(self, name: str) -> Path:
        """The file's path, in folders that are private."""
        for private in (self.path.parent, self.path, (self.path / name).parent):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name

    def clear(self) -> None:
        """Forget the last run: FLARE would take a killed one's job to be running for good."""
        for entry in self.path.iterdir():
            if not entry.is_dir():
                entry.unlink()
            elif entry != self.startup:
                shutil.rmtree(entry)


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, text, private=True)
