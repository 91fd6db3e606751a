"""One data set, split by site and run as the real thing: separate processes on loopback."""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from crossward.consortium import coordinator
from crossward.consortium.agreement import Agreement, Member
from crossward.consortium.masks import public_key
from crossward.consortium.site_folder import Draws, SiteFolder
from crossward.data.cohort import Cohort
from crossward.errors import Finding
from crossward.progress import Listener
from crossward.randomness import simulated_secret
from crossward.resolve import Outline
from crossward.results import Results

_PATIENCE = 600.0
_REHEARSED = Finding(
    "rehearsal", "This was a rehearsal: every site ran on one machine, with secrets from the seed."
)


def share_out(cohort: Cohort, root: Path) -> Agreement:
    """Gives each site a folder under `root` with only its own rows, as `check` would leave it."""
    folders = [SiteFolder(root / f"site-{n + 1}") for n in range(len(cohort.site_names))]
    roster = [
        Member(
            id=folder.path.name,
            name=name,
            key=public_key(folder.create(folder.path.name).private_key),
        )
        for folder, name in zip(folders, cohort.site_names, strict=True)
    ]
    plan = cohort.plan.changed(outcome=cohort.outcome_name, task=cohort.task)
    agreement = Agreement.draw_up(plan, Outline.of(cohort), roster)
    for site, folder in enumerate(folders):
        rules = f"secure_sums_only = {str(not agreement.exposures).lower()}\nsmallest_cell = 1\n"
        (folder.path / "site.toml").write_text(rules)
        folder.prepare(
            agreement, cohort.of_site(site), Draws(secret=simulated_secret(plan.seed, site))
        )
    (root / "coordinator").mkdir(mode=0o700, exist_ok=True)
    coordinator.keep_agreement(root / "coordinator", agreement)
    return agreement


def certify(root: Path, agreement: Agreement) -> None:
    from crossward.consortium.flare import enrolment

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    fingerprint = enrolment.create_authority(root / "coordinator", "localhost", port)
    for member in agreement.roster:
        request = enrolment.request_certificate(root / member.id, member.id)
        grant = enrolment.sign_request(root / "coordinator", member.id, request)
        enrolment.install_certificate(root / member.id, grant, fingerprint)


def start_site(folder: Path, agreement: Agreement) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "crossward", "consortium", "join", str(folder)]
    options = ["--approve", agreement.code, "--patience", str(_PATIENCE), "--jobs", "1"]
    return subprocess.Popen(command + options, stdout=subprocess.DEVNULL)


def rehearse(cohort: Cohort, listener: Listener) -> Results:
    from crossward.consortium.flare.link import coordinator_link

    with tempfile.TemporaryDirectory(prefix="crossward-") as scratch, ExitStack() as running:
        root = Path(scratch)
        agreement = share_out(cohort, root)
        certify(root, agreement)
        for member in agreement.roster:
            site = running.enter_context(start_site(root / member.id, agreement))
            running.callback(site.terminate)
        with coordinator_link(root / "coordinator", [m.id for m in agreement.roster]) as link:
            results = coordinator.conduct(root / "coordinator", link, _PATIENCE, listener)
    findings = (_REHEARSED, *cohort.findings, *results.findings[1:])
    return replace(results, findings=findings, flow=cohort.flow)
