"""One file, written whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crossward.errors import NO_ROOM, Refusal

DRAFT_PREFIX = ".draft-"


@contextmanager
def atomic_file(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """It takes the place of `path` if the block ends well. Only its owner reads a `private` one."""
    path = Path(os.path.realpath(path))
    # A file that is replaced must not become more widely readable.
    mode = 0o600 if private else path.stat().st_mode & 0o777 if path.exists() else 0o666
    draft = path.with_name(DRAFT_PREFIX + secrets.token_hex(8))
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if hasattr(os, "fchown") and path.exists() and not private:
                _keep_access(file.fileno(), mode, path.stat().st_gid)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _keep_access(descriptor: int, mode: int, group: int) -> None:
    try:
        os.fchown(descriptor, -1, group)
    except PermissionError:
        # Another group must not inherit that one's rights.
        mode &= 0o707
    # Some shares have no modes to set.
    with suppress(PermissionError):
        os.fchmod(descriptor, mode)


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
        if out.exists() and not (out.is_file() and os.access(out, os.W_OK)):
            # Neither a pipe, such as /dev/stdout, nor a write-protected file may be replaced.
            out.write_bytes(_as_bytes(content))
        else:
            write_atomically(out, content)
    except OSError as error:
        remedy = "Free some space, or choose" if error.errno in NO_ROOM else "Choose"
        raise Refusal(
            f"{out} cannot be written ({error.strerror}). {remedy} another --out."
        ) from None


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
