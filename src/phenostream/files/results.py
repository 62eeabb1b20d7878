"""A folder of results: the one place where it is written, and where it is read."""

import json
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phenostream import __version__
from phenostream.data.errors import InputError
from phenostream.data.results import File, Part, Preview, Results, Rows, Summary, Table
from phenostream.data.schemas import PREVIEWS, Schema
from phenostream.files.tables import ParquetFile, arrow_schema, csv_columns, read_csv, text_columns, write_csv

FORMAT_VERSION = 1
_LIBRARIES = ("numpy", "scipy", "onnxruntime", "opencv-python-headless", "scikit-image", "scikit-learn")
_TEXT_IN_OLDER_RESULTS = re.compile(
    "field|file|status|reason|qc|control|treatment|unit|features|note|sample|class|role|flag|condition|other|replicate|"
    "specimen|call|best|against|donor|measure|by|classifier|top_wells|group|evidence|response|Metadata_.*"
)
"""The `run.json` of 0.2.0 and before does not say which columns hold text."""


def write_results(folder: Path, schemas: Sequence[Schema], parts: Iterable[Part], run: Mapping[str, Any]) -> None:
    """Into an empty folder. `run` is `run.json` as far as it is known before the analysis; that file comes last.

    Each of the `schemas` gives a file, even if no part is for it.
    """
    with ExitStack() as open_files:
        writer = _Writer(folder, open_files, dict(run))
        for part in parts:
            writer.add(part)
        writer.finish(schemas)
    record = {"format_version": FORMAT_VERSION, "versions": _versions(), **writer.run, "text_columns": writer.text}
    (folder / "run.json").write_bytes(json.dumps(record, indent=1, allow_nan=False).encode())


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"phenostream": __version__, "python": platform.python_version(), **libraries}


class _Writer:
    def __init__(self, folder: Path, open_files: ExitStack, run: dict[str, Any]) -> None:
        self._folder = folder
        self._open_files = open_files
        self._growing: dict[str, ParquetFile] = {}
        self.run = run
        self.text: dict[str, list[str]] = {}

    def add(self, part: Part) -> None:
        match part:
            case Table():
                self._write_table(part)
            case Rows():
                self._parquet(part.schema).add(part)
            case Preview():
                image = np.array([part.image], object)
                details = json.dumps(part.details)
                self.add(Rows(PREVIEWS, {**vars(part), "image": image, "details": details}))
            case File():
                path = self._folder / part.name
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("ab") as file:
                    file.write(part.data)
            case Summary():
                self.run["summary"] = {**self.run["summary"], **part.figures}
                self.run["notes"] = [*self.run["notes"], *part.notes]
                self.run |= part.details

    def finish(self, schemas: Sequence[Schema]) -> None:
        for schema in schemas:
            if not (self._folder / schema.file).exists():
                self._write_table(Table(schema, arrow_schema(schema).empty_table().to_pandas()))
        for file in self._growing.values():
            file.flush()

    def _parquet(self, schema: Schema) -> ParquetFile:
        if not schema.file.endswith(".parquet"):
            raise ValueError(f"{schema.file} is not a Parquet file, so it must be given as one `Table`")
        if schema.file not in self._growing:
            file = ParquetFile(self._folder / schema.file, arrow_schema(schema))
            self._growing[schema.file] = self._open_files.enter_context(closing(file))
        return self._growing[schema.file]

    def _write_table(self, table: Table) -> None:
        schema = table.schema.including(table.rows.columns)
        rows = table.rows[list(schema.columns)]
        if schema.file.endswith(".parquet"):
            ParquetFile.write(self._folder / schema.file, schema, rows)
        else:
            self.text[schema.name] = text_columns(schema)
            write_csv(self._folder / schema.file, rows, self.text[schema.name])


def read_results(folder: str | PathLike[str]) -> Results:
    """Open the results of an earlier run. Raises `InputError` if the folder holds none."""
    try:
        run = json.loads(Path(folder, "run.json").read_bytes())
        is_newer = run["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder}: not a folder of finished results (run.json cannot be read); if a run was killed, run it again"
        ) from error
    if is_newer:
        raise InputError(f"{folder}: written by a newer Phenostream; upgrade to read it")
    place = Path(folder).resolve()
    return Results(place, run, _Tables(place, run))


def parse_table(name: str, data: bytes, run: Mapping[str, Any]) -> pd.DataFrame:
    """The bytes of the CSV table of that name, in the results whose `run.json` holds `run`."""
    columns = csv_columns(data)
    text = run.get("text_columns", {}).get(name) or filter(_TEXT_IN_OLDER_RESULTS.fullmatch, columns)
    return read_csv(data, [column for column in text if column in columns])


class _Tables(Mapping[str, pd.DataFrame]):
    """A folder's tables, each read when it is first used."""

    def __init__(self, folder: Path, run: Mapping[str, Any]) -> None:
        self._run = run
        self._paths = {path.stem: path for pattern in ("*.csv", "*.parquet") for path in sorted(folder.glob(pattern))}
        # A user's own export, such as objects.csv, does not hide the run's table.
        self._paths |= {name: folder / f"{name}.csv" for name in run.get("text_columns", ())}
        self._read: dict[str, pd.DataFrame] = {}
        self._record = folder / "run.json"
        self._version = self._current_version()

    def _current_version(self) -> tuple[int, int]:
        status = self._record.stat()
        return status.st_ino, status.st_mtime_ns

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._read:
            path = self._paths[name]
            try:
                is_csv = path.suffix == ".csv"
                table = parse_table(name, path.read_bytes(), self._run) if is_csv else pd.read_parquet(path)
                is_replaced = self._current_version() != self._version
            except (OSError, ValueError) as error:
                raise InputError(f"{path}: cannot be read ({error}); run the assay again") from error
            if is_replaced:
                raise InputError(f"{path.parent}: a later run replaced these results; give each run its own `out`")
            self._read[name] = table
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
