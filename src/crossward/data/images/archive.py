"""The arrays of an .npz. Each one's size is checked before it is unpacked."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from crossward import limits
from crossward.data.files import require_file
from crossward.errors import Refusal
from crossward.memory import require_memory


class Archive:
    def __init__(self, path: Path, zipped: zipfile.ZipFile) -> None:
        self.path, self._zipped = path, zipped
        self._members = {name.removesuffix(".npy"): name for name in zipped.namelist()}
        self.names = list(self._members)

    def read(self, name: str) -> NDArray[Any]:
        source = f"{self.path}: '{name}'"
        with _unpacking(self.path), self._zipped.open(self._members[name]) as file:
            first = npy.read_magic(file) == (1, 0)
            shape, _, kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(
                file
            )
            limits.IMAGES.check(math.prod(shape[:1]), source)
            limits.PIXELS.check(math.prod(sorted(shape[1:])[-2:]), source)
            size = math.prod(shape) * kind.itemsize
            limits.ARRAY_BYTES.check(size, source)
            require_memory(size, f"Reading {source}", limits.ARRAY_BYTES.remedy)
            file.seek(0)
            return npy.read_array(file, allow_pickle=False)


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    require_file(path)
    with _unpacking(path):
        zipped = zipfile.ZipFile(path)
    with zipped:
        yield Archive(path, zipped)


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:  # zipfile and NumPy raise every kind of error on a damaged file.
        raise Refusal(
            f"{path} cannot be read as an .npz: {error}. Save plain arrays with numpy.savez."
        ) from None
