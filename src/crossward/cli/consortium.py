"""`crossward consortium`: three commands for a coordinator, three for a site, and a rehearsal."""

import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from crossward.cli.display import progress_bar, show_results
from crossward.cli.interruption import unwind_fully_on_ctrl_c
from crossward.cli.options import Out, Overwrite, given, with_plan_options
from crossward.errors import Refusal
from crossward.plan import Plan

app = typer.Typer(no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(help="Your own private folder for the consortium.")]
Patience = Annotated[float, typer.Option(min=1, help="Seconds of silence before a resumable stop.")]
_COORDINATOR, _SITE = "For the coordinator", "For a site"


@app.callback()
def consortium() -> None:
    """Run a study across real sites, with no record leaving its own."""
    if not (find_spec("nvflare") and find_spec("cryptography")):
        raise Refusal(
            "This needs the extra `consortium`. In Crossward's environment, run "
            "pip install 'cryptography>=43' 'nvflare>=2.9,<2.10'"
        )
    # So that a service manager's stop unwinds, and takes FLARE's processes with it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    unwind_fully_on_ctrl_c()


@app.command(rich_help_panel=_COORDINATOR)
def setup(
    folder: Folder,
    host: Annotated[str, typer.Option(help="The name or address at which sites reach you.")],
    port: Annotated[int, typer.Option(min=1, max=65535, help="The one port to listen on.")] = 8002,
) -> None:
    """1. Make the consortium's certificate authority."""
    from crossward.consortium.flare.enrolment import create_authority

    fingerprint = create_authority(folder, host, port)
    typer.echo(
        f"Give each site this fingerprint, by another route than its invitation:\n{fingerprint}"
    )


@app.command(rich_help_panel=_COORDINATOR)
def enrol(
    folder: Folder,
    plan: Annotated[Path, typer.Argument(help="The plan, with a data dictionary.")],
    requests: Annotated[list[Path], typer.Argument(help="Every site's request file.")],
    new: Annotated[
        bool, typer.Option("--new", help="Start afresh, even on the same plan.")
    ] = False,
) -> None:
    """2. Fix the plan and the roster, and write each site's invitation."""
    from crossward.consortium import coordinator

    agreement, invitations = coordinator.enrol(folder, plan, requests, new)
    for reason in agreement.exposures:
        typer.echo(f"Every site must consent to this: {reason}")
    typer.echo("Send each site its own file:\n" + "\n".join(map(str, invitations)))
    typer.echo(f"The approval code is {agreement.code}")


@app.command(rich_help_panel=_COORDINATOR)
def run(folder: Folder, out: Out, overwrite: Overwrite = False, patience: Patience = 3600) -> None:
    """3. Run the study, or resume it."""
    from crossward.consortium import coordinator

    with progress_bar() as listener:
        results = coordinator.run(folder, out, overwrite, patience, listener)
    show_results(results, out)


@app.command(rich_help_panel=_SITE)
def request(
    folder: Folder, name: Annotated[str, typer.Option(help="The site's name, such as st-james.")]
) -> None:
    """1. Make this site's keys, and a request to send to the coordinator."""
    from crossward.consortium import hospital

    typer.echo(f"Send {hospital.request(folder, name)} to the coordinator. It holds no secret.")
    typer.echo(f"Your own rules and column names go in {folder / 'site.toml'}.")


@app.command(rich_help_panel=_SITE)
def check(
    folder: Folder,
    invitation: Annotated[Path, typer.Argument(help="The file from the coordinator.")],
    data: Annotated[Path, typer.Argument(help="This site's own table or images.")],
    fingerprint: Annotated[str, typer.Option(help="The coordinator's, got by another route.")],
) -> None:
    """2. Check your file against the plan, offline, and write the page to approve."""
    from crossward.consortium import hospital

    _, cohort = hospital.check(folder, invitation, data, fingerprint)
    for finding in cohort.findings:
        typer.echo(f"Check: {finding}")
    typer.echo(
        f"{len(cohort.patient):,} rows fit the plan. Read {folder / 'approval.html'} to decide."
    )


@app.command(rich_help_panel=_SITE)
def join(
    folder: Folder,
    approve: Annotated[str, typer.Option(help="The code on the approval page.")],
    patience: Patience = 86_400,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use; all if left out.")] = None,
) -> None:
    """3. Approve the plan, and take part until the study ends."""
    from crossward.consortium import hospital

    study = hospital.join(folder, approve, patience, jobs)
    typer.echo(f"The study has ended. Its final models are in {study / 'models'}.")


@app.command()
@with_plan_options
def rehearse(
    data: Annotated[list[Path], typer.Argument(help="As for `crossward study`.")],
    out: Out,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Split one data set by site, and run the real thing as separate processes on loopback."""
    from crossward.consortium import rehearsal
    from crossward.data.load import load_cohort
    from crossward.folder import RESULTS, write_results
    from crossward.storage.destination import destination

    if data[0].suffix.lower() == ".toml":
        plan = Plan.read(data[0], **given(settings))
    else:
        plan = Plan.of(data=data, **given(settings))
    with destination(out, RESULTS, overwrite) as target, progress_bar() as listener:
        results = rehearsal.rehearse(load_cohort(plan), listener)
        write_results(results, target)
    show_results(results, out)
