"""The small files that a consortium's commands keep and pass around."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from crossward.consortium.agreement import Agreement, Member
from crossward.errors import Refusal

Model = TypeVar("Model", bound=BaseModel)


class Application(BaseModel):
    """From a site to the coordinator. It holds only public keys."""

    format: Literal[1] = 1
    member: Member
    certificate_request: str


class Invitation(BaseModel):
    """From the coordinator to a site."""

    format: Literal[1] = 1
    agreement: Agreement
    grant: dict[str, str]


def read_model(
    path: Path, kind: type[Model], remedy: str, parse: Callable[[str], Any] = json.loads
) -> Model:
    try:
        return kind.model_validate(parse(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise Refusal(f"{path} cannot be read ({cause}). {remedy}")


def write_private(path: Path, content: bytes) -> None:
    """Whole or not at all, and for its owner's eyes only."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)
