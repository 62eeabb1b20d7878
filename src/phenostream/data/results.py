"""A run's results: the parts that an analysis yields, and the whole as it is read back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from phenostream.data.schemas import Schema

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Column: TypeAlias = "np.ndarray | str | float | None"
_ROWS_SHOWN = 10


@dataclass(frozen=True)
class Table:
    """A whole table."""

    schema: Schema
    rows: "pd.DataFrame"

    @classmethod
    def of(cls, schema: Schema, rows: Sequence[Mapping[str, object]]) -> "Table":
        """From a dict for each row. A column that a row lacks is null there."""
        import pandas as pd

        return cls(schema, pd.DataFrame(rows, columns=list(schema.columns)))


@dataclass(frozen=True)
class Rows:
    """More rows of a Parquet table that may be too large for the memory, such as one field's objects."""

    schema: Schema
    """The first `Rows` of a table fixes its columns."""
    columns: Mapping[str, Column]
    """Arrays, in which NaN is null, or one value for all the rows. A column that is left out is null, and one that the
    schema lacks is an error: see `Schema.select`."""


@dataclass(frozen=True)
class File:
    """Any other file, such as a mask. Parts that have one name are written end to end."""

    name: str
    """Relative to the results' folder."""
    data: bytes


@dataclass(frozen=True)
class Preview:
    """A picture, or anything else that the report needs and no table holds."""

    group: str
    image: bytes = b""
    """A JPEG or WebP file."""
    title: str = ""
    caption: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON."""


@dataclass(frozen=True)
class Summary:
    """What goes into `run.json`. All its values are JSON."""

    figures: Mapping[str, object]
    notes: list[str] = field(default_factory=list)
    details: Mapping[str, object] = field(default_factory=dict)
    """More keys, beside `summary` and `notes`."""


Part: TypeAlias = Table | Rows | File | Preview | Summary


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A finished run. Each table is an attribute, such as `fields`, `objects` or `wells`, and is read on first use."""

    folder: Path
    run: dict[str, Any]
    """What `run.json` holds."""
    tables: Mapping[str, "pd.DataFrame"]

    def __getattr__(self, name: str) -> "pd.DataFrame":
        tables = vars(self).get("tables", {})  # There are none yet while it is being unpickled.
        if name not in tables:
            raise AttributeError(f"these results have no table {name!r}; they have: {', '.join(tables)}")
        return tables[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.tables})

    @property
    def complete(self) -> bool:
        """Whether no field failed and every plate with cells was scored."""
        summary = self.run["summary"]
        return not (summary["failed_fields"] or summary.get("unscored_plates"))

    @property
    def title(self) -> str:
        """The name of the images' folder."""
        return str(self.run["origin"].get("images", "Results"))

    def previews_of(self, group: str | None = None) -> list[Preview]:
        """Those of one group, or all, in the order in which the analysis gave them."""
        rows = self.previews if group is None else self.previews[self.previews["group"] == group]
        return [
            Preview(row.group, row.image, row.title, row.caption, json.loads(row.details)) for row in rows.itertuples()
        ]

    def __repr__(self) -> str:
        summary = self.run["summary"]
        counts = "".join(f"{summary[name]:,} {name}; " for name in ("fields", "objects") if name in summary)
        return f"<Results of {self.run['assay']}: {counts}tables: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        figures = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(str(value))}</td></tr>"
            for name, value in self.run["summary"].items()
        )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.run.get("notes", ()))
        tables = "".join(
            f"<details><summary><code>.{escape(name)}</code></summary>"
            f"{self.tables[name].to_html(max_rows=_ROWS_SHOWN, index=False, show_dimensions=True)}</details>"
            for name in self.tables
            if name in self.run.get("text_columns", ())  # The run's own CSV tables; those in Parquet may be large.
        )
        return f"<p>{escape(repr(self)[1:-1])}</p><table>{figures}</table>{notes}{tables}"
