"""`objects.parquet`, written a few fields at a time."""

from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from phenostream.assays.screen.route import Measured
from phenostream.data.sources import FieldSource

_ROW_GROUP = 32_768
_PLACE = {
    "field": "field",
    "file": "file",
    "Metadata_Plate": "plate",
    "Metadata_Well": "well",
    "Metadata_Site": "site",
    "Metadata_Time": "time",
}
_COLUMNS = [
    *((name, pa.string()) for name in _PLACE),
    ("object", pa.int32()),
    ("class", pa.string()),
    ("confidence", pa.float32()),
    *((name, pa.int32()) for name in ("x0", "y0", "x1", "y1")),
    ("on_border", pa.bool_()),
    ("in_artefact", pa.bool_()),
    ("score", pa.float32()),
    ("outlier", pa.bool_()),
]


class ObjectWriter:
    """`feature_names` is the union over the run. A plate without one of the channels has nulls there."""

    def __init__(self, path: Path, feature_names: Sequence[str], classes: list[str]) -> None:
        self._classes = classes
        self._column = {name: index for index, name in enumerate(feature_names)}
        sure = ["class_confidence"] if classes else []
        self._schema = pa.schema([*_COLUMNS, *((name, pa.float32()) for name in (*feature_names, *sure))])
        text = [*_PLACE, "class"]
        self._file = pq.ParquetWriter(path, self._schema, use_dictionary=text, write_statistics=text)
        self._waiting: list[tuple[FieldSource, Measured, np.ndarray, np.ndarray]] = []
        self._rows = 0

    def add(self, source: FieldSource, measured: Measured, scores: np.ndarray, cutoff: float) -> None:
        if not len(scores):
            return
        if self._waiting and self._waiting[0][1].feature_names != measured.feature_names:
            self._flush()
        self._waiting.append((source, measured, scores, scores > cutoff))
        self._rows += len(scores)
        if self._rows >= _ROW_GROUP or len(self._waiting) >= 256:
            self._flush()

    def _flush(self) -> None:
        sources, fields, scores, outliers = zip(*self._waiting, strict=True)
        counts = list(map(len, scores))
        which = np.repeat(np.arange(len(counts)), counts)
        score = np.concatenate(scores)
        features = np.full((len(self._column), self._rows), np.nan, np.float32)
        features[[self._column[name] for name in fields[0].feature_names]] = np.concatenate(
            [field.features.T for field in fields], axis=1
        )
        columns = [
            *(pa.array([getattr(source, part) for source in sources]).take(which) for part in _PLACE.values()),
            np.concatenate([np.arange(1, count + 1) for count in counts]),
            pa.array(self._classes).take(np.concatenate([field.classes for field in fields]))
            if self._classes
            else pa.repeat("nucleus", self._rows),
            np.concatenate([field.confidence for field in fields]),
            *np.concatenate([field.boxes for field in fields]).T,
            np.concatenate([field.on_border for field in fields]),
            np.concatenate([field.in_artefact for field in fields]),
            pa.array(score, from_pandas=True),
            pa.array(np.concatenate(outliers), mask=np.isnan(score)),
            *(pa.array(column, from_pandas=True) for column in features),
            *([np.concatenate([field.class_confidence for field in fields])] if self._classes else []),
        ]
        self._file.write_table(pa.table(columns, schema=self._schema))
        self._waiting, self._rows = [], 0

    def __enter__(self) -> "ObjectWriter":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        with self._file:
            if self._waiting and not error:
                self._flush()
