"""PNG, JPEG and BMP."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin

from phenostream.data.errors import InputError
from phenostream.files.readers.series import TRANSPOSED, Series, upright

_GREY_MODES = ("1", "L", "LA", "I;16", "I")
_CONVERTED_MODES = ("P", "PA", "CMYK")
"""Pillow's modes whose values are not intensities until they are converted to RGB."""
_PNG_BIT_DEPTH_OFFSET = 24


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    """The picture as one series, turned upright and without its alpha channel. `axes` is not used."""
    with path.open("rb") as file:
        picture = _identify(file)
        if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
            raise InputError("an animated PNG is not read; save the frames as a TIFF stack")
        exif = Image.Exif()
        exif.load(picture.info.get("exif", b""))
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        width, height = picture.size[::-1] if orientation in TRANSPOSED else picture.size
        file.seek(_PNG_BIT_DEPTH_OFFSET)
        has_16_bits = picture.format == "PNG" and file.read(1) == bytes([16])
        colour = picture.mode not in _GREY_MODES

        def read(t: int, z: int) -> np.ndarray:
            if has_16_bits and colour:  # Pillow would cut these to 8 bits.
                import imagecodecs

                pixels = imagecodecs.png_decode(path.read_bytes())
            else:
                pixels = np.asarray(picture.convert("RGBA") if picture.mode in _CONVERTED_MODES else picture)
            planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
            without_alpha = planes[:3] if len(planes) >= 3 else planes[:1]
            return upright(without_alpha, orientation)

        def shrink(most: int) -> int:
            full_width, full_height = picture.size
            picture.draft(None, (max(full_width // most, 1), max(full_height // most, 1)))
            return round(full_width / picture.width)

        sizes = {"T": 1, "C": 3 if colour else 1, "Z": 1, "Y": height, "X": width}
        dtype = np.dtype("uint16" if has_16_bits else "uint8")
        yield [Series(sizes, dtype, read, colour=colour, shrink=shrink)]


def _identify(file: BinaryIO) -> ImageFile.ImageFile:
    # `Image.open` has a size limit of its own, which is below ours and can only be lifted for the whole process.
    for kind in (PngImagePlugin.PngImageFile, JpegImagePlugin.JpegImageFile, BmpImagePlugin.BmpImageFile):
        with suppress(SyntaxError):
            file.seek(0)
            return kind(file)
    raise InputError("not a PNG, JPEG or BMP image; it may be damaged or incomplete")
