"""One file, written whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from crossward.errors import Refusal

DRAFT_PREFIX = ".draft-"


@contextmanager
def atomic_file(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """It takes the place of `path` if the block ends well. Only its owner reads a `private` one."""
    path = path.resolve()
    # A file that is replaced must not become more widely readable.
    mode = 0o600 if private else path.stat().st_mode & 0o777 if path.exists() else 0o666
    draft = path.with_name(DRAFT_PREFIX + secrets.token_hex(8))
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes, private: bool = False) -> None:
    with atomic_file(path, private) as file:
        file.write(_as_bytes(content))


def check_output(out: Path, overwrite: bool) -> None:
    if os.path.lexists(out) and not overwrite:
        raise Refusal(f"{out} exists. Choose another --out, or pass --overwrite.")


def write_output(out: Path, content: str | bytes, overwrite: bool) -> None:
    """The file that a command's --out names."""
    check_output(out, overwrite)
    try:
        if out.exists() and not out.is_file():
            # A pipe or a device, such as /dev/stdout, must not be replaced.
            out.write_bytes(_as_bytes(content))
        else:
            write_atomically(out, content)
    except OSError as error:
        raise Refusal(
            f"{out} cannot be written ({error.strerror}). Free some space, or choose another --out."
        ) from None


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
