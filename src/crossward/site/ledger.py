"""A site's record of the privacy that each model has cost. It refuses to overspend."""

from dataclasses import replace

from pydantic import BaseModel

from crossward.dp.budget import Budget, Spending, multiplier_for


class Overspent(RuntimeError):
    pass


class Ledger(BaseModel):
    """Plain data, so that a site can store it and go on from it."""

    budget: Budget
    epochs: int
    """The most that one model may train here."""
    models: dict[str, dict[str, Spending]] = {}
    """By scheme, then by run."""

    def spend(
        self, scheme: str, run: str, steps_in_epoch: int, epochs: int = 0, intercepts: int = 0
    ) -> Spending:
        """Called before the data is touched."""
        runs = self.models.setdefault(scheme, {})
        multiplier = multiplier_for(self.budget, steps_in_epoch, self.epochs)
        before = runs.get(run, Spending(steps_in_epoch, multiplier))
        steps, intercepts = before.steps + epochs * steps_in_epoch, before.intercepts + intercepts
        changed = before.steps_in_epoch != steps_in_epoch
        if changed or steps > self.epochs * steps_in_epoch or intercepts > 1:
            raise Overspent(f"{scheme} ({run}) would exceed epsilon {self.budget.epsilon:g}")
        runs[run] = replace(before, steps=steps, intercepts=intercepts)
        return runs[run]
