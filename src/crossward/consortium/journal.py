"""Requests and replies by number, on disk before they are acted on. It is how a study resumes."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from crossward.errors import Refusal
from crossward.storage.documents import FORMAT_VERSION, check_format

_DAMAGED = "Restore it, or start a new study with enrol --new."
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Is this command already running?",
    **dict.fromkeys(
        (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE),
        "Free some space, and repeat the command to resume.",
    ),
}


class Entry(NamedTuple):
    digest: bytes
    reply: bytes | None


class Journal:
    """Version 0.1.0 left the format at 0, and its entries have no checksums."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        with self._as_refusals():
            self._database = database = sqlite3.connect(path, timeout=1)
            # The lock is held until the process ends, so no two commands share a journal.
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            (stored,) = database.execute("PRAGMA user_version").fetchone()
            check_format(path, stored or FORMAT_VERSION)
            database.executescript(
                "PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS entries"
                "(number INTEGER PRIMARY KEY, digest BLOB, request BLOB, reply BLOB);"
                "CREATE TABLE IF NOT EXISTS checksums"
                "(number INTEGER PRIMARY KEY, of_request INTEGER, of_reply INTEGER);"
                f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    def get(self, number: int) -> Entry | None:
        query = "SELECT digest, reply, of_reply FROM entries LEFT JOIN checksums USING (number)"
        with self._as_refusals():
            row = self._database.execute(f"{query} WHERE number = ?", (number,)).fetchone()
        return Entry(row[0], row[1] and self._checked(*row[1:])) if row else None

    def last_number(self) -> int:
        query = "SELECT coalesce(max(number), -1) FROM entries"
        with self._as_refusals():
            return self._database.execute(query).fetchone()[0]

    def add(
        self, number: int, entry: Entry, request: bytes | None = None, keep_replies: bool = True
    ) -> None:
        with self._as_refusals(), self._database:
            if not keep_replies:
                last = (self.last_number(),)
                self._database.execute("UPDATE entries SET reply = NULL WHERE number = ?", last)
            row = (number, entry.digest, request, entry.reply)
            self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", row)
            checksums = [zlib.crc32(message or b"") for message in (request, entry.reply)]
            self._database.execute("REPLACE INTO checksums VALUES (?, ?, ?)", (number, *checksums))

    def requests(self) -> Iterator[bytes]:
        query = (
            "SELECT request, of_request FROM entries LEFT JOIN checksums USING (number) "
            "WHERE request IS NOT NULL ORDER BY number"
        )
        with self._as_refusals():
            yield from (self._checked(*row) for row in self._database.execute(query))

    def close(self) -> None:
        self._database.close()

    def _checked(self, message: bytes, checksum: int | None) -> bytes:
        if not isinstance(message, bytes) or checksum not in (None, zlib.crc32(message)):
            raise Refusal(f"{self._path} is damaged: an entry's checksum differs. {_DAMAGED}")
        return message

    @contextmanager
    def _as_refusals(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0), _DAMAGED)
            raise Refusal(f"{self._path} cannot be used ({error}). {remedy}") from None
