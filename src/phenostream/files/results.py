"""A folder of results: writing its tables, and reading them back."""

import io
import json
import platform
import re
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from phenostream import __version__
from phenostream.data.errors import InputError
from phenostream.data.records import Record

FORMAT_VERSION = 1
_ROW_GROUP = 32_768
_LIBRARIES = ("numpy", "scipy", "onnxruntime", "opencv-python-headless", "scikit-image", "scikit-learn")
_TEXT = re.compile(
    "field|file|status|reason|qc|control|treatment|unit|features|note|sample|class|role|flag|condition|other|replicate|"
    "specimen|call|best|against|donor|measure|by|classifier|top_wells|group|evidence|response|Metadata_.*"
)
# A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first.
_FORMULA = r"'*[=+\-@\t\r]"


@dataclass(frozen=True)
class Results:
    """A run's tables, read from `folder` when first used. `objects` can be large."""

    folder: Path
    run: dict[str, Any]

    def __getattr__(self, name: str) -> pd.DataFrame:
        """Each CSV file is an attribute: `fields`, `wells`, `counts`, `populations` and so on."""
        if name.startswith("_") or name == "folder" or not (self.folder / f"{name}.csv").exists():
            raise AttributeError(f"these results have no table {name!r}")
        return vars(self).setdefault(name, read_table(io.BytesIO((self.folder / f"{name}.csv").read_bytes())))

    @cached_property
    def objects(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "objects.parquet")

    @cached_property
    def tracks(self) -> pd.DataFrame:
        return pd.read_parquet(self.folder / "tracks.parquet")

    @property
    def complete(self) -> bool:
        """Whether no field failed and every plate with cells was scored."""
        summary = self.run["summary"]
        return not (summary["failed_fields"] or summary.get("unscored_plates"))


def read_results(folder: str | PathLike[str]) -> Results:
    """Open the results of an earlier run."""
    try:
        run = json.loads(Path(folder, "run.json").read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder}: not a folder of finished results (run.json cannot be read); if a run was killed, run it again"
        ) from error
    if run["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a newer Phenostream; upgrade to read it")
    return Results(Path(folder).resolve(), run)


def read_table(file: IO[bytes]) -> pd.DataFrame:
    columns = pd.read_csv(file, nrows=0).columns
    file.seek(0)
    text = [column for column in columns if _TEXT.fullmatch(column)]
    blanks = {column: [""] for column in columns if column not in text}
    table = pd.read_csv(file, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=blanks)
    # A call that could not be made is missing, and `query` passes over it.
    table = table.astype({call: "boolean" for call in ("hit", "toxic") if call in table and table[call].dtype != bool})
    return table.assign(**{c: table[c].str.replace(f"^'({_FORMULA})", r"\1", regex=True) for c in text})


def field_table(records: list[Record], measures: tuple[str, ...]) -> pd.DataFrame:
    rows = [
        {
            "field": record.source.field,
            "file": record.source.file,
            **{name: getattr(record.outcome, name) for name in ("status", "reason", "objects")},
            **{f"Metadata_{part.title()}": getattr(record.source, part) for part in ("plate", "well", "site", "time")},
            **{name: getattr(record.outcome, name) for name in measures},
        }
        for record in records
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(measures, float))


def field_figures(fields: pd.DataFrame) -> dict[str, Any]:
    failed = int((fields["status"] == "failed").sum())
    return {"fields": len(fields), "failed_fields": failed, "objects": int(fields["objects"].sum())}


def write_table(path: Path, table: pd.DataFrame) -> None:
    text = [column for column in table if _TEXT.fullmatch(column)]
    safe = {c: table[c].astype("string").fillna("").str.replace(f"^({_FORMULA})", r"'\1", regex=True) for c in text}
    table.assign(**safe).to_csv(path, index=False, float_format="%.6g", lineterminator="\r\n")


def write_tables(folder: Path, tables: dict[str, pd.DataFrame], run: dict[str, Any]) -> None:
    for name, table in tables.items():
        write_table(folder / f"{name}.csv", table)
    versions = {"phenostream": __version__, "python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
    record = {"format_version": FORMAT_VERSION, "versions": versions, **run}
    write_bytes(folder / "run.json", json.dumps(record, indent=1, allow_nan=False).encode())


class ObjectFile:
    """`objects.parquet`, written a few fields at a time."""

    def __init__(self, folder: Path, columns: dict[str, pa.DataType]) -> None:
        self._file = pq.ParquetWriter(folder / "objects.parquet", pa.schema(columns))
        self._waiting: list[list[Any]] = []
        self._rows = 0

    def add(self, *columns: Any) -> None:
        """In the schema's order. Each is an array, where NaN is null, or one text for all the rows."""
        count = next(len(each) for each in columns if isinstance(each, np.ndarray))
        self._waiting.append([np.full(count, each, object) if isinstance(each, str) else each for each in columns])
        self._rows += count + 8
        if self._rows >= _ROW_GROUP:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            parts, schema = zip(*self._waiting, strict=True), self._file.schema
            arrays = [pa.array(np.concatenate(each), from_pandas=True) for each in parts]
            self._file.write_table(pa.table(arrays, schema.names).cast(schema, safe=False))
        self._waiting, self._rows = [], 0

    def __enter__(self) -> "ObjectFile":
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        with self._file:
            if not kind:
                self._flush()


def write_bytes(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
