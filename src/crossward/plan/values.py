"""The types of a plan's values, each of which also takes the text of a command-line option."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

SchemeName = Literal[
    "alone",
    "pooled",
    "average",
    "ensemble",
    "transfer",
    "cyclic",
    "fedavg",
    "fedprox",
    "scaffold",
    "fedadam",
    "personalised",
    "newton",
]


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int | float) else value


def _scheme_list(value: Any) -> Any:
    names = [str(name).lower() for name in _split_commas(value)]
    return get_args(SchemeName) if names == ["all"] else list(dict.fromkeys(names))


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _address(value: str) -> str:
    """Dask's other transports include one that probes an outside address to find its own."""
    parts = re.fullmatch(r"(tcp://|tls://)?((?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5})", value)
    if not parts:
        raise ValueError("Give HOST:PORT, tcp://HOST:PORT or tls://HOST:PORT")
    return (parts[1] or "tcp://") + parts[2]


Address = Annotated[str, AfterValidator(_address)]
Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_split_commas)]
Rules = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
Files = Annotated[tuple[Path, ...], BeforeValidator(_one_or_many)]
Schemes = Annotated[tuple[SchemeName, ...], BeforeValidator(_scheme_list)]
Epsilon = Annotated[float, Field(ge=0.05, le=50)] | Literal["inf"]
Epsilons = Annotated[tuple[Epsilon, ...], BeforeValidator(_split_commas)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], BeforeValidator(_split_commas)]
