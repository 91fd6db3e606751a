"""`Sites` over a link to real ones. Nothing but sums and the sites' own figures is stored."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from crossward.codec import Malformed, decode, encode, typed
from crossward.consortium.agreement import Agreement
from crossward.consortium.fixed_point import from_words
from crossward.consortium.journal import Entry, Journal
from crossward.consortium.messages import CODES, Answer, Envelope, digest, reply_type
from crossward.errors import Refusal
from crossward.protocol.sites import Reply, Request

_FAREWELL_SECONDS = 30.0


class Link(Protocol):
    def exchange(self, messages: dict[str, bytes], timeout: float) -> dict[str, bytes]:
        """The replies that came in time."""


class RealSites:
    """The engine's requests follow from the replies so far, so a rerun reads the journal back."""

    real = True

    def __init__(self, agreement: Agreement, link: Link, journal: Journal, patience: float) -> None:
        self._agreement, self._link, self._journal = agreement, link, journal
        self._digest, self._patience, self._number = agreement.digest, patience, -1
        self.names = tuple(member.name for member in agreement.roster)
        self.masked = agreement.masked

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        return self._send("ask", [site], request)

    def sum(self, request: Request[Reply]) -> Reply:
        return self._send("sum", range(len(self.names)), request)

    def end(self) -> None:
        """Lets the sites stop. One that misses this stops when its patience runs out."""
        message = encode(Envelope(self._digest, self._number + 1, "end"))
        self._link.exchange({m.id: message for m in self._agreement.roster}, _FAREWELL_SECONDS)

    def _send(self, mode: Any, sites: Sequence[int], request: Request[Reply]) -> Reply:
        self._number += 1
        message = encode(
            Envelope(self._digest, self._number, mode, type(request).__name__, request)
        )
        stored = self._journal.get(self._number)
        if stored and stored.digest != digest(message):
            raise Refusal(
                "This study cannot resume: its requests differ from those in its journal. Use the "
                "Crossward version and the machine that began it, or start again with enrol --new."
            )
        try:
            if stored and stored.reply:
                return typed(decode(stored.reply), reply_type(request))
            answers = self._collect(sites, message)
            tree = answers[0].reply if mode == "ask" else _total(answers)
            reply: Reply = typed(tree, reply_type(request))
        except Malformed as error:
            raise Refusal(
                f"A reply to request {self._number} cannot be used: {error}. Check that every site "
                "runs the same Crossward version."
            ) from None
        self._journal.add(self._number, Entry(digest(message), encode(tree)))
        return reply

    def _collect(self, sites: Sequence[int], message: bytes) -> list[Answer]:
        members = [self._agreement.roster[site] for site in sites]
        replies = self._link.exchange({member.id: message for member in members}, self._patience)
        if away := [member.name for member in members if member.id not in replies]:
            raise Refusal(
                f"No answer from {', '.join(away)} in {self._patience:g} seconds. Nothing is lost: "
                "once they have joined again, repeat this command to resume."
            )
        answers: list[Answer] = [typed(decode(replies[member.id]), Answer) for member in members]
        if errors := [(m.name, a.error) for m, a in zip(members, answers, strict=True) if a.error]:
            raise Refusal(*(f"{name} {CODES.get(code, CODES['failed'])}." for name, code in errors))
        return answers


def _total(answers: list[Answer]) -> Any:
    first = answers[0]
    try:
        if any(answer.reply != first.reply for answer in answers):
            raise ValueError
        words = np.sum(
            [answer.words.view(np.uint64) for answer in answers], axis=0, dtype=np.uint64
        )
        return from_words(first.reply, np.asarray(words))
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Malformed("the sites' parts of the sum differ in shape") from None
