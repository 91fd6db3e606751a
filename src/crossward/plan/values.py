"""The types of a plan's values, each of which also takes the text of a command-line option."""

import re
from collections.abc import Iterable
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
    if not isinstance(listed := _split_commas(value), Iterable):
        return value
    names = [str(name).lower() for name in listed]
    return get_args(SchemeName) if names == ["all"] else list(dict.fromkeys(names))


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str | Path) else value


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _storable(value: Any) -> Any:
    """Bytes of a command line or a file name that are no UTF-8 come as lone surrogates."""
    if re.search("[\ud800-\udfff]", str(value)):
        raise ValueError("It is not valid UTF-8")
    return value


def _file_name(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("No file can have that name")
    return _storable(path)


def _address(value: str) -> str:
    """Dask's other transports include one that probes an outside address to find its own."""
    parts = re.fullmatch(r"(tcp://|tls://)?((?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5})", value)
    if not parts:
        raise ValueError("Give HOST:PORT, tcp://HOST:PORT or tls://HOST:PORT")
    return (parts[1] or "tcp://") + parts[2]


Address = Annotated[str, AfterValidator(_address)]
Storable = Annotated[str, AfterValidator(_storable)]
Text = Annotated[Storable, BeforeValidator(_as_text)]
File = Annotated[Path, AfterValidator(_file_name)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_split_commas)]
Rules = Annotated[tuple[Storable, ...], BeforeValidator(_one_or_many)]
Files = Annotated[tuple[File, ...], BeforeValidator(_one_or_many)]
Schemes = Annotated[tuple[SchemeName, ...], BeforeValidator(_scheme_list)]
Epsilon = Annotated[float, Field(ge=0.05, le=50)] | Literal["inf"]
Epsilons = Annotated[tuple[Epsilon, ...], BeforeValidator(_split_commas)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=8192)], ...], BeforeValidator(_split_commas)]
