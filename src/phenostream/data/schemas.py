"""The declared columns of each table of results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

ColumnType = Literal["string", "large_string", "bool", "int32", "int64", "float32", "float64", "binary"]
"""Arrow's names. Any cell may be null."""
Columns = dict[str, ColumnType]
Values = TypeVar("Values")


def typed(kind: ColumnType, names: str) -> Columns:
    """Columns of one type, from their names with spaces between."""
    return dict.fromkeys(names.split(), kind)


@dataclass(frozen=True)
class Schema:
    """One table. The suffix of `file`, `.csv` or `.parquet`, gives its format."""

    file: str
    columns: Mapping[str, ColumnType]
    """Those that it always has, in order."""
    optional: Mapping[str, ColumnType] = field(default_factory=dict)
    """Those that depend on the run. A name that ends in `…` stands for all that start that way."""

    @property
    def name(self) -> str:
        """As an attribute of `Results`."""
        return self.file.rpartition(".")[0]

    def including(self, names: Iterable[str]) -> "Schema":
        """With these optional columns at the end. Raises `ValueError` for one that is not declared."""
        added = {name: self._optional_type(name) for name in names if name not in self.columns}
        return replace(self, columns={**self.columns, **added})

    def select(self, columns: Mapping[str, Values]) -> dict[str, Values]:
        """Those of the columns that this table has."""
        return {name: values for name, values in columns.items() if name in self.columns}

    def _optional_type(self, name: str) -> ColumnType:
        for declared, kind in self.optional.items():
            if name == declared or (declared.endswith("…") and name.startswith(declared[:-1])):
                return kind
        raise ValueError(f"{self.file} declares no column {name!r}")


PLACE = typed("string", "Metadata_Plate Metadata_Well Metadata_Site Metadata_Time")
CENTROID = typed("float32", "centroid_x centroid_y")


def fields_schema(columns: Mapping[str, ColumnType]) -> Schema:
    """`fields.csv`, which every assay writes: the columns that all share, then these."""
    return Schema("fields.csv", {**typed("string", "field file status reason"), "objects": "int64", **PLACE, **columns})


PREVIEWS = Schema("previews.parquet", typed("string", "group title caption details") | {"image": "binary"})
