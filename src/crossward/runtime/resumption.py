"""Decides whether a folder's checkpoints are this study's, and keeps the draws that they share."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crossward.codec import decode, encode, typed
from crossward.data.checks.run import check
from crossward.data.cohort import Cohort
from crossward.plan import Plan
from crossward.randomness import fresh_secret
from crossward.runtime.fingerprint import draws_sites, fingerprint
from crossward.storage.checkpoints import RECORD
from crossward.storage.destination import Destination

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Record:
    fingerprint: str
    began_empty: bool
    entropies: list[int]
    """One for each epsilon: behind DP's splits and noisy descriptions."""
    site: NDArray[np.int64] | None
    """Each row's simulated site, where DP drew it."""


class Resumption:
    def __init__(self, target: Destination, cohort: Cohort, plan: Plan) -> None:
        self.checkpoints, self._folder = target.checkpoints, target.claim.folder
        own, stored = fingerprint(cohort, plan), self._stored()
        self._stale = stored is not None and stored.fingerprint != own
        self._begun = stored is not None and not self._stale
        if stored and self._begun:
            target.check(stored.began_empty)
            kept = len(self.checkpoints.names()) - 1
            _log.warning("Resuming the study in %s. Checkpoints kept: %d.", self._folder, kept)
            self._record = stored
            self.cohort = cohort if stored.site is None else _with_sites(cohort, stored.site)
        else:
            target.check()
            # Never the stale study's: the same noise on other data would show the difference.
            entropies = [fresh_secret() for _ in plan.epsilon or [None]]
            site = cohort.site if draws_sites(plan) else None
            self._record = _Record(own, not target.claim.contents(), entropies, site)
            self.cohort = cohort
        self.entropies = self._record.entropies

    def begin(self) -> None:
        """Called before each fit, and no sooner, so that a refused command discards nothing."""
        if self._begun:
            return
        if self._stale:
            _log.warning(
                "Starting afresh: the unfinished study in %s had other data, settings or software.",
                self._folder,
            )
        self.checkpoints.discard()
        self.checkpoints.write(RECORD, [encode(self._record)])
        self._begun = True

    def _stored(self) -> _Record | None:
        if not self.checkpoints.has(RECORD):
            return None
        with self.checkpoints.read(RECORD) as pieces:
            return typed(decode(next(pieces)), _Record)


def _with_sites(cohort: Cohort, site: NDArray[np.int64]) -> Cohort:
    """Some checks look at the sites, so their findings are made again."""
    restored, outdated = replace(cohort, site=site), check(cohort)
    kept = [finding for finding in cohort.findings if finding not in outdated]
    return replace(restored, findings=(*kept, *check(restored)))
