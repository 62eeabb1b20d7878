"""One reader for each file format. Opening a file reads its metadata and decodes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.files.readers.series import Series

READERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk", ".flex"), "tiff"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "picture"),
    **dict.fromkeys((".dcm", ".dicom"), "dicom"),
    ".czi": "zeiss",
    ".nd2": "nikon",
    ".lif": "leica",
}


def is_zarr(path: Path) -> bool:
    """Whether the path is a folder with the metadata of Zarr version 2 or 3."""
    return (path / ".zattrs").is_file() or (path / "zarr.json").is_file()


@contextmanager
def open_image(path: Path, axes: str | None = None) -> Iterator[list[Series]]:
    """The file's series, which can be read while it is open. Any error meanwhile becomes an `InputError` naming it.

    `axes`, such as `CYX`, says what the dimensions are in a file that does not say so itself.
    """
    try:
        if not path.exists():
            raise InputError("no such file")
        if not path.is_file() and not path.is_dir():
            raise InputError("it is a pipe or a device, not an image file")
        reader = "ngff" if is_zarr(path) else READERS.get(path.suffix.lower())
        if reader is None:
            raise InputError(f"not a known kind of image ({', '.join(READERS)}, OME-Zarr)")
        # Each reader is imported on demand, since its library may be slow to load or not installed.
        module = import_module(f"{__name__}.{reader}")
        with module.open_series(path, axes) as series:
            if not series:
                raise InputError("the file holds no image")
            yield series
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except ModuleNotFoundError as error:
        raise InputError(f"{path.name}: needs {error.name}; install Phenostream with its `formats` extra") from error
    except Exception as error:  # Decoders raise every kind of error on a damaged file.
        cause = " ".join(str(error).replace(str(path), path.name).split()) or type(error).__name__
        raise InputError(f"{path.name}: cannot be read, and may be damaged or incomplete ({cause[:200]})") from error
