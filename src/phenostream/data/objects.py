"""The objects in one field, found or labelled: the data that all stages share."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, TypeGuard, overload

import numpy as np

from phenostream.data import archive
from phenostream.data.boxes import box_area, box_centres
from phenostream.data.errors import InputError
from phenostream.data.layers import LabelImage, Layer, Outlines
from phenostream.data.masks import Mask

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

BOX_COLUMNS = ("x0", "y0", "x1", "y1")
CENTROID_COLUMNS = ("centroid_x", "centroid_y")
_PER_OBJECT = ("boxes", "classes", "confidence", "class_confidence", "features")
_LAYER_KINDS: dict[str, type[Layer]] = {"Outlines": Outlines, "LabelImage": LabelImage}


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """A table with one row an object, and named layers of masks. A stage returns a copy with more columns or layers.

    `objects["area"]` is a column or a feature, and `objects[objects["area"] > 50]` is some of the objects. Row i has
    the label i + 1. Lengths are in the field's pixels, and the first pixel's centre is at x = y = 0.5.
    """

    boxes: np.ndarray
    """(object, 4) as x0, y0, x1, y1, end exclusive."""
    classes: np.ndarray
    """Indices into `class_names`; −1 for an object that has no class."""
    confidence: np.ndarray
    """That there is an object here, whatever its class. From 0 to 1."""
    class_confidence: np.ndarray
    features: np.ndarray
    """(object, feature) as float32: the many measurements by which cells are compared."""
    feature_names: tuple[str, ...] = ()
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each array's first axis is the object."""
    layers: Mapping[str, Layer] = field(default_factory=dict)
    """By compartment, such as `nucleus`. The first is the one that the boxes describe."""
    class_names: tuple[str, ...] = ()
    shape: tuple[int, int] = (0, 0)
    """The field's height and width."""
    pixel_size_um: float | None = None

    @classmethod
    def found(
        cls,
        boxes: np.ndarray,
        classes: np.ndarray | None = None,
        confidence: np.ndarray | None = None,
        class_confidence: np.ndarray | None = None,
    ) -> "Objects":
        """From (object, 4) boxes. By default all are certain, and of the first class."""
        certain = np.ones(len(boxes), np.float32)
        return cls(
            boxes=boxes,
            classes=np.zeros(len(boxes), int) if classes is None else classes,
            confidence=certain if confidence is None else confidence,
            class_confidence=certain if class_confidence is None else class_confidence,
            features=np.empty((len(boxes), 0), np.float32),
        )

    @classmethod
    def labelled(cls, boxes: Sequence, classes: Sequence[int], masks: Sequence[Mask | None]) -> "Objects":
        """Ground truth."""
        objects = cls.found(np.array(boxes, np.float32).reshape(-1, 4), np.array(classes, int))
        return objects.with_layer("object", Outlines(tuple(masks)))

    @classmethod
    def joined(cls, parts: Sequence["Objects"]) -> "Objects":
        """The rows of all the parts, which must have the same columns and layers."""
        if not parts:
            return cls.labelled([], [], [])
        first = parts[0]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_OBJECT}
        columns = {name: np.concatenate([part.columns[name] for part in parts]) for name in first.columns}
        layers = {
            name: Outlines(tuple(mask for part in parts for mask in part.layers[name].masks(len(part))))
            for name in first.layers
        }
        return replace(first, columns=columns, layers=layers, **arrays)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.boxes)

    # Without these, Python would loop by `__getitem__`, and one field's objects would pass for a list of frames.
    __iter__ = None
    __reversed__ = None

    def __contains__(self, name: object) -> bool:
        """Whether there is a column or a feature of that name."""
        return isinstance(name, str) and (name in self.columns or name in self.to_columns())

    @overload
    def __getitem__(self, chosen: str) -> np.ndarray: ...

    @overload
    def __getitem__(self, chosen: np.ndarray | slice | list[int]) -> "Objects": ...

    def __getitem__(self, chosen: str | np.ndarray | slice | list[int]) -> "np.ndarray | Objects":
        if isinstance(chosen, str):
            return self._column(chosen)
        if _is_series(chosen) and chosen.dtype.kind == "b":
            rows = np.flatnonzero(self._in_row_order(chosen).to_numpy(bool, na_value=False))
        else:
            rows = np.atleast_1d(np.arange(len(self))[chosen])
        arrays = {name: getattr(self, name)[rows] for name in _PER_OBJECT}
        columns = {name: column[rows] for name, column in self.columns.items()}
        layers = {name: layer.take(rows, len(self)) for name, layer in self.layers.items()}
        return replace(self, columns=columns, layers=layers, **arrays)

    def _column(self, name: str) -> np.ndarray:
        if name in self.columns:
            return self.columns[name]
        if name in self.feature_names:
            return self.features[:, self.feature_names.index(name)]
        return self.to_columns()[name]

    def _in_row_order(self, series: "pd.Series") -> "pd.Series":
        """A column of `table` may have been sorted since, so its index says which object each value is of."""
        ordered = series.sort_index()
        if ordered.index.tolist() != list(range(len(self))):
            raise InputError(
                f"the Series does not have the index of these {len(self):,} objects' `table`; "
                "if its values are in the objects' order, give its `to_numpy()`"
            )
        return ordered

    def check_in(self, shape: tuple[int, int]) -> None:
        """Raises `InputError` unless they were found in a field of that height and width."""
        if shape != self.shape:
            raise InputError(f"the objects are of a field of shape {self.shape}, but this one's is {shape}")

    def with_columns(self, **columns: "ArrayLike") -> "Objects":
        """A copy with these columns added or replaced. Each has a value for every object, or is one value for all."""
        added = {name: self._as_column(name, values) for name, values in columns.items()}
        return replace(self, columns={**self.columns, **added})

    def _as_column(self, name: str, values: "ArrayLike") -> np.ndarray:
        column = np.asarray(self._in_row_order(values) if _is_series(values) else values)
        if column.ndim == 0:
            return np.full(len(self), column)
        if len(column) != len(self):
            raise InputError(f"the column {name} has {len(column):,} values, but there are {len(self):,} objects")
        return column

    def without_columns(self, *names: str) -> "Objects":
        """A copy that lacks these columns."""
        return replace(self, columns={name: column for name, column in self.columns.items() if name not in names})

    def with_features(self, names: Sequence[str], values: np.ndarray) -> "Objects":
        """A copy with (object, name) `values` after its other features."""
        kept = [index for index, name in enumerate(self.feature_names) if name not in names]
        features = np.hstack([self.features[:, kept], values]) if kept else values
        return replace(self, feature_names=(*(self.feature_names[index] for index in kept), *names), features=features)

    def with_layer(self, name: str, layer: Layer) -> "Objects":
        """A copy with this layer added or replaced."""
        return replace(self, layers={**self.layers, name: layer})

    @property
    def _first_layer(self) -> Layer:
        return next(iter(self.layers.values()), None) or Outlines((None,) * len(self))

    @cached_property
    def masks(self) -> tuple[Mask | None, ...]:
        """Of the first layer. They may overlap, and an object that has only a box has None."""
        return self._first_layer.masks(len(self))

    @property
    def labels(self) -> np.ndarray:
        """The first layer as (y, x), with 0 for background. Where objects overlap, the smaller lies on top."""
        return self._first_layer.labels(self.boxes, self.shape)

    @property
    def label_file(self) -> bytes:
        """`labels` as a compressed TIFF file."""
        layer = self._first_layer
        return (layer if isinstance(layer, LabelImage) else LabelImage(self.labels)).to_bytes()

    @property
    def sizes(self) -> np.ndarray:
        """The side of a square as large as each box."""
        return np.sqrt(box_area(self.boxes))

    @property
    def centroids(self) -> np.ndarray:
        """(object, 2) as x, y. Until a stage has measured them, they are the boxes' centres."""
        if CENTROID_COLUMNS[0] not in self.columns:
            return box_centres(self.boxes)
        return np.column_stack([self.columns[name] for name in CENTROID_COLUMNS])

    @property
    def is_usable(self) -> np.ndarray:
        """Which objects are whole, and clear of artefacts, as far as their columns tell."""
        unusable = np.zeros(len(self), bool)
        for name in ("on_border", "in_artefact"):
            unusable |= self.columns.get(name, False)
        return ~unusable

    def with_centroids(self, centroids: np.ndarray) -> "Objects":
        """`centroids` is (object, 2) as x, y."""
        return self.with_columns(**dict(zip(CENTROID_COLUMNS, centroids.T, strict=True)))

    def to_columns(self) -> dict[str, np.ndarray]:
        """The columns of `table`, without pandas. Those that hold an array for each object are left out."""
        names = self.class_names or range(self.classes.max(initial=-1) + 1)
        return {
            "object": np.arange(1, len(self) + 1),
            "class": np.array([*names, None], object)[self.classes],
            "confidence": self.confidence,
            "class_confidence": self.class_confidence,
            **dict(zip(BOX_COLUMNS, self.boxes.T, strict=True)),
            **dict(zip(CENTROID_COLUMNS, self.centroids.T, strict=True)),
            **{name: column for name, column in self.columns.items() if column.ndim == 1},
            **dict(zip(self.feature_names, self.features.T, strict=True)),
        }

    @property
    def table(self) -> "pd.DataFrame":
        """One row an object. `object` is its number in `labels`."""
        import pandas as pd

        return pd.DataFrame(self.to_columns())

    def __repr__(self) -> str:
        counts = Counter(self.to_columns()["class"].tolist())
        classes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if name is not None)
        height, width = self.shape
        return f"<Objects: {classes or len(self)} in {width}×{height} pixels>"

    def _repr_html_(self) -> str:
        table = self.table.to_html(max_rows=10, max_cols=20, index=False, show_dimensions=True)
        return f"<p>{escape(repr(self)[1:-1])}</p>{table}"

    def _ipython_key_completions_(self) -> list[str]:
        return list(self.to_columns())

    def to_bytes(self) -> bytes:
        texts = {name: column.tolist() for name, column in self.columns.items() if column.dtype.kind in "OU"}
        description = {
            "feature_names": self.feature_names,
            "class_names": self.class_names,
            "shape": self.shape,
            "pixel_size_um": self.pixel_size_um,
            "columns": list(self.columns),
            "texts": texts,
            "layers": {name: type(layer).__name__ for name, layer in self.layers.items()},
        }
        arrays = {name: getattr(self, name) for name in _PER_OBJECT}
        arrays |= {f"column:{name}": column for name, column in self.columns.items() if name not in texts}
        arrays |= {f"layer:{name}": archive.as_array(layer.to_bytes()) for name, layer in self.layers.items()}
        return archive.pack(description, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Objects":
        description, arrays = archive.unpack(data)
        arrays |= {f"column:{name}": np.array(texts, object) for name, texts in description["texts"].items()}
        layers = {
            name: _LAYER_KINDS[kind].from_bytes(arrays[f"layer:{name}"].tobytes())
            for name, kind in description["layers"].items()
        }
        return cls(
            **{name: arrays[name] for name in _PER_OBJECT},
            feature_names=tuple(description["feature_names"]),
            columns={name: arrays[f"column:{name}"] for name in description["columns"]},
            layers=layers,
            class_names=tuple(description["class_names"]),
            shape=tuple(description["shape"]),
            pixel_size_um=description["pixel_size_um"],
        )


def _is_series(values: object) -> TypeGuard["pd.Series"]:
    """The stages do not load pandas, and nothing is a Series until it is loaded."""
    return isinstance(values, getattr(sys.modules.get("pandas"), "Series", ()))


def class_key(name: str) -> str:
    """Names that differ only in case or spacing are one class."""
    return " ".join(name.casefold().replace("_", " ").split())
