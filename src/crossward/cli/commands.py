"""The commands. Heavy imports wait inside them, so that `--help` is quick."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

import crossward
from crossward.cli import consortium
from crossward.cli.audit import audit
from crossward.cli.display import progress_bar, show_results
from crossward.cli.export import export
from crossward.cli.options import Out, Overwrite, given, with_plan_options
from crossward.errors import Refusal
from crossward.storage.atomic import write_output

app = typer.Typer(
    help=crossward.__doc__,
    no_args_is_help=True,
    add_completion=False,
    # Typer's tracebacks can print local variables, which here hold patients' values.
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from crossward.runtime.build import BUILD

        typer.echo(f"Crossward {BUILD}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
@with_plan_options
def study(
    data: Annotated[
        list[Path], typer.Argument(help="A table, one table a site, an .npz, or a plan.toml.")
    ],
    out: Out,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Compare ways of collaborating at each site, and audit what they reveal."""
    _run(data[0] if len(data) == 1 else data, out, overwrite, given(settings))


@app.command()
def demo(
    name: Annotated[
        str, typer.Argument(help="cancer (no network), or heart (downloads four hospitals' files).")
    ] = "cancer",
    out: Out = Path("crossward-demo"),
    overwrite: Overwrite = False,
) -> None:
    """Run a study on public data."""
    from crossward.data.examples import example

    frame, settings = example(name)
    _run(frame, out, overwrite, settings)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A saved model, such as RESULTS/models/fedavg.")],
    data: Annotated[Path, typer.Argument(help="The new rows or images.")],
    out: Annotated[Path, typer.Option(help="The CSV to write.")],
    site: Annotated[
        str | None, typer.Option(help="The site whose own model, or baseline hazard, to use.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Apply a saved model, preprocessing included, to a new file."""
    from crossward.folder import csv_text

    _spare_the_data(out, [data])
    table = crossward.predict(model, data, site=site)
    write_output(out, csv_text(table), overwrite)
    typer.echo(f"Wrote {len(table):,} predictions to {out}")


app.command()(export)


@app.command()
def paper(
    out: Annotated[Path, typer.Option(help="The folder to write. The same command resumes in it.")],
    data: Annotated[
        Path | None,
        typer.Option(
            help="CIFAR-10's binary archive, its folder or an .npz. Else it is downloaded."
        ),
    ] = None,
    only: Annotated[str, typer.Option(help="Only these runs, such as pooled,audit.")] = "",
    rounds: Annotated[int | None, typer.Option(help="Cut every run short at this round.")] = None,
    seed: Annotated[int, typer.Option(help="Fixes every random choice.")] = 0,
    table: Annotated[
        Path | None, typer.Option(help="Shokri's Location data, for the run `claims`.")
    ] = None,
) -> None:
    """Rerun Bogdanova et al. 2020 on CIFAR-10."""
    from crossward.paper.rerun import rerun_paper

    names = [name.strip() for name in only.split(",") if name.strip()]
    with progress_bar() as listener:
        summary = rerun_paper(out, data, names, rounds, seed, table, listener)
    if len(summary):
        typer.echo(summary.to_string(index=False, float_format="{:.3f}".format, na_rep=""))
    typer.echo(f"\nTables and figures: {out}")


@app.command()
@with_plan_options
def plan(
    data: Annotated[list[Path], typer.Argument(help="A table, or one table a site.")],
    out: Annotated[Path, typer.Option(help="The plan to write.")] = Path("plan.toml"),
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Draft a plan to edit, with a data dictionary that holds no rows."""
    from crossward.data.draft import draft_plan

    _spare_the_data(out, data)
    draft = draft_plan(crossward.Plan.of(data=data, **given(settings)), out.parent)
    write_output(out, draft, overwrite)
    typer.echo(f"Wrote {out}. Edit it, then run: crossward study {out} --out results")


app.command()(audit)
app.add_typer(consortium.app, name="consortium")


def _spare_the_data(out: Path, data: list[Path]) -> None:
    for own in data:
        # Reading or writing will say what is wrong with a path that cannot be looked at.
        with suppress(OSError):
            if out.samefile(own):
                raise Refusal(f"--out {out} is the data itself. Choose another file.")


def _run(data: Any, out: Path, overwrite: bool, settings: dict[str, Any]) -> None:
    with progress_bar() as listener:
        results = crossward.study(data, out=out, overwrite=overwrite, progress=listener, **settings)
    show_results(results, out)
