"""PNG, JPEG and BMP."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin

from phenostream.data.errors import InputError
from phenostream.files.readers.series import Series, upright


@contextmanager
def open_series(path: Path, axes: str | None) -> Iterator[list[Series]]:
    with path.open("rb") as file:
        picture = _identify(file)
        if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
            raise InputError("an animated PNG is not read; save the frames as a TIFF stack")
        exif = Image.Exif()
        exif.load(picture.info.get("exif", b""))
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        width, height = picture.size[::-1] if orientation in (5, 6, 7, 8) else picture.size
        file.seek(24)
        deep = picture.format == "PNG" and file.read(1) == b"\x10"
        colour = picture.mode not in ("1", "L", "LA", "I;16", "I")

        def read(t: int, z: int) -> np.ndarray:
            if deep and colour:  # Pillow would cut these to 8 bits.
                import imagecodecs

                pixels = imagecodecs.png_decode(path.read_bytes())
            else:
                pixels = np.asarray(picture.convert("RGBA") if picture.mode in ("P", "PA", "CMYK") else picture)
            planes = np.moveaxis(np.atleast_3d(pixels), -1, 0)
            return upright(planes[: 3 if len(planes) >= 3 else 1], orientation)

        def shrink(most: int) -> int:
            stored = picture.size
            picture.draft(None, (max(stored[0] // most, 1), max(stored[1] // most, 1)))
            return round(stored[0] / picture.size[0])

        sizes = {"T": 1, "C": 3 if colour else 1, "Z": 1, "Y": height, "X": width}
        yield [Series(sizes, np.dtype("uint16" if deep else "uint8"), read, colour=colour, shrink=shrink)]


def _identify(file: BinaryIO) -> ImageFile.ImageFile:
    # `Image.open` has a size limit of its own, which is below ours and can only be lifted for the whole process.
    for kind in (PngImagePlugin.PngImageFile, JpegImagePlugin.JpegImageFile, BmpImagePlugin.BmpImageFile):
        with suppress(SyntaxError):
            file.seek(0)
            return kind(file)
    raise InputError("not a PNG, JPEG or BMP image; it may be damaged or incomplete")
