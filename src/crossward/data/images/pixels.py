"""Decodes one PNG, JPEG or DICOM file to 8 bits, as a viewer would show it."""

import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crossward import limits
from crossward.errors import Refusal
from crossward.memory import require_memory

if TYPE_CHECKING:
    from pydicom import Dataset

Pixels = NDArray[np.uint8]
_DICOM_SUFFIXES = (".dcm", ".dicom")
_PACKED_AT_ONCE = 2**14
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", *_DICOM_SUFFIXES)


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    """[height, width] or [height, width, 3]."""
    patient: str = ""
    dim: bool = False
    """Whether it has 16 bits but uses so few that little contrast is left in 8."""


def read_picture(path: Path) -> Picture:
    try:
        with path.open("rb") as file:
            dicom = file.read(132)[128:] == b"DICM" or path.suffix.lower() in _DICOM_SUFFIXES
        return _dicom(path) if dicom else _png_or_jpeg(path)
    except (Refusal, MemoryError):
        raise
    except FileNotFoundError:
        raise Refusal(f"{path} does not exist. Check the name and the folder.") from None
    except Exception as error:  # Decoders raise every kind of error on a damaged file.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise Refusal(
            f"{path} cannot be read as PNG, JPEG or DICOM: {cause}. Replace or remove it."
        ) from None


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    from PIL import Image

    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    from PIL import Image

    return np.atleast_3d(
        np.asarray(Image.fromarray(pixels).convert("L" if channels == 1 else "RGB"))
    )


def _check_pixels(pixels: int, samples: int, path: Path) -> None:
    """Before decoding, which holds the image as stored and as shown."""
    limits.PIXELS.check(pixels, path)
    require_memory(2 * pixels * samples, f"Decoding {path}", limits.PIXELS.remedy)


def _png_or_jpeg(path: Path) -> Picture:
    from PIL import Image, ImageOps

    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            stored = Image.open(path, formats=("PNG", "JPEG"))
    except Image.DecompressionBombError:
        raise limits.PIXELS.refusal(path) from None
    with stored:
        _check_pixels(stored.width * stored.height, len(stored.getbands()), path)
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        # Pillow's own conversion clips at 255.
        deep = np.asarray(image)
        return Picture(_bytes(deep, 0, 2**16 - 1), dim=bool(deep.max() < 2**12))
    return Picture(np.asarray(image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")))


def _dicom(path: Path) -> Picture:
    try:
        from pydicom import dcmread
        from pydicom.pixels.processing import apply_color_lut
    except ImportError:
        raise Refusal(
            "DICOM files need the extra `imaging`. In Crossward's environment, run "
            "pip install 'huggingface-hub>=1,<3' 'pydicom>=3,<4'"
        ) from None

    _check_unpacked_size(path)
    data = dcmread(path)
    if int(data.get("NumberOfFrames") or 1) > 1:
        raise Refusal(f"{path} holds several frames. Save the one to use as an image of its own.")
    _check_pixels(data.Rows * data.Columns, data.SamplesPerPixel, path)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(data.pixel_array, data)[..., :3]
        pixels = _bytes(colours, 0, np.iinfo(colours.dtype).max)
    elif data.SamplesPerPixel == 3:
        pixels = _bytes(data.pixel_array, 0, 2**data.BitsStored - 1)
    else:
        pixels = _grey(data)
    return Picture(pixels, str(data.get("PatientID") or "").strip())


def _check_unpacked_size(path: Path) -> None:
    """pydicom inflates a deflated file in one piece, whatever its size."""
    from pydicom.filereader import read_dataset, read_preamble
    from pydicom.uid import DeflatedExplicitVRLittleEndian

    size = path.stat().st_size
    with path.open("rb") as file:
        read_preamble(file, force=False)
        about = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        if about.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
            inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
            while size <= limits.IMAGE_BYTES.most and (packed := file.read(_PACKED_AT_ONCE)):
                size += len(inflater.decompress(packed))
    limits.IMAGE_BYTES.check(size, path)
    require_memory(size, f"Decoding {path}", limits.IMAGE_BYTES.remedy)


def _grey(data: "Dataset") -> Pixels:
    from pydicom.pixels.processing import apply_modality_lut, apply_voi_lut

    values = apply_modality_lut(data.pixel_array, data)
    if data.get("VOILUTSequence"):
        shown = apply_voi_lut(np.rint(values).astype(np.int64), data)
        pixels = _bytes(shown, 0, 2 ** data.VOILUTSequence[0].LUTDescriptor[2] - 1)
    elif data.get("WindowCenter") is not None and data.get("WindowWidth"):
        # The window's output range depends on several tags: ask what black and white become.
        with np.errstate(over="ignore"):
            black, white = apply_voi_lut(np.array([-1e12, 1e12]), data)
            pixels = _bytes(apply_voi_lut(values, data), black, white)
    elif values.dtype == np.uint8 and data.BitsStored == 8:
        pixels = values
    else:
        pixels = _bytes(values, float(values.min()), float(values.max()))
    return 255 - pixels if data.PhotometricInterpretation == "MONOCHROME1" else pixels


def _bytes(values: NDArray[Any], black: float, white: float) -> Pixels:
    fractions = (values.astype(np.float64) - black) / ((white - black) or 1)
    return np.rint(255 * fractions.clip(0, 1)).astype(np.uint8)
