"""The images and sheets that a Python caller may give: paths, arrays, lists or dicts of them, and DataFrames."""

import os
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.wells import parse_well
from phenostream.files.discovery import ARRAYS, Describe, Inventory, describe_file, discover, discover_arrays
from phenostream.files.fields import Image, Root, as_array
from phenostream.files.sheets.records import heading

if TYPE_CHECKING:
    import pandas as pd

Place: TypeAlias = str | PathLike[str]
GivenImages: TypeAlias = Place | Image | Iterable[Place] | Iterable[Image] | Mapping[str, Image]
_FILE_HEADINGS = ("file", "filename", "image", "movie")


@dataclass(frozen=True)
class Images:
    """A run's images, however they were given."""

    root: Root
    """A file, a folder, or arrays by name."""
    only: tuple[str, ...] = ()
    """The files and folders that were listed, relative to `root`."""
    wells: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Each array's plate and well, if a table gave them."""
    is_numbered: bool = False
    """Whether the arrays came without names, and are called by their places in the list."""

    @classmethod
    def of(cls, given: object) -> "Images":
        """Raises `InputError` for anything that is not `GivenImages`."""
        if isinstance(given, str | PathLike):
            return cls(Path(given))
        if isinstance(given, Mapping):
            return cls._of_arrays({str(name): image for name, image in given.items()})
        if is_one_image(given) or not isinstance(given, Iterable):
            return replace(cls._of_arrays({"0": given}), is_numbered=True)
        listed: list[Any] = list(given) if isinstance(given, Sized) else [_snapshot(each) for each in given]
        are_paths = [isinstance(each, str | PathLike) for each in listed]
        if listed and all(are_paths):
            return cls._of_paths([Path(os.path.abspath(each)) for each in listed])
        if any(are_paths):
            raise InputError("give a list of paths or a list of arrays, not both in one")
        digits = len(str(len(listed) - 1))  # So that the order of the names is the list's.
        arrays = {f"{index:0{digits}}": image for index, image in enumerate(listed)}
        return replace(cls._of_arrays(arrays), is_numbered=True)

    @classmethod
    def _of_arrays(cls, images: Mapping[str, object]) -> "Images":
        if not images:
            raise InputError("no images were given")
        for name in images:
            if not name.isprintable() or "\\" in name or {"", ".", ".."} & set(name.split("/")):
                raise InputError(f"{name!r} cannot name an image; give a name that a file could have")
        return cls({name: each if isinstance(each, Field) else as_array(each) for name, each in images.items()})

    @classmethod
    def _of_paths(cls, paths: list[Path]) -> "Images":
        try:
            root = Path(os.path.commonpath([path.parent for path in paths]))
        except ValueError as error:
            raise InputError("the listed images must be on one drive") from error
        return cls(root, tuple(path.relative_to(root).as_posix() for path in paths))

    @property
    def in_memory(self) -> bool:
        return not isinstance(self.root, Path)

    @property
    def title(self) -> str:
        return self.root.resolve().name if isinstance(self.root, Path) else ARRAYS

    def count_up_to(self, most: int) -> int:
        """A first guess at the number of fields, for which no image is opened."""
        entries = self.root.rglob("*") if isinstance(self.root, Path) else self.root
        return max(1, len(list(islice(entries, most))))

    def discover(self, pattern: str | None, axes: str | None, describe: Describe = describe_file) -> Inventory:
        if isinstance(self.root, Path):
            return discover(self.root, pattern, axes, describe, self.only)
        return discover_arrays(self.root, pattern, axes, self.wells)


def _snapshot(given: object) -> object:
    """A generator may fill one array again for each image."""
    return as_array(given).copy() if is_one_image(given) and not isinstance(given, Field) else given


def is_one_image(given: object) -> bool:
    """An array of paths, or a column of a DataFrame, is a list."""
    is_array = hasattr(given, "__array__") or hasattr(given, "__array_interface__")
    holds_objects = getattr(getattr(given, "dtype", None), "kind", "") in ("O", "U")
    return isinstance(given, Field) or (is_array and not holds_objects)


def sheet_file(sheet: object, images: Images, folder: Path, by_well: bool) -> tuple[Path | None, Images]:
    """The sheet's file; a DataFrame is written to one in `folder`. The images come back as its rows describe them.

    If a DataFrame has a row for each of a list of arrays, row i is about array i. `by_well` says that the sheet
    is a plate map, whose rows need name no file.
    """
    if sheet is None or isinstance(sheet, str | PathLike):
        return Path(sheet) if sheet else None, images
    table = as_table(sheet)
    names = images.root
    if images.is_numbered and not isinstance(names, Path) and len(table) == len(names):
        images, has_names = _paired(table, names)
        if not (has_names or by_well):
            table = table.assign(file=list(names))
    if isinstance(names, Path) and images.only:
        table = _relative_to(table, names, images.only)
    path = folder / "DataFrame.csv"
    table.to_csv(path, index=False)
    return path, images


def as_table(sheet: object) -> "pd.DataFrame":
    """A DataFrame as a file would hold it: with its index as a column, if that says anything."""
    import pandas as pd

    if not isinstance(sheet, pd.DataFrame):
        raise InputError(f"a sheet is a file or a DataFrame, not {type(sheet).__name__}")
    has_labelled_rows = any(sheet.index.names) or not pd.api.types.is_integer_dtype(sheet.index)
    return sheet.reset_index(allow_duplicates=True) if has_labelled_rows else sheet


def _relative_to(table: "pd.DataFrame", root: Path, listed: Iterable[str]) -> "pd.DataFrame":
    """Rows that name an image by the path under which it was listed now name it from `root`, as the run does."""
    relative = {str(root / name): name for name in listed}
    table = table.copy()
    for column in table.columns:
        if heading(str(column)) in (*_FILE_HEADINGS, "path"):
            table[column] = table[column].map(lambda cell: relative.get(os.path.abspath(str(cell)), cell))
    return table


def _paired(table: "pd.DataFrame", arrays: Mapping[str, Image]) -> tuple[Images, bool]:
    """The arrays under the names and in the wells that their rows give, and whether the rows give names."""
    columns = {
        heading(str(name)): column.fillna("").astype(str).tolist() for name, column in table.astype(object).items()
    }
    names = next((columns[each] for each in _FILE_HEADINGS if each in columns), None)
    if names and len(set(names)) == len(names):
        arrays = dict(zip(names, arrays.values(), strict=True))
    wells = {}
    if "well" in columns:
        plates = columns.get("plate", [""] * len(table))
        places = ((plate.strip(), parse_well(well) or "") for plate, well in zip(plates, columns["well"], strict=True))
        wells = dict(zip(arrays, places, strict=True))
    return replace(Images.of(arrays), wells=wells), bool(names)
