"""The format version of a folder whose tables have no place for one, and each file's SHA-256."""

from importlib.metadata import version
from pathlib import Path

from crossward.storage.documents import file_digest, read_document, reading, write_document

MANIFEST = "crossward.json"


def write_manifest(folder: Path) -> None:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    digests = {
        name: file_digest(path)
        for name, path in sorted(files.items())
        if path.is_file() and name != MANIFEST
    }
    write_document(folder / MANIFEST, {"crossward": version("crossward"), "files": digests})


def read_manifest(folder: Path, remedy: str) -> dict[str, str]:
    """Each file's SHA-256. Version 0.1.0 wrote no manifest."""
    path = folder / MANIFEST
    with reading(path, remedy):
        return dict(read_document(path)["files"]) if path.exists() else {}
