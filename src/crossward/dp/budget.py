"""How one model's (epsilon, delta) is spent at one site, by dp-accounting's PLD accountant.

The library takes a second to import, so a study without DP must not load it.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from scipy.special import ndtri

if TYPE_CHECKING:
    from dp_accounting import DpEvent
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

    def event(self, spending: Spending) -> "DpEvent":
        import dp_accounting

        gaussian = dp_accounting.GaussianDpEvent
        step = dp_accounting.PoissonSampledDpEvent(
            1 / spending.steps_in_epoch, gaussian(spending.multiplier)
        )
        counted = [
            (gaussian(self.statistics_multiplier), 1),
            (gaussian(self.intercept_multiplier), spending.intercepts),
            (step, spending.steps),
        ]
        events = [dp_accounting.SelfComposedDpEvent(event, n) for event, n in counted if n]
        return dp_accounting.ComposedDpEvent(events)

    def fresh_accountant(self) -> "PLDAccountant":
        from dp_accounting.pld import PLDAccountant

        return PLDAccountant(value_discretization_interval=self.epsilon / _GRID_STEPS)


@cache
def multiplier_for(budget: Budget, steps_in_epoch: int, epochs: int) -> float:
    """The least noise with which this much training, and one intercept, stays in budget."""
    import dp_accounting

    def spending(multiplier: float) -> Spending:
        return Spending(steps_in_epoch, multiplier, steps_in_epoch * epochs, 1)

    # The central limit theorem's answer is close, and the accountant is slow for little noise.
    too_little = 1 / math.sqrt(math.log1p(steps_in_epoch / epochs / _whole(budget) ** 2))
    while budget.spent(spending(too_little)) <= budget.epsilon:
        too_little *= 0.8
    return dp_accounting.calibrate_dp_mechanism(
        budget.fresh_accountant,
        lambda multiplier: budget.event(spending(multiplier)),
        budget.epsilon,
        budget.delta / 2,
        dp_accounting.LowerEndpointAndGuess(too_little, 1.3 * too_little),
        tol=0.002 * too_little,
    )


@cache
def _whole(budget: Budget) -> float:
    import dp_accounting

    return dp_accounting.get_sigma_gaussian(budget.epsilon, budget.delta / 2)


@cache
def _accountant(budget: Budget, spending: Spending) -> "PLDAccountant":
    return budget.fresh_accountant().compose(budget.event(spending))
