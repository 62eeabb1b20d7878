"""What there is to work on: once, or again and again while a folder fills."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phenostream.assays import Progress, Recipe, find_assay
from phenostream.errors import InputError
from phenostream.images.discovery import describe_file, discover, list_files
from phenostream.images.sources import FieldSource

SETTLE_SECONDS = 2.0
"""A file that has not changed for this long is taken to be whole. If it changes later, its field is done again."""

Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Batch:
    """Every field that the run should hold by now."""

    root: Path
    fields: dict[str, tuple[FieldSource, tuple[Stamp, ...]]]
    """By name, each with its files' stamps."""
    unused: dict[str, str]
    last: bool


@dataclass(frozen=True)
class Folder:
    images: Path
    pattern: str | None
    recipe: Recipe
    sheet: Any
    _described: dict[Path, tuple[Stamp, Any]] = field(default_factory=dict)

    def whole(self) -> Batch:
        """Raises `InputError` if what is there cannot be run."""
        return self._batch(last=True)

    def watch(self, idle_seconds: float, stop: threading.Event, progress: Progress) -> Iterator[Batch]:
        """Until `stop`, or until nothing has changed for `idle_seconds`. It polls: network shares send no events."""
        if not self.images.is_dir():
            raise InputError(f"--watch needs a folder, and {self.images} is not one")
        stamps: dict[str, Stamp] = {}
        changed: dict[str, float] = {}
        shown: dict[str, Stamp] = {}
        latest = time.monotonic()
        while True:
            now = time.monotonic()
            before, stamps = stamps, {file: _stamp(self.images / file) for file in list_files(self.images, {})}
            changed = {file: changed[file] if stamps[file] == before.get(file) else now for file in stamps}
            latest = now if stamps != before else latest
            growing = {file for file, since in changed.items() if now - since < SETTLE_SECONDS}
            if (stop.is_set() or (stamps and now - latest >= idle_seconds)) and not growing:
                break
            settled = {file: stamp for file, stamp in stamps.items() if file not in growing}
            if settled and settled != shown:
                shown = settled
                try:
                    batch = self._batch(last=False)
                except InputError as error:
                    progress(f"Waiting: {error}", 0, 0)
                else:
                    ready = {name: each for name, each in batch.fields.items() if self._is_ready(each[0], shown)}
                    yield Batch(batch.root, ready, batch.unused, last=False)
                    continue
            time.sleep(max(0.5, 4 * (time.monotonic() - now)))
        yield self.whole()

    def _is_ready(self, source: FieldSource, settled: dict[str, Stamp]) -> bool:
        """A field that lacks a channel, or whose header cannot be read yet, waits until the end."""

        def is_settled(file: str) -> bool:
            return any(str(each) in settled for each in (file, *(p.as_posix() for p in Path(file).parents)))

        return not source.problem and all(is_settled(part.file) for part in source.parts)

    def _batch(self, last: bool) -> Batch:
        inventory = discover(self.images, self.pattern, self.recipe.settings.axes, self._describe)
        fields, unused = find_assay(self.recipe.assay).plan(inventory, self.recipe, self.sheet, last)
        files = {file for source in fields for file in source.files}
        stamps = {file: _stamp(inventory.root / file) for file in files}
        stamped = {source.field: (source, tuple(stamps[file] for file in source.files)) for source in fields}
        return Batch(inventory.root.resolve(), stamped, unused, last)

    def _describe(self, path: Path, axes: str | None) -> Any:
        stamp = _stamp(path)
        if path not in self._described or self._described[path][0] != stamp:
            self._described[path] = stamp, describe_file(path, axes)
        return self._described[path][1]


def _stamp(path: Path) -> Stamp:
    """Changes when the file, or anything in the folder, does."""
    with suppress(OSError):
        inside = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
        stats = [each.stat() for each in (inside if path.is_dir() else [path])]
        return sum(s.st_size for s in stats), sum(s.st_mtime_ns + s.st_ctime_ns for s in stats)
    return ()
