"""A site's record of the privacy that each model has cost. It refuses to overspend."""

from dataclasses import replace

from pydantic import BaseModel

from crossward.dp.budget import Budget, Spending, multiplier_for


class Overspent(RuntimeError):
    pass


class Ledger(BaseModel):
    """Plain data, so that a site can store it and go on from it."""

    budget: Budget
    models: dict[str, dict[str, Spending]] = {}
    """By scheme, then by run."""
    allowed: dict[str, int] = {}
    """The epochs that each scheme's noise was set for."""

    def spend_epochs(
        self, scheme: str, run: str, steps_in_epoch: int, epochs: int, planned: int
    ) -> Spending:
        """Called before the data is touched. The first call fixes the `planned` epochs."""
        allowed = self.allowed.setdefault(scheme, planned)
        fresh = Spending(steps_in_epoch, multiplier_for(self.budget, steps_in_epoch, allowed))
        before = self.models.setdefault(scheme, {}).get(run, fresh)
        steps = before.steps + epochs * steps_in_epoch
        if before.steps_in_epoch != steps_in_epoch or steps > allowed * steps_in_epoch:
            raise Overspent(f"more training of {scheme} ({run}) would exceed the budget")
        self.models[scheme][run] = replace(before, steps=steps)
        return self.models[scheme][run]

    def spend_intercept(self, scheme: str, run: str) -> None:
        before = self.models.setdefault(scheme, {}).get(run, Spending(1, 1.0))
        if before.intercepts:
            raise Overspent(f"a second intercept for {scheme} ({run}) would exceed the budget")
        self.models[scheme][run] = replace(before, intercepts=1)

    def page(self, scheme: str) -> "Ledger":
        """A copy of one scheme's entries."""
        return Ledger(
            budget=self.budget,
            models={name: dict(runs) for name, runs in self.models.items() if name == scheme},
            allowed={name: epochs for name, epochs in self.allowed.items() if name == scheme},
        )

    def absorb(self, page: "Ledger") -> None:
        """Books training that was done elsewhere. No run may be booked twice."""
        for scheme, runs in page.models.items():
            allowed = self.allowed.setdefault(scheme, page.allowed[scheme])
            booked = self.models.setdefault(scheme, {})
            if (page.budget, page.allowed[scheme]) != (self.budget, allowed):
                raise Overspent(f"{scheme} was trained under another budget")
            if twice := sorted(booked.keys() & runs.keys()):
                raise Overspent(f"a second training of {scheme} ({twice[0]}) exceeds the budget")
            booked |= runs

    def strike(self, scheme: str) -> None:
        """Only for a replica, whose entries are booked by the ledger that absorbs them."""
        self.models.pop(scheme, None)
        self.allowed.pop(scheme, None)
