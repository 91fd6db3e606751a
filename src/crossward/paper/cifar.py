"""CIFAR-10 (Krizhevsky 2009): the official binary archive, its folder, or an .npz."""

import hashlib
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crossward.arrays import Ints
from crossward.data.downloads import download
from crossward.data.images import load_images
from crossward.errors import Refusal
from crossward.plan import Plan

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
TRAINING_IMAGES, TEST_IMAGES = 20_000, 10_000
"""All that the protocol uses: the first two training batches, and the test batch."""
_BATCHES = ("data_batch_1.bin", "data_batch_2.bin", "test_batch.bin")
_RECORD_BYTES = 1 + 3 * 32 * 32
_BATCH_BYTES = 10_000 * _RECORD_BYTES


@dataclass(frozen=True)
class Cifar:
    """Training images, then test images."""

    images: NDArray[np.generic]
    labels: Ints
    training: int = TRAINING_IMAGES

    def digest(self) -> str:
        return hashlib.sha256(
            self.images.tobytes() + self.labels.astype("u1").tobytes()
        ).hexdigest()


def load_cifar(source: Path | None) -> Cifar:
    source = source or download(URL, SHA256, remedy="pass the archive with --data")
    if source.suffix.lower() == ".npz":
        return _from_npz(source)
    try:
        batches = _from_folder(source) if source.is_dir() else _from_archive(source)
    except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
        raise _not_cifar(source, str(error).splitlines()[0]) from None
    for name in _BATCHES:
        if len(batches.get(name, b"")) != _BATCH_BYTES:
            raise _not_cifar(source, f"{name} is missing, or is not {_BATCH_BYTES:,} bytes")
    joined = b"".join(batches[name] for name in _BATCHES)
    records = np.frombuffer(joined, np.uint8).reshape(-1, _RECORD_BYTES)
    if records[:, 0].max() >= len(CLASSES):
        raise _not_cifar(source, "it has labels above 9")
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Cifar(np.ascontiguousarray(images), records[:, 0].astype(np.int64))


def _from_folder(folder: Path) -> dict[str, bytes]:
    paths = [*folder.glob("*.bin"), *folder.glob("cifar-10-batches-bin/*.bin")]
    return {path.name: path.read_bytes() for path in paths if path.name in _BATCHES}


def _from_archive(path: Path) -> dict[str, bytes]:
    batches = {}
    with tarfile.open(path) as archive:
        for member in archive:
            name = Path(member.name).name
            if name in _BATCHES and (file := archive.extractfile(member)):
                batches[name] = file.read(_BATCH_BYTES + 1)
    return batches


def _from_npz(path: Path) -> Cifar:
    cohort = load_images(path, Plan(sites=2))
    images = np.asarray(cohort.features)
    test = np.zeros(len(images), dtype=bool) if cohort.test is None else cohort.test
    rows = np.r_[np.flatnonzero(~test)[:TRAINING_IMAGES], np.flatnonzero(test)[:TEST_IMAGES]]
    if (*images.shape[1:], len(cohort.classes)) != (32, 32, 3, 10) or images.dtype != np.uint8:
        raise _not_cifar(path, "its images are not 32 x 32 x 3 bytes in ten classes")
    if len(rows) != TRAINING_IMAGES + TEST_IMAGES:
        raise _not_cifar(path, "it has under 20,000 training or 10,000 test images")
    return Cifar(images[rows], cohort.outcome[rows])


def _not_cifar(source: Path, cause: str) -> Refusal:
    return Refusal(
        f"{source} cannot be read as CIFAR-10: {cause}. Give --data cifar-10-binary.tar.gz, its "
        "folder or an .npz; or leave --data out to download it."
    )
