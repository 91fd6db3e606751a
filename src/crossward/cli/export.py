"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

import crossward


def export(
    model: Annotated[Path, typer.Argument(help="A saved model, such as RESULTS/models/fedavg.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    site: Annotated[
        str | None, typer.Option(help="Where each site has its own model: the one to export.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace what is at --out.")
    ] = False,
) -> None:
    """Write a saved model, preprocessing included, as an ONNX file."""
    crossward.export_onnx(model, out, site=site, overwrite=overwrite)
    typer.echo(f"Wrote {out}")
