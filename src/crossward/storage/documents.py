"""Stored JSON, with a format version and a checksum. Version 0.1.0 wrote no checksums."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crossward.errors import Refusal
from crossward.storage.atomic import write_atomically

FORMAT_VERSION = 1
_SEAL = "checksum"
_USUAL_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError)


def write_document(path: Path, content: Mapping[str, Any], private: bool = False) -> None:
    document = {"format": FORMAT_VERSION, **content}
    text = json.dumps({**document, _SEAL: _checksum(document)}, indent=2)
    write_atomically(path, text + "\n", private)


def read_document(path: Path, parse: Callable[[str], Any] = json.loads) -> dict[str, Any]:
    """To be called within `reading`."""
    document = parse(path.read_text(encoding="utf-8-sig"))
    if not isinstance(document, dict):
        raise ValueError("it is not a file of Crossward's")
    check_format(path, document.get("format", FORMAT_VERSION))
    if _SEAL in document and document.pop(_SEAL) != _checksum(document):
        raise ValueError("it is damaged: its checksum differs")
    return document


def check_format(path: Path, found: object) -> None:
    if found != FORMAT_VERSION:
        raise Refusal(
            f"{path} cannot be read: its format is {found}, and this version reads "
            f"{FORMAT_VERSION}. Upgrade Crossward."
        )


@contextmanager
def reading(path: Path, remedy: str, *more_errors: type[Exception]) -> Iterator[None]:
    """Turns whatever a missing or damaged file raises into a refusal that names it."""
    errors: tuple[type[Exception], ...] = (*_USUAL_ERRORS, *more_errors)
    try:
        yield
    except Refusal:
        raise
    except errors as error:
        raise Refusal(f"{path} cannot be read ({_cause(error)}). {remedy}") from None


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_digests(folder: Path, digests: Mapping[str, str], remedy: str) -> None:
    for name, digest in digests.items():
        with reading(folder / name, remedy):
            if file_digest(folder / name) != digest:
                raise ValueError("it is damaged or replaced: its SHA-256 differs")


def _checksum(document: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return getattr(error, "strerror", None) or str(error).strip() or "it is damaged"
