"""A site's checked records, as the bytes that it keeps for the length of a study."""

import hashlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from crossward.codec import decode, encode
from crossward.data.cohort import Cohort
from crossward.plan import Plan
from crossward.storage.documents import FORMAT_VERSION, check_format

_NOT_STORED = ("plan", "findings", "flow")


def pack(cohort: Cohort) -> bytes:
    parts = {f.name: getattr(cohort, f.name) for f in fields(cohort) if f.name not in _NOT_STORED}
    parts = {n: _columns(p) if isinstance(p, pd.DataFrame) else p for n, p in parts.items()}
    return encode({"format": FORMAT_VERSION, "checksum": _checksum(parts), **parts})


def unpack(path: Path, plan: Plan) -> Cohort:
    def restored(part: Any) -> Any:
        if isinstance(part, dict):
            return pd.DataFrame({name: _column(column) for name, column in part.items()})
        return tuple(part) if isinstance(part, list) else part

    parts = decode(path.read_bytes())
    # Version 0.1.0 wrote neither of these.
    check_format(path, parts.pop("format", FORMAT_VERSION))
    if "checksum" in parts and parts.pop("checksum") != _checksum(parts):
        raise ValueError("it is damaged: its checksum differs")
    return Cohort(plan=plan, **{name: restored(part) for name, part in parts.items()})


def _checksum(parts: dict[str, Any]) -> str:
    return hashlib.sha256(encode(parts)).hexdigest()


def _columns(table: pd.DataFrame) -> dict[Any, Any]:
    return {
        name: [c.cat.codes.to_numpy(), list(c.cat.categories)]
        if c.dtype == "category"
        else c.to_numpy()
        for name, c in table.items()
    }


def _column(stored: Any) -> Any:
    if isinstance(stored, list):
        return pd.Categorical.from_codes(stored[0], pd.Index(stored[1], dtype=str))
    return stored
