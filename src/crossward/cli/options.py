"""Command-line options, made from the plan's fields so that the two cannot drift apart."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from crossward.plan import Plan, flag

Command = TypeVar("Command", bound=Callable[..., Any])

Out = Annotated[Path, typer.Option(help="The results folder to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is at --out.")]

_NOT_OPTIONS = ("data", "dictionary", "drafted_from_data")
_REPEATABLE = ("missing", "where")


def with_plan_options(command: Command) -> Command:
    """Replaces a command's `**settings` with an option for each field. `Plan` checks the values."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    added = [_option(name) for name in Plan.model_fields if name not in _NOT_OPTIONS]
    command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
    return command


def given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _option(name: str) -> inspect.Parameter:
    field = Plan.model_fields[name]
    kind: Any = list[str] | None if name in _REPEATABLE else str | None
    names = flag(name)
    if field.annotation is bool:
        kind, names = bool | None, f"{names}/--no-{names[2:]}"
    default = (
        ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    )
    option = typer.Option(
        names,
        help=f"{field.description}" + ("" if default in (None, "") else f" Default: {default}."),
        rich_help_panel=field.title,
        metavar="" if field.annotation is bool else "VALUE",
        show_default=False,
    )
    annotation = Annotated[kind, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
