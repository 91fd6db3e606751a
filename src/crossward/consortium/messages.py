"""The envelopes in which requests and replies travel, and the closed list of requests."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal, get_args

from crossward.protocol import audit, derive, describe, evaluate, private, train
from crossward.protocol.sites import Request

ASKED = (
    *(describe.Describe, describe.Profile, train.Train, train.Deliver),
    *(evaluate.Summarise, evaluate.Baseline, audit.OwnRisk, private.Spent),
)
"""Answered in the clear: the site's own summary figures, and training where the plan says so."""
SUMMED = (
    *(describe.Adopt, describe.Count, describe.Tally, train.Train, train.Forget),
    *(train.Validate, train.Mark, train.Contrast, derive.Derive, derive.Diagnose),
    *(evaluate.Score, evaluate.Total, evaluate.Spread, private.Residuals),
    *(audit.Observe, audit.Attack, audit.Bin, audit.Vary, audit.LossGap),
)
REQUESTS: dict[str, type[Request[Any]]] = {kind.__name__: kind for kind in ASKED + SUMMED}

# Error text can hold patients' values, so a site sends only one of these.
CODES = {
    "malformed": "could not read the request; check that both run the same Crossward version",
    "unapproved": "has approved another agreement; it must check and approve the current one",
    "off-plan": "refused a request that its approved plan does not cover",
    "unmasked": "refused to send its own part unmasked",
    "number-used": "has answered another request under that number; start again with enrol --new",
    "out-of-range": "has a value that is too large or not finite, and cannot be summed securely",
    "failed": "failed while answering; its own log has the cause",
}


@dataclass(frozen=True)
class Envelope:
    agreement: str
    number: int
    mode: Literal["ask", "sum", "end"]
    kind: str = ""
    request: Any = None


@dataclass(frozen=True)
class Answer:
    error: str | None = None
    reply: Any = None
    """For a sum, only its layout."""
    words: Any = None


def digest(message: bytes) -> bytes:
    return hashlib.sha256(message).digest()


def reply_type(request: Request[Any]) -> Any:
    (base,) = type(request).__orig_bases__  # type: ignore[attr-defined]
    return get_args(base)[0]
