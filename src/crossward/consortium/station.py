"""A real site at work: it checks, answers, masks, stores and logs each request."""

import json
import logging
from datetime import UTC, datetime
from typing import Any

import numpy as np

from crossward.codec import Malformed, decode, encode, plain, typed
from crossward.consortium.deliveries import Deliveries
from crossward.consortium.fixed_point import OutOfRange, to_words
from crossward.consortium.journal import Entry, Journal
from crossward.consortium.masks import Masks
from crossward.consortium.messages import REQUESTS, Answer, Envelope, digest
from crossward.consortium.policy import changes_state, is_own_part, objection
from crossward.consortium.site_folder import SiteFolder
from crossward.errors import Refusal
from crossward.protocol.evaluate import Selection, Spread, Total
from crossward.protocol.sites import Request
from crossward.protocol.train import Deliver, Train
from crossward.site.host import Host
from crossward.site.machine import Machine

_log = logging.getLogger(__name__)


class Station:
    def __init__(self, folder: SiteFolder, machine: Machine) -> None:
        self._agreement = agreement = folder.agreement()
        self._digest, self._folder = agreement.digest, folder
        folder.require_journal()
        identity, draws, cohort = folder.identity(), folder.draws(), folder.cohort()
        self._site = [member.id for member in agreement.roster].index(identity.id)
        self._masks = Masks(identity.private_key, [member.key for member in agreement.roster])
        secrets = [draws.secret * (n == self._site) for n in range(len(agreement.roster))]
        self._host = Host(
            cohort, agreement.plan, secrets, machine, entropy=draws.entropy, real=True
        )
        self._deliveries = Deliveries(folder, self._host, cohort, agreement, self._site)
        self._begun = folder.begun
        self._journal = Journal(folder.study / "journal.sqlite")
        self.failed = False
        # The same requests, with the same secrets, rebuild the state that a restart lost.
        for message in self._journal.requests():
            envelope = typed(decode(message), Envelope)
            self._answer(typed(envelope.request, REQUESTS[envelope.kind]))

    def close(self) -> None:
        self._journal.close()

    def handle(self, message: bytes) -> tuple[bytes, bool]:
        """The reply, and whether it is the last."""
        if self.failed:
            return self._refuse("failed"), True
        try:
            envelope: Envelope = typed(decode(message), Envelope)
            if envelope.agreement != self._digest:
                return self._refuse("unapproved"), False
            if envelope.mode == "end":
                self._note("the coordinator ended the study")
                return encode(Answer()), True
            if envelope.kind not in REQUESTS or not 0 <= envelope.number < 2**62:
                return self._refuse("off-plan"), False
            request = typed(envelope.request, REQUESTS[envelope.kind])
        except Malformed:
            return self._refuse("malformed"), False
        if envelope.number <= self._journal.last_number():
            stored = self._journal.get(envelope.number)
            if stored and stored.reply and stored.digest == digest(message):
                return stored.reply, False
            return self._refuse("number-used"), False
        if code := objection(request, envelope.mode, self._agreement):
            return self._refuse(code), False
        if isinstance(request, Total | Spread) and not self._may_answer(request.selection):
            return self._refuse("unmasked"), False
        try:
            return self._reply(envelope, request, message), False
        except Exception as error:
            # A full disk needs no traceback.
            bug = not isinstance(error, Refusal | OSError)
            what = f"Request {envelope.number} ({envelope.kind})"
            _log.error("%s failed: %s", what, error, exc_info=bug)
            # The state may be half changed. A restart rebuilds it from the journal.
            self.failed = True
            return self._refuse("out-of-range" if isinstance(error, OutOfRange) else "failed"), True

    def _may_answer(self, selection: Selection) -> bool:
        """Sums both with and without this site would show its part by difference."""
        left_out = selection.without == self._site
        if left_out and not self._host.hides_events(self._site):
            return False
        (self._folder.study / ("left-out" if left_out else "counted-in")).touch()
        return not (self._folder.study / ("counted-in" if left_out else "left-out")).exists()

    def _reply(self, envelope: Envelope, request: Request[Any], message: bytes) -> bytes:
        tree = plain(self._answer(request))
        if envelope.mode == "ask":
            answer, sent = Answer(reply=tree), f"in the clear: {json.dumps(tree, default=_size)}"
        else:
            layout, words = to_words(tree, len(self._agreement.roster))
            if self._agreement.masked:
                words = self._masks.apply(words, digest(message))
            answer = Answer(reply=layout, words=words.view(np.int64))
            form = "masked" if self._agreement.masked else "UNMASKED"
            form = "readable by the coordinator" if is_own_part(request) else form
            sent = f"{form}, for a sum: {json.dumps(layout)}" if len(words) else "no value"
        reply = encode(answer)
        self._begun.touch()
        kept = message if changes_state(request, self._agreement.plan) else None
        self._journal.add(envelope.number, Entry(digest(message), reply), kept, keep_replies=False)
        about = f" ({request.name}, round {request.round})" if isinstance(request, Train) else ""
        self._note(
            f"request {envelope.number}, {envelope.kind}{about}: {len(reply):,} bytes, {sent}"
        )
        return reply

    def _answer(self, request: Request[Any]) -> Any:
        if isinstance(request, Deliver):
            return self._deliveries.save_model(request)
        return self._host.answer(request, (self._site,))

    def _refuse(self, code: str) -> bytes:
        self._note(f"refused a request, sending only the code '{code}'")
        return encode(Answer(error=code))

    def _note(self, text: str) -> None:
        with (self._folder.path / "sent.log").open("a", encoding="utf-8") as log:
            log.write(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} {text}\n")


def _size(array: Any) -> Any:
    return array.tolist() if np.prod(array.shape) <= 400 else f"{list(array.shape)} numbers"
