"""A site's three steps: request, check, join."""

import re
from pathlib import Path

from crossward.consortium.agreement import SITE_ID, Agreement, Member
from crossward.consortium.approval import approval_page
from crossward.consortium.files import Application, Invitation, read_model, write_model
from crossward.consortium.flare.enrolment import install_certificate, request_certificate
from crossward.consortium.masks import public_key
from crossward.consortium.own_records import read_own_records
from crossward.consortium.site_folder import Draws, SiteFolder
from crossward.data.cohort import Cohort
from crossward.errors import Refusal, refuse_if_any
from crossward.storage.atomic import write_atomically


def request(path: Path, name: str) -> Path:
    """Makes the site's keys, and gives the file to send to the coordinator."""
    if not re.fullmatch(SITE_ID, name):
        raise Refusal(
            f"--name '{name}' must be lower-case letters, digits and hyphens, as in st-james."
        )
    key = public_key(SiteFolder(path).create(name).private_key)
    application = Application(
        member=Member(id=name, name=name, key=key),
        certificate_request=request_certificate(path, name),
    )
    target = path / f"{name}.request.json"
    write_model(target, application, private=False)
    return target


def check(
    path: Path, invitation_file: Path, data: Path, fingerprint: str
) -> tuple[Agreement, Cohort]:
    """Offline. Writes the page from which the site decides."""
    folder = SiteFolder(path)
    invitation = read_model(invitation_file, Invitation, "Ask the coordinator to send it again.")
    agreement, settings = invitation.agreement, folder.settings()
    site = _place_on_roster(folder, agreement)
    install_certificate(path, invitation.grant, fingerprint)
    refuse_if_any(settings.objections(agreement))
    cohort = read_own_records(data, agreement, site, settings.columns)
    folder.prepare(agreement, cohort, Draws())
    write_atomically(path / "approval.html", approval_page(agreement, site, cohort))
    return agreement, cohort


def join(path: Path, code: str, patience: float, jobs: int | None = None) -> Path:
    """Answers the coordinator until the study ends. Gives the folder of what the site got."""
    from crossward.consortium.flare.link import serve
    from crossward.consortium.station import Station
    from crossward.site.machine import Machine

    folder = SiteFolder(path)
    agreement = folder.agreement()
    if code.strip().lower() != agreement.code:
        raise Refusal(
            f"--approve is not the code of the last plan checked. Read {path / 'approval.html'}"
            ", and give the code on it if you approve."
        )
    refuse_if_any(folder.settings().objections(agreement))
    with Machine(jobs) as machine:
        station = Station(folder, machine)
        ended = serve(path, station.handle, patience)
        station.close()
    if station.failed:
        raise Refusal("A request failed, as shown above. Only an error code left this site.")
    if not ended:
        raise Refusal(
            f"No word from the coordinator in {patience:g} seconds. Nothing is lost: repeat this "
            "command to resume."
        )
    return folder.study


def _place_on_roster(folder: SiteFolder, agreement: Agreement) -> int:
    identity = folder.identity()
    roster = [(member.id, member.key) for member in agreement.roster]
    if (own := (identity.id, public_key(identity.private_key))) not in roster:
        raise Refusal(
            f"The invitation's roster does not hold '{identity.id}' with this site's key. Send "
            "the coordinator your request file again."
        )
    return roster.index(own)
