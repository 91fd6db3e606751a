"""The coordinator's steps after setting up: enrol, run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crossward.consortium.agreement import Agreement
from crossward.consortium.files import Application, Invitation, read_model, write_model
from crossward.consortium.flare.enrolment import sign_request
from crossward.data.spelling import natural_order
from crossward.errors import Finding, Refusal, refuse_if_any
from crossward.folder import RESULTS, write_results
from crossward.plan import Plan
from crossward.progress import Listener, Progress
from crossward.resolve import Outline
from crossward.results import Results
from crossward.storage.destination import destination

if TYPE_CHECKING:
    from crossward.consortium.real_sites import Link

_UNMATCHED = Finding(
    "real-sites",
    "Each site's records stayed on its own machine. Patients who attend several sites cannot be "
    "matched: each counts once at every site, and is protected by each separately.",
)


def enrol(
    path: Path, plan_file: Path, requests: Sequence[Path], new: bool = False
) -> tuple[Agreement, list[Path]]:
    """Draws up the agreement, and writes an invitation for each site."""
    applications = [
        read_model(file, Application, "Ask the site to send it again.") for file in requests
    ]
    applications.sort(key=lambda application: natural_order(application.member.id))
    if len({a.member.id for a in applications}) < max(len(applications), 2):
        raise Refusal("A study needs two or more sites, each with one request of its own name.")
    plan = _for_every_site(Plan.read(plan_file))
    agreement = Agreement.draw_up(plan, Outline.of_plan(plan), [a.member for a in applications])
    if (path / "agreement.json").exists() and not new:
        earlier = current_agreement(path)
        # Renewing certificates must not end a study that is under way.
        if (earlier.plan, earlier.roster) == (agreement.plan, agreement.roster) and not _done(
            path, earlier
        ).exists():
            agreement = earlier
    invitations = []
    for application in applications:
        site = application.member.id
        grant = sign_request(path, site, application.certificate_request)
        invitations.append(path / f"{site}.invitation.json")
        write_model(invitations[-1], Invitation(agreement=agreement, grant=grant), private=False)
    keep_agreement(path, agreement)
    return agreement, invitations


def keep_agreement(path: Path, agreement: Agreement) -> None:
    write_model(path / "agreement.json", agreement)


def current_agreement(path: Path) -> Agreement:
    return read_model(path / "agreement.json", Agreement, "Run `crossward consortium enrol`.")


def run(path: Path, out: Path, overwrite: bool, patience: float, listener: Listener) -> Results:
    from crossward.consortium.flare.link import coordinator_link

    agreement = current_agreement(path)
    with destination(out, RESULTS, overwrite) as target:
        with coordinator_link(path, [member.id for member in agreement.roster]) as link:
            results = conduct(path, link, patience, listener)
        write_results(results, target)
    return results


def conduct(path: Path, link: "Link", patience: float, listener: Listener) -> Results:
    from crossward.consortium.journal import Journal
    from crossward.consortium.real_sites import RealSites
    from crossward.engine import run_study
    from crossward.site.machine import Machine

    agreement = current_agreement(path)
    journal = Journal(_done(path, agreement).with_name("journal.sqlite"))
    try:
        sites = RealSites(agreement, link, journal, patience)
        # On one thread, so that a resumed study's sums round as they did before.
        with Machine(1, "cpu"):
            results = run_study(agreement.plan, sites, Progress(listener))
        if not _done(path, agreement).exists():
            sites.end()
            _done(path, agreement).touch()
    finally:
        journal.close()
    return replace(results, findings=(_UNMATCHED, *results.findings))


def _done(path: Path, agreement: Agreement) -> Path:
    return path / f"study-{agreement.code[:9]}" / "done"


def _for_every_site(plan: Plan) -> Plan:
    """With no rows to look at, the plan itself must say what the sites hold."""
    task = plan.task or ("survival" if plan.time else "classification")
    images = Outline.of_plan(plan).images
    roles = (plan.outcome, plan.site, plan.patient, plan.time)
    features = [n for n in plan.features or plan.dictionary if n not in (*roles, *plan.exclude)]
    problems = []
    if not images and not (plan.outcome and features and set(features) <= set(plan.dictionary)):
        problems.append(
            "The plan must name its outcome, and hold every feature in its dictionary. Draft one "
            "from any site's file with `crossward plan`."
        )
    if task != "regression" and not plan.classes:
        problems.append('The plan must list the outcome\'s classes, as in classes = ["no", "yes"].')
    if loose := [
        n
        for n in plan.subgroups
        if n not in plan.dictionary or plan.dictionary[n].type != "category"
    ]:
        problems.append(
            f"Subgroups must be categories in the dictionary, and {', '.join(loose)} is not: each "
            "site would cut a number into bands of its own."
        )
    if plan.sites:
        problems.append("The plan simulates sites. Delete `sites` from it.")
    refuse_if_any(problems)
    used = {n: e for n, e in plan.dictionary.items() if n in (*features, *plan.subgroups)}
    outcome = plan.outcome or "label"
    return plan.changed(
        task=task, outcome=outcome, features=() if images else features, site=None, dictionary=used
    )
