"""Which Crossward this process runs. Checkouts share a version, so the source counts too."""

import hashlib
from importlib.metadata import version
from pathlib import Path


def _source_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()


BUILD = f"{version('crossward')} (source {_source_digest()[:8]})"
