"""The printable page from which a site decides: what leaves, and who sees it."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from crossward.consortium.agreement import SENDS_OWN_MODEL, STAYS_AT_SITE, Agreement
from crossward.data.cohort import Cohort


def approval_page(agreement: Agreement, site: int, cohort: Cohort) -> str:
    loader = PackageLoader("crossward.consortium")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    plan = agreement.plan
    return environment.get_template("approval.html").render(
        agreement=agreement,
        plan=plan,
        own=agreement.roster[site],
        rows=len(cohort.patient),
        patients=int(cohort.patient.max()) + 1,
        findings=[finding.message for finding in cohort.findings],
        leaving=what_leaves(agreement),
        settings=plan.to_toml(),
    )


def what_leaves(agreement: Agreement) -> list[tuple[str, str]]:
    """(What, who sees it)."""
    plan, schemes = agreement.plan, agreement.plan.schemes or ()
    summed = "Only the sum over all sites" if agreement.masked else "Yours, and the sum"
    cells = f"Groups of under {plan.min_cell} patients are left out."
    public = "The coordinator, and readers of the report"
    averaged = [name for name in schemes if name not in (*SENDS_OWN_MODEL, "alone", "newton")]
    own = [name for name in schemes if name in SENDS_OWN_MODEL]
    kept = [name for name in schemes if name in STAYS_AT_SITE]
    items = [
        (
            True,
            f"Your counts of patients, rows and events, and the names of your categories. {cells}",
            public,
        ),
        (not plan.epsilon, f"Each feature's mean, spread or shares at your site. {cells}", public),
        (
            not plan.epsilon,
            "For each model, sums of each feature, for scaling.",
            f"{summed}: the coordinator. Every site gets the scaling",
        ),
        (
            bool(plan.epsilon),
            "Noisy counts of your patients and of their values' sizes; and for each model, "
            "`alone`'s too, a noisy sum of its errors.",
            "The coordinator",
        ),
        (
            bool(averaged),
            f"In {', '.join(averaged)}: your update to each model, every round.",
            f"{summed}: the coordinator. Every site gets the models",
        ),
        (
            "newton" in schemes,
            "In newton: gradients and Hessians, which hold sums of products of features.",
            f"{summed}: the coordinator. Every site gets the models",
        ),
        (
            bool(own),
            f"In {', '.join(own)}: your site's own models.",
            "The coordinator and every site",
        ),
        (
            True,
            "Sums of losses every round, and histograms of predictions and of attack scores. "
            "One site with very few events may be left out of the histograms of predictions.",
            f"{summed}: the coordinator",
        ),
        (
            "alone" in schemes or "ensemble" in schemes,
            "For models of your rows only: their counts of rows, their losses and their settings.",
            "The coordinator",
        ),
        (
            bool(kept),
            f"The models of {', '.join(kept)} that are your own.",
            "Nobody: they stay here",
        ),
        (True, f"Your site's performance and privacy figures, with intervals. {cells}", public),
        (
            bool(plan.horizon),
            "Your baseline hazard at the horizon, for each final model.",
            "Whoever holds that model",
        ),
    ]
    return [(what, who) for applies, what, who in items if applies]
