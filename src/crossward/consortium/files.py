"""The small files that a consortium's commands keep and pass around."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from crossward.consortium.agreement import Agreement, Member
from crossward.storage.documents import read_document, reading, write_document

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
    with reading(path, remedy):
        return kind.model_validate(read_document(path, parse))


def write_model(path: Path, model: BaseModel, private: bool = True) -> None:
    write_document(path, model.model_dump(mode="json"), private)
