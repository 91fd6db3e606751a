"""How one model's (epsilon, delta) is spent at one site, by dp-accounting's PLD accountant.

The library takes a second to import, so a study without DP must not load it.
"""

import math
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from scipy.special import ndtri

if TYPE_CHECKING:
    from dp_accounting.pld import PLDAccountant

# Shares of the squared signal-to-noise ratio of a Gaussian that would spend the whole budget.
_FOR_STATISTICS = 0.10
_FOR_INTERCEPT = 0.04
# The accountant rounds pessimistically; this costs under 0.3% of epsilon.
_GRID_STEPS = 3000


@dataclass(frozen=True)
class Spending:
    """A ledger's entry for one model. The site's noisy statistics count against every model."""

    steps_in_epoch: int
    multiplier: float
    steps: int = 0
    intercepts: int = 0


@dataclass(frozen=True)
class Budget:
    """Half of delta covers naming a category that one patient tipped over the threshold."""

    epsilon: float
    delta: float

    @property
    def statistics_multiplier(self) -> float:
        return _whole(self) / math.sqrt(_FOR_STATISTICS)

    @property
    def intercept_multiplier(self) -> float:
        return _whole(self) / math.sqrt(_FOR_INTERCEPT)

    def naming_margin(self, columns: int) -> float:
        """In standard deviations: noise passes it in any of the columns with chance delta / 2."""
        return float(-ndtri(self.delta / 2 / max(columns, 1)))

    def spent(self, spending: Spending) -> float:
        return float(_accountant(self, spending).get_epsilon(self.delta / 2))

    def delta_at(self, spending: Spending, epsilon: float) -> float:
        return float(_accountant(self, spending).get_delta(epsilon)) + self.delta / 2


@cache
def multiplier_for(budget: Budget, steps_in_epoch: int, epochs: int) -> float:
    """The least noise with which this much training, and one intercept, stays in budget."""
    from scipy.optimize import brentq

    def excess(multiplier: float) -> float:
        spending = Spending(steps_in_epoch, multiplier, steps_in_epoch * epochs, 1)
        return budget.spent(spending) - budget.epsilon

    # The central limit theorem's answer is close, and the accountant is slow for little noise.
    too_little = 1 / math.sqrt(math.log1p(steps_in_epoch / epochs / _whole(budget) ** 2))
    while excess(too_little) <= 0:
        too_little *= 0.8
    # The library's own search would work out every term afresh at each try, and repeat tries.
    enough, tolerance = 1.3 * too_little, 0.002 * too_little
    while excess(enough) > 0:
        too_little, enough = enough, enough + 2 * (enough - too_little)
    multiplier = float(brentq(excess, too_little, enough, xtol=tolerance))
    while excess(multiplier) > 0:
        multiplier += tolerance
    return multiplier


@cache
def _whole(budget: Budget) -> float:
    import dp_accounting

    return dp_accounting.get_sigma_gaussian(budget.epsilon, budget.delta / 2)


@lru_cache(maxsize=64)
def _accountant(budget: Budget, spending: Spending) -> "PLDAccountant":
    from dp_accounting import GaussianDpEvent, PoissonSampledDpEvent

    accountant = deepcopy(_before_training(budget, spending.intercepts))
    step = PoissonSampledDpEvent(1 / spending.steps_in_epoch, GaussianDpEvent(spending.multiplier))
    return accountant.compose(step, spending.steps) if spending.steps else accountant


@cache
def _before_training(budget: Budget, intercepts: int) -> "PLDAccountant":
    """What the noisy statistics and the intercepts spend."""
    from dp_accounting import GaussianDpEvent
    from dp_accounting.pld import PLDAccountant

    accountant = PLDAccountant(value_discretization_interval=budget.epsilon / _GRID_STEPS)
    accountant.compose(GaussianDpEvent(budget.statistics_multiplier))
    if intercepts:
        accountant.compose(GaussianDpEvent(budget.intercept_multiplier), intercepts)
    return accountant
