import numpy as np
import pytest
from opacus.accountants import PRVAccountant
from scipy.stats import norm

from crossward.dp.budget import Budget, Spending, multiplier_for
from crossward.dp.guarantee import Ceiling, lower_bound
from crossward.site.ledger import Ledger, Overspent

BUDGET = Budget(3.0, 1e-5)


def by_opacus(spending):
    accountant = PRVAccountant()
    accountant.history = [
        # Its accountant needs a rate below 1.
        (BUDGET.statistics_multiplier, 1 - 1e-9, 1),
        (BUDGET.intercept_multiplier, 1 - 1e-9, 1),
        (spending.multiplier, 1 / spending.steps_in_epoch, spending.steps),
    ]
    return accountant.get_epsilon(BUDGET.delta / 2, eps_error=0.005)


@pytest.mark.parametrize("steps", [4, 100])
def test_rounds_with_a_restart_between_cost_the_epsilon_of_all_their_steps(steps):
    ledger = Ledger(budget=BUDGET)
    for _ in range(10):
        ledger.spend_epochs("fedavg", "all", steps, epochs=1, planned=10)
        ledger = Ledger.model_validate_json(ledger.model_dump_json())
    ledger.spend_intercept("fedavg", "all")
    spending = ledger.models["fedavg"]["all"]
    assert spending.steps == 10 * steps
    assert 2.95 < BUDGET.spent(spending) <= 3
    assert BUDGET.spent(spending) == pytest.approx(by_opacus(spending), abs=0.015)
    with pytest.raises(Overspent):
        ledger.spend_epochs("fedavg", "all", steps, epochs=1, planned=99)
    with pytest.raises(Overspent):
        ledger.spend_intercept("fedavg", "all")


def test_the_ceiling_of_gaussian_noise_is_its_known_roc_curve():
    spending = Spending(steps_in_epoch=1, multiplier=5.0, steps=10)
    epsilons = np.linspace(0, 3, 41)
    ceiling = Ceiling(epsilons, np.array([BUDGET.delta_at(spending, e) for e in epsilons]))
    separation = np.sqrt(10 / 25 + BUDGET.statistics_multiplier**-2)
    for fpr in (0.001, 0.01, 0.1, 0.6):
        exact = norm.cdf(norm.ppf(fpr) + separation)
        assert exact <= ceiling.tpr(fpr) <= exact * 1.01


def test_the_lower_bound_by_hand():
    assert lower_bound(0.2, 0.01, 0.0) == pytest.approx(np.log(20))
    assert lower_bound(0.005, 0.01, 1e-5) == 0


@pytest.mark.parametrize(("epsilon", "steps", "epochs"), [(8, 1, 1), (0.1, 3, 30), (30, 8, 2)])
def test_noise_is_found_for_any_budget(epsilon, steps, epochs):
    budget = Budget(epsilon, 1e-5)
    spending = Spending(steps, multiplier_for(budget, steps, epochs), steps * epochs, 1)
    assert 0.98 * epsilon < budget.spent(spending) <= epsilon
