"""The measured fields that an output folder keeps, and when they are let go."""

import json
import os
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from phenostream.data.records import Record

FORMAT_VERSION = 1
ABSENT_SECONDS = 7 * 24 * 3600
"""How long a field is kept after its files have gone, as they do when a share is not mounted."""


@dataclass(frozen=True)
class _Entry:
    key: str
    origin: str
    """A digest of the images' folder, and of how they were measured."""
    used: float
    """In seconds since the epoch."""


class FieldCache:
    """A file for each measured field, named by its key, and an index of each field's latest key."""

    def __init__(self, work: Path) -> None:
        self.folder = work.resolve() / "fields"
        self.folder.mkdir(exist_ok=True)
        self._index = self.folder.with_suffix(".json")
        self._entries: dict[str, _Entry] = {}
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):  # Without it, less is kept.
            index = json.loads(self._index.read_bytes())
            if index["format_version"] == FORMAT_VERSION:
                self._entries = {name: _Entry(**entry) for name, entry in index["fields"].items()}

    def note(self, record: Record, origin: str) -> None:
        """A field that failed keeps the key that it had."""
        if record.key:
            self._entries[record.source.field] = _Entry(record.key, origin, time.time())

    def save(self) -> None:
        fields = {name: asdict(entry) for name, entry in self._entries.items()}
        draft = self._index.with_suffix(".partial")
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, "fields": fields}), encoding="utf-8")
        draft.replace(self._index)

    def prune(self, fields: Collection[str], origin: str) -> None:
        """Keep this run's `fields`, failed or not, and those that it would reuse if their files came back soon."""
        oldest = time.time() - ABSENT_SECONDS
        self._entries = {
            name: entry
            for name, entry in self._entries.items()
            if name in fields or (entry.origin == origin and entry.used > oldest)
        }
        self.save()
        for name in set(os.listdir(self.folder)) - {entry.key for entry in self._entries.values()}:
            with suppress(OSError):
                (self.folder / name).unlink()
