"""A field's work in a local run, with finished fields kept on disk so that a run can resume."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import phenostream
from phenostream.assays.screen.qc import Record
from phenostream.assays.screen.route import Measured, Outcome, measure_field
from phenostream.assays.screen.settings import Settings
from phenostream.errors import InputError
from phenostream.images.sources import FieldSource, read_field, read_flat_field

_flat_field = cache(read_flat_field)


@cache
def _code_digest() -> bytes:
    """Measurements are never reused across a change of the code, released or not."""
    sources = sorted(Path(phenostream.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def prepare_worker() -> None:
    import skimage.segmentation._watershed  # noqa: F401


@dataclass(frozen=True)
class LocalRun:
    root: Path
    store: Path
    settings: Settings
    flat_field: Path | None

    def measure(self, source: FieldSource) -> Record:
        """Stored measurements are found by the decoded pixels, so no name or date can make stale ones look fresh."""
        try:
            field = read_field(source, self.root, self.settings.axes)
            flat = _flat_field(self.flat_field, self.settings.axes) if self.flat_field else None
            facts = (field.pixels.shape, field.pixels.dtype, field.channels, field.pixel_size_um, field.planes)
            digest = hashlib.sha256(_code_digest() + repr((facts, self.settings.nuclei)).encode())
            digest.update(field.pixels.data)
            digest.update(b"" if flat is None else np.ascontiguousarray(flat).data)
            key = digest.hexdigest()
            with suppress(Exception):  # Not there yet, or cut short by a power failure.
                return Record(source, self.load(key).outcome, key)
            measured = measure_field(field, self.settings.nuclei, flat)
        except InputError as error:
            return Record(source, Outcome("failed", str(error)))
        except Exception as error:  # Not even a fault of ours may cost the other fields.
            return Record(source, Outcome("failed", f"could not be analysed ({type(error).__name__}: {error})"))
        partial = self.store / f"{key}.{os.getpid()}"
        partial.write_bytes(measured.to_bytes())
        partial.replace(self.store / key)
        return Record(source, measured.outcome, key)

    def load(self, key: str) -> Measured:
        return Measured.from_bytes((self.store / key).read_bytes())

    def keep_only(self, records: list[Record]) -> None:
        for name in set(os.listdir(self.store)) - {record.key for record in records}:
            (self.store / name).unlink()
