"""Tables as CSV and Parquet files."""

import io
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from phenostream.data.results import Rows
from phenostream.data.schemas import Schema

_ROW_GROUP = 32_768
_MOST_WAITING = 256
# A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def arrow_schema(schema: Schema) -> pa.Schema:
    """Of the columns that the table always has."""
    return pa.schema([(name, pa.type_for_alias(kind)) for name, kind in schema.columns.items()])


def text_columns(schema: Schema) -> list[str]:
    """The names of the columns that hold text."""
    return [name for name, kind in schema.columns.items() if kind.endswith("string")]


def write_csv(path: Path, table: pd.DataFrame, text: Collection[str]) -> None:
    """`text` names the columns that hold text, which a spreadsheet must not run."""
    safe = {name: [_as_text(cell) for cell in table[name].tolist()] for name in text}
    table.assign(**safe).to_csv(path, index=False, float_format="%.6g", lineterminator="\r\n")


def csv_columns(data: bytes) -> list[str]:
    """The names in a CSV file's header."""
    return list(pd.read_csv(io.BytesIO(data), nrows=0).columns)


def read_csv(data: bytes, text: Collection[str]) -> pd.DataFrame:
    """What `write_csv` wrote. An empty cell is "" in a `text` column, and missing in any other."""
    blanks = {name: [""] for name in csv_columns(data) if name not in text}
    table = pd.read_csv(io.BytesIO(data), dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=blanks)
    # A call that could not be made is missing, and `query` passes over it.
    table = table.astype({call: "boolean" for call in ("hit", "toxic") if call in table and table[call].dtype != bool})
    for name in text:
        if any(cell.startswith("'") for cell in table[name].tolist()):
            table[name] = table[name].str.replace(f"^'({_FORMULA.pattern})", r"\1", regex=True)
    return table


def _as_text(cell: object) -> str:
    text = cell if isinstance(cell, str) else "" if pd.isna(cell) else str(cell)
    return f"'{text}" if _FORMULA.match(text) else text


class ParquetFile:
    """A Parquet table that is written a row group at a time."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._name = path.name
        self._schema = schema
        self._declared = set(schema.names)
        text = [column.name for column in schema if column.type in (pa.string(), pa.large_string())]
        self._file = pq.ParquetWriter(path, schema, use_dictionary=text, write_statistics=text)
        self._waiting: list[Rows] = []
        self._counts: list[int] = []

    @classmethod
    def write(cls, path: Path, schema: Schema, rows: pd.DataFrame) -> None:
        """A whole table, which pandas will read back with the types that it has now."""
        table = pa.Table.from_pandas(rows, arrow_schema(schema), preserve_index=False)
        with cls(path, table.schema)._file as file:
            file.write_table(table)

    def add(self, rows: Rows) -> None:
        """Rows with no array in them are one row. Raises `ValueError` for a column that the file does not have."""
        for name in rows.columns:
            if name not in self._declared:
                raise ValueError(f"{self._name} declares no column {name!r}; declare it, or use `Schema.select`")
        count = next((len(column) for column in rows.columns.values() if isinstance(column, np.ndarray)), 1)
        if count:
            self._waiting.append(rows)
            self._counts.append(count)
        if sum(self._counts) >= _ROW_GROUP or len(self._waiting) >= _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        """Write the rows that are waiting."""
        if self._waiting:
            self._file.write_table(pa.table([self._joined(column) for column in self._schema], schema=self._schema))
        self._waiting = []
        self._counts = []

    def close(self) -> None:
        self._file.close()

    def _joined(self, column: pa.Field) -> pa.Array:
        parts = [rows.columns.get(column.name) for rows in self._waiting]
        are_arrays = [isinstance(part, np.ndarray) for part in parts]
        if all(are_arrays):
            return self._cast(pa.array(np.concatenate(parts), from_pandas=True), column)  # type: ignore[arg-type]
        if not any(are_arrays) and not pa.types.is_integer(column.type):
            return pa.array(parts, column.type, from_pandas=True).take(np.repeat(np.arange(len(parts)), self._counts))
        arrays = (
            pa.array(part, from_pandas=True) if is_array else pa.repeat(pa.scalar(part, from_pandas=True), count)
            for part, is_array, count in zip(parts, are_arrays, self._counts, strict=True)
        )
        return pa.concat_arrays([self._cast(array, column) for array in arrays])

    def _cast(self, values: pa.Array, column: pa.Field) -> pa.Array:
        """A float may lose precision, but a column of integers takes only whole numbers that fit."""
        try:
            return values.cast(column.type, safe=pa.types.is_integer(column.type))
        except pa.ArrowInvalid as error:
            raise ValueError(f"{self._name} declares {column.name!r} as {column.type} ({error})") from error
