"""Names and numbers, written the same way in every output."""

import math
from collections.abc import Callable, Sequence

from crossward.plan import Plan
from crossward.report.estimates import Estimate

SCHEMES = {
    "alone": "each site trains on its own patients",
    "pooled": "a benchmark that needs all records in one place",
    "average": "the sites' models are averaged once",
    "ensemble": "each site trains a model, and their predictions are averaged",
    "transfer": "one model passes once from site to site",
    "cyclic": "one model goes round the sites repeatedly",
    "fedavg": "the sites' models are averaged every round",
    "fedprox": "models are averaged every round, and each site stays near the average",
    "scaffold": "models are averaged every round, corrected for each site's drift",
    "fedadam": "the server takes adaptive steps from the sites' averaged updates",
    "personalised": "the shared model is adapted at each site",
    "newton": "a regression is fitted from the sites' summed derivatives",
}
OBSERVERS = {
    "outsider": "an outsider who holds the released model",
    "insider": "a participating site",
    "coalition": "a coalition of all sites but one",
    "server": "the coordinating server",
    "server_secure": "the server under secure aggregation",
}
ATTACKS = {
    "loss": "guesses that the patients whom the model fits best were in its training data",
    "shokri": "learns, class by class, how predictions for members and non-members differ",
    "lira": "tests each patient against models trained with and without that patient",
    "rmia": "compares the model's confidence in a patient with that of reference models",
    "best": "is the strongest attack or combination, chosen on runs that it is not scored on",
}
METRICS = {
    "auc": "AUC",
    "c_index": "C-index",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "r2": "R\N{SUPERSCRIPT TWO}",
    "accuracy": "accuracy",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier": "Brier score",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "net_benefit": "net benefit",
}
MOST_NAMES = 8

Format = Callable[[float], str]


def decimal(value: float) -> str:
    # A fourth place keeps a small gain, or an interval's end, from reading as exactly zero.
    places = 4 if 0.00005 <= abs(value) < 0.0005 else 3
    if abs(value) >= 1000:
        return significant(value)
    return f"{value:z.{places}f}".replace("-", "\N{MINUS SIGN}")


def significant(value: float) -> str:
    """For a figure in the data's own units, whose size is not known in advance."""
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:z.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def rounded_up(bound: float, places: int) -> float:
    """An upper bound must not be shown as less than it is."""
    return math.ceil(round(bound * 10**places, 6)) / 10**places


def signed(value: float) -> str:
    return ("+" if value >= 0.00005 else "") + decimal(value)


def per_hundred(rate: float) -> str:
    return f"{100 * rate:z.{2 if 0 < rate < 0.005 else 1}f}"


def percent(rate: float) -> str:
    return per_hundred(rate) + "%"


def interval(estimate: Estimate, write: Format = decimal) -> str:
    return f"{write(estimate.low)} to {write(estimate.high)}" if estimate.has_interval else ""


def with_interval(estimate: Estimate, write: Format = decimal) -> str:
    bounds = f"95% interval {interval(estimate, write)}" if estimate.has_interval else "no interval"
    return f"{write(estimate.value)} ({bounds})"


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)


def listed_or_counted(names: Sequence[str], plural: str) -> str:
    return listed(names) if len(names) <= MOST_NAMES else f"{len(names)} {plural}"


def site_list(sites: Sequence[str]) -> str:
    """A bare number would read as a count."""
    return listed_or_counted([f"site {s}" if s.isdigit() else s for s in sites], "sites")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def heading(metric: str) -> str:
    return capitalised(METRICS[metric])


def at_horizon(plan: Plan) -> str:
    return f" by {plan.time} = {plan.horizon:g}" if plan.horizon else ""


def observer_name(observer: str) -> str:
    return OBSERVERS.get(observer, f"the observer {observer}")
