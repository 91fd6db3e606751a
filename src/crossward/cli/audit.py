"""`crossward audit`: the membership audit of a model that was trained elsewhere."""

import inspect
import sys
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import crossward
from crossward.cli.display import progress_bar
from crossward.cli.options import Command, given, with_plan_options
from crossward.errors import Refusal
from crossward.external.settings import SETTINGS
from crossward.plan import Plan, flag


def _with_audit_options(command: Command) -> Command:
    signature = inspect.signature(with_plan_options(command))
    unused = set(Plan.model_fields) - set(SETTINGS)
    kept = [own for name, own in signature.parameters.items() if name not in unused]
    command.__signature__ = signature.replace(parameters=kept)  # type: ignore[attr-defined]
    return command


def _model_option(description: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=description, rich_help_panel="The model", **details)


@_with_audit_options
def audit(
    tables: Annotated[
        list[Path],
        typer.Argument(help="MEMBERS NON_MEMBERS, with predictions; or, with --train, one table."),
    ],
    probability: Annotated[
        str | None, _model_option("The column of the event's probability, or one a class.")
    ] = None,
    logit: Annotated[
        str | None, _model_option("The same as logits, which are better: they do not saturate.")
    ] = None,
    prediction: Annotated[str | None, _model_option("Regression: the predicted value.")] = None,
    train: Annotated[
        str | None,
        _model_option(
            "Import and run this training function or scikit-learn estimator.",
            metavar="MODULE:NAME",
        ),
    ] = None,
    returns_logits: Annotated[
        bool, _model_option("The function that --train returns gives logits.", "--returns-logits")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="A folder for the report and tables.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace what is at --out.")
    ] = False,
    **settings: Any,
) -> None:
    """Audit a model trained elsewhere, from its predictions or from its training."""
    outputs = given({"probability": probability, "logit": logit, "prediction": prediction})
    shared = {"out": out, "overwrite": overwrite, **given(settings)}
    if len(tables) != (2 if train is None else 1):
        raise Refusal(
            "Give two tables of predictions, the members' and then the non-members'; or one table "
            "of records, with --train."
        )
    if train is None:
        if returns_logits:
            raise Refusal("--returns-logits is for --train. Name a column of logits with --logit.")
        result = crossward.audit_predictions(tables[0], tables[1], **outputs, **shared)
    elif outputs:
        raise Refusal(f"{flag(next(iter(outputs)))} is for tables of predictions, not --train.")
    else:
        with progress_bar() as listener:
            shared |= {"returns_logits": returns_logits, "progress": listener}
            result = crossward.audit_training(tables[0], _imported(train), **shared)
    notes = [f"Note: {finding.message}" for finding in result.findings]
    typer.echo("\n\n".join([*notes, *result.sentences]))
    if out is not None:
        typer.echo(f"\nReport: {out / 'report.html'}")


def _imported(name: str) -> Any:
    module, _, attributes = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), *attributes.split("."))):
        raise Refusal(
            f"--train cannot be '{name}'. Write it as package.module:name, such as "
            "sklearn.ensemble:RandomForestClassifier. A saved model is never loaded: to audit "
            "one, give tables of its predictions."
        )
    # Last, so that a stray file beside the data cannot stand in for an installed package.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return reduce(getattr, attributes.split("."), import_module(module))
    except Exception as error:
        raise Refusal(
            f"--train: {name} cannot be imported ({type(error).__name__}: {error}). The module "
            "must be installed, or in the current folder."
        ) from None
