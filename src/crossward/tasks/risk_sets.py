"""The sums of Cox's partial likelihood, within strata and with Efron's (1977) treatment of ties."""

import numpy as np

from crossward.arrays import Floats, Ints
from crossward.tasks.base import Truth

# Running sums span the strata, so a weight below this would vanish in their rounding.
_LOWEST_LOG_WEIGHT = -22.0


class RiskSets:
    """Each event has one risk set. Of d tied events, the k-th counts the d at 1 - k/d."""

    def __init__(self, scores: Floats, truth: Truth) -> None:
        self._order = np.lexsort((-truth.quantity, truth.stratum))
        stratum, time = truth.stratum[self._order], truth.quantity[self._order]
        new_stratum = np.diff(stratum, prepend=-1) != 0
        new_time = new_stratum | (np.diff(time, prepend=0) != 0)
        self._tie = np.cumsum(new_time) - 1
        starts = np.flatnonzero(new_stratum)
        own = np.cumsum(new_stratum) - 1
        self._stratum_start, self._stratum_end = starts[own], np.r_[starts[1:], len(own)][own]
        ties = np.flatnonzero(new_time)
        self._tie_start, self._tie_end = ties[self._tie], np.r_[ties[1:], len(own)][self._tie]

        ordered = scores[self._order].astype(np.float64)
        self._highest = np.maximum.reduceat(ordered, starts)[own] if len(own) else ordered
        self._log_weight = np.maximum(ordered - self._highest, _LOWEST_LOG_WEIGHT)
        self._weight = np.exp(self._log_weight)
        self._event = truth.outcome[self._order] == 1
        count = _running(self._event)
        tied = count[self._tie_end] - count[self._tie_start]
        self._fraction = (count[:-1] - count[self._tie_start]) / np.maximum(tied, 1) * self._event
        self._size = np.maximum(self._sums(np.ones((len(own), 1)))[:, 0], 1e-12)

    @property
    def event_rows(self) -> Ints:
        return self._order[self._event]

    def event_losses(self) -> Floats:
        """Minus the partial log-likelihood of each of `event_rows`."""
        return (np.log(self._size) - self._log_weight)[self._event]

    def expected_events(self) -> Floats:
        """Each row's cumulative hazard at its own time. Minus its event, this is the gradient."""
        return self.exposure_to(np.ones((self._event.sum(), 1)))[:, 0]

    def exposure_to(self, values: Floats) -> Floats:
        """For each row, the sum over `event_rows` of its share of the risk set times `values`."""
        per_weight = np.zeros((len(self._order), values.shape[1]))
        per_weight[self._event] = values / self._size[self._event, None]
        hazard, discount = _running(per_weight), _running(per_weight * self._fraction[:, None])
        so_far = hazard[self._stratum_end] - hazard[self._tie_start]
        own_tie = (discount[self._tie_end] - discount[self._tie_start]) * self._event[:, None]
        exposure = np.empty_like(per_weight)
        exposure[self._order] = self._weight[:, None] * (so_far - own_tie)
        return exposure

    def tie_means(self, values: Floats) -> Floats:
        """One value for each of `event_rows`, replaced by its mean over the events tied with it."""
        _, starts, tie, counts = np.unique(
            self._tie[self._event], return_index=True, return_inverse=True, return_counts=True
        )
        return (np.add.reduceat(values, starts) / counts[:, None])[tie]

    def means(self, values: Floats) -> Floats:
        """The weighted mean of [rows, columns] in the risk set of each of `event_rows`."""
        return (self._sums(values[self._order]) / self._size[:, None])[self._event]

    def baseline_hazards(self) -> Floats:
        """What each of `event_rows` adds to the cumulative hazard of a row whose score is 0."""
        return (np.exp(-self._highest) / self._size)[self._event]

    def _sums(self, values: Floats) -> Floats:
        weighted = values * self._weight[:, None]
        everyone, events = _running(weighted), _running(weighted * self._event[:, None])
        at_risk = everyone[self._tie_end] - everyone[self._stratum_start]
        return at_risk - self._fraction[:, None] * (events[self._tie_end] - events[self._tie_start])


def _running(values: np.typing.NDArray[np.generic]) -> Floats:
    """[n] is the sum of the first n."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]))
    np.cumsum(values, axis=0, out=sums[1:])
    return sums
