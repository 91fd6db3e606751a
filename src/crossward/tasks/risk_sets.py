"""The sums of Cox's partial likelihood, within strata and with Efron's (1977) treatment of ties."""

import numpy as np

from crossward.arrays import Floats, Ints
from crossward.tasks.base import Truth

# Running sums span the strata, so a weight below this would vanish in their rounding.
_LOWEST_LOG_WEIGHT = -22.0
_VALUES_AT_ONCE = 2**14


class RiskSets:
    """Each event has one risk set. Of d tied events, the k-th counts the d at 1 - k/d."""

    def __init__(self, scores: Floats, truth: Truth) -> None:
        self._order = _latest_first(truth)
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
        self._before = count = np.r_[0, self._event.cumsum()]
        """[n] is the number of events among the first n rows."""
        self._tied = count[self._tie_start[self._event]], count[self._tie_end[self._event]]
        """For each event, the range of events tied with it."""
        self._fraction = (np.arange(count[-1]) - self._tied[0]) / (self._tied[1] - self._tied[0])
        self._size = np.maximum(self._sums(self._weight[:, None])[:, 0], 1e-12)
        """Like `_fraction`, for each of `event_rows`."""

    @property
    def event_rows(self) -> Ints:
        return self._order[self._event]

    def event_losses(self) -> Floats:
        """Minus the partial log-likelihood of each of `event_rows`."""
        return np.log(self._size) - self._log_weight[self._event]

    def expected_events(self) -> Floats:
        """Each row's cumulative hazard at its own time. Minus its event, this is the gradient."""
        return self.exposure_to(np.ones((self._event.sum(), 1)))[:, 0]

    def exposure_to(self, values: Floats) -> Floats:
        """For each row, the sum over `event_rows` of its share of the risk set times `values`."""
        per_weight = values / self._size[:, None]
        hazard, discount = _running(per_weight), _running(per_weight * self._fraction[:, None])
        so_far = hazard[self._before[self._stratum_end]] - hazard[self._before[self._tie_start]]
        so_far[self._event] -= discount[self._tied[1]] - discount[self._tied[0]]
        exposure = np.empty_like(so_far)
        exposure[self._order] = self._weight[:, None] * so_far
        return exposure

    def tie_means(self, values: Floats) -> Floats:
        """One value for each of `event_rows`, replaced by its mean over the events tied with it."""
        _, starts, tie, counts = np.unique(
            self._tie[self._event], return_index=True, return_inverse=True, return_counts=True
        )
        return (np.add.reduceat(values, starts) / counts[:, None])[tie]

    def means(self, values: Floats) -> Floats:
        """The weighted mean of [rows, columns] in the risk set of each of `event_rows`."""
        weighted = values.take(self._order, axis=0) * self._weight[:, None]
        return self._sums(weighted) / self._size[:, None]

    def baseline_hazards(self) -> Floats:
        """What each of `event_rows` adds to the cumulative hazard of a row whose score is 0."""
        return np.exp(-self._highest[self._event]) / self._size

    def _sums(self, weighted: Floats) -> Floats:
        """Over the risk set of each of `event_rows`."""
        everyone = _running(weighted)
        sums = everyone[self._tie_end[self._event]] - everyone[self._stratum_start[self._event]]
        if (later := np.flatnonzero(self._fraction)).size:
            events, (first, last) = _running(weighted[self._event]), self._tied
            sums[later] -= self._fraction[later, None] * (
                events[last[later]] - events[first[later]]
            )
        return sums


def _latest_first(truth: Truth) -> Ints:
    """By stratum, then by time from the latest, then by row. `np.lexsort` takes thrice as long."""
    rows = len(truth.quantity)
    rank = np.unique(-truth.quantity, return_inverse=True)[1]
    by_time = np.sort(rank * rows + np.arange(rows)) % max(rows, 1)
    keys = truth.stratum[by_time].astype(np.int64) * rows + np.arange(rows)
    return by_time[np.sort(keys) % max(rows, 1)]


def _running(values: Floats) -> Floats:
    """[n] is the sum of the first n."""
    sums = np.empty((len(values) + 1, values.shape[1]))
    sums[0], sums[1:] = 0, values
    # NumPy goes down one column at a time, which is slow unless the rows stay in the cache.
    step = max(_VALUES_AT_ONCE // values.shape[1], 64)
    for start in range(0, len(values), step):
        block = sums[start : start + step + 1]
        block.cumsum(axis=0, out=block)
    return sums
