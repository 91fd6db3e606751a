"""Requests and replies by number, on disk before they are acted on. It is how a study resumes."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crossward.errors import Refusal


class Entry(NamedTuple):
    digest: bytes
    reply: bytes | None


class Journal:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(path, timeout=1)
        try:
            # The lock is held until the process ends, so no two commands share a journal.
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS entries"
                "(number INTEGER PRIMARY KEY, digest BLOB, request BLOB, reply BLOB); COMMIT;"
            )
        except sqlite3.DatabaseError as error:
            raise Refusal(
                f"{path} cannot be used ({error}). Is this command already running?"
            ) from None

    def get(self, number: int) -> Entry | None:
        query = "SELECT digest, reply FROM entries WHERE number = ?"
        row = self._database.execute(query, (number,)).fetchone()
        return Entry(*row) if row else None

    def last_number(self) -> int:
        return self._database.execute("SELECT coalesce(max(number), -1) FROM entries").fetchone()[0]

    def add(
        self, number: int, entry: Entry, request: bytes | None = None, keep_replies: bool = True
    ) -> None:
        with self._database:
            if not keep_replies:
                last = (self.last_number(),)
                self._database.execute("UPDATE entries SET reply = NULL WHERE number = ?", last)
            row = (number, entry.digest, request, entry.reply)
            self._database.execute("INSERT INTO entries VALUES (?, ?, ?, ?)", row)

    def requests(self) -> Iterator[bytes]:
        query = "SELECT request FROM entries WHERE request IS NOT NULL ORDER BY number"
        yield from (request for (request,) in self._database.execute(query))

    def close(self) -> None:
        self._database.close()
