"""Reads a text file's bytes, and stops as soon as they pass a limit."""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase
from pathlib import Path

from crossward import limits
from crossward.errors import Refusal
from crossward.memory import require_memory

_BLOCK = 2**22
# Real tables are packed less tightly. Tighter ones are measured first, and then read again.
_USUAL_PACKING = 30
# As bytes, as text and as lines.
_COPIES = 3
_BYTES_FOR_A_LINE = 24


def read_text_bytes(path: Path, zipped: bool) -> bytes:
    try:
        _check(path, path.stat().st_size, lines=0)
        with path.open("rb") as stored:
            if zipped and stored.seekable():
                return _unzipped(stored, path)
            return b"".join(_checked_blocks(gzip.open(stored) if zipped else stored, path))
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(
            f"{path} cannot be read: {error}. Check the file, or copy it again."
        ) from None


def _unzipped(stored: BufferedIOBase, path: Path) -> bytes:
    with gzip.open(stored) as file:
        blocks, kept = _checked_blocks(file, path), []
        for block in blocks:
            kept.append(block)
            if file.tell() > _BLOCK + _USUAL_PACKING * stored.tell():
                kept.clear()
                size = file.tell() + sum(map(len, blocks))
                file.seek(0)
                return file.read(size)
        return b"".join(kept)


def _checked_blocks(file: BufferedIOBase, path: Path) -> Iterator[bytes]:
    size = lines = unbroken = 0
    for block in iter(partial(file.read, _BLOCK), b""):
        size += len(block)
        ending = b"\n" if b"\n" in block else b"\r"
        lines += block.count(ending)
        last = block.rfind(ending)
        limits.LINE_BYTES.check(unbroken + (block.find(ending) if last >= 0 else len(block)), path)
        unbroken = len(block) - last - 1 + (unbroken if last < 0 else 0)
        _check(path, size, lines)
        yield block


def _check(path: Path, size: int, lines: int) -> None:
    limits.TABLE_BYTES.check(size, path)
    limits.ROWS.check(lines - 1, path)
    needed = _COPIES * size + _BYTES_FOR_A_LINE * lines
    require_memory(needed, f"Reading {path}", limits.TABLE_BYTES.remedy)
