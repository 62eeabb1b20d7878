"""What there is to work on: once, or again and again while a folder fills."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from phenostream.assays import Progress, Recipe, Settings, find_assay
from phenostream.data.errors import InputError
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory, list_files
from phenostream.files.fields import Root
from phenostream.files.inputs import Images
from phenostream.running import survey
from phenostream.running.reading import seconds_to_read
from phenostream.running.survey import Stamp, stamp_of
from phenostream.running.threads import Threads
from phenostream.running.workers import Crash, Workers

SETTLE_SECONDS = 2.0
"""A file that has not changed for this long is taken to be whole. If it changes later, its field is done again."""
_MORE_PATIENCE = 10
"""The checks get this many times as long once every field is known to be readable in time."""


@dataclass(frozen=True)
class Batch:
    """Every field that the run should hold by now."""

    root: Root
    fields: dict[str, tuple[FieldSource, tuple[Stamp, ...]]]
    """By name, each with its files' stamps."""
    unused: dict[str, str]
    last: bool

    @property
    def paths(self) -> set[Path]:
        """The fields' files. Arrays have none."""
        if not isinstance(self.root, Path):
            return set()
        return {self.root / file for source, _ in self.fields.values() for file in source.files}

    def size(self, name: str) -> int:
        """The bytes in that field's files."""
        return sum(stamp.size for stamp in self.fields[name][1])


@dataclass(frozen=True)
class Folder:
    """Its images are opened only by `workers`, so that a decoder which hangs or crashes costs just its own field."""

    images: Images
    pattern: str | None
    recipe: Recipe[Settings]
    sheet: object
    workers: Workers | Threads
    _unreadable: survey.Unreadable = field(default_factory=dict)

    @property
    def _name(self) -> str:
        return str(self.images.root) if isinstance(self.images.root, Path) else self.images.title

    def whole(self, settle: bool = False) -> tuple[Batch, Settings]:
        """With the run's settings, which `settle` lets the assay find from some fields.

        Raises `InputError` if what is there cannot be run.
        """
        inventory, stamps = self._discover()
        sizes = {source.field: sum(stamps[file].size for file in source.files) for source in inventory.fields}
        plates = {source.plate for source in inventory.fields}
        seconds = seconds_to_read(len(plates) * max(sizes.values()))
        plan = partial(self.workers.call, survey.plan, self.recipe, self.sheet, settle)
        try:
            planned, settings = plan(inventory, seconds)
        except Crash:
            # The assay chooses the fields that it checks, so all are tried to find the one at fault.
            inventory = self._with_every_field_tried(inventory, sizes)
            try:
                planned, settings = plan(inventory, _MORE_PATIENCE * seconds)
            except Crash as crash:
                raise InputError(f"{self._name}: cannot check a first image: {crash}") from crash
        return _batch(planned, stamps, last=True), settings

    def watch(self, idle_seconds: float, stop: threading.Event, progress: Progress) -> Iterator[Batch]:
        """Until `stop`, or until nothing has changed for `idle_seconds`. It polls: network shares send no events."""
        folder = self.images.root
        if not isinstance(folder, Path) or self.images.only:
            raise InputError("--watch needs a folder, not arrays or a list of files")
        if not folder.is_dir():
            raise InputError(f"--watch needs a folder, and {folder} is not one")
        stamps: dict[str, Stamp] = {}
        changed: dict[str, float] = {}
        shown: dict[str, Stamp] = {}
        latest = time.monotonic()
        while True:
            now = time.monotonic()
            before, stamps = stamps, {file: stamp_of(folder / file) for file in list_files(folder, {})}
            changed = {file: changed[file] if stamps[file] == before.get(file) else now for file in stamps}
            latest = now if stamps != before else latest
            growing = {file for file, since in changed.items() if now - since < SETTLE_SECONDS}
            if (stop.is_set() or (stamps and now - latest >= idle_seconds)) and not growing:
                break
            settled = {file: stamp for file, stamp in stamps.items() if file not in growing}
            if settled and settled != shown:
                shown = settled
                try:
                    batch = self._so_far()
                except InputError as error:
                    progress(f"Waiting: {error}", 0, 0)
                else:
                    ready = {name: each for name, each in batch.fields.items() if self._is_ready(each[0], shown)}
                    yield Batch(batch.root, ready, batch.unused, last=False)
                    continue
            time.sleep(max(0.5, 4 * (time.monotonic() - now)))
        yield self.whole()[0]

    def _is_ready(self, source: FieldSource, settled: dict[str, Stamp]) -> bool:
        """A field that lacks a channel, or whose header cannot be read yet, waits until the end."""

        def is_settled(file: str) -> bool:
            return any(str(each) in settled for each in (file, *(p.as_posix() for p in Path(file).parents)))

        return not source.problem and all(is_settled(part.file) for part in source.parts)

    def _so_far(self) -> Batch:
        """An assay decodes no image to plan for a folder that is still filling."""
        inventory, stamps = self._discover()
        planned = find_assay(self.recipe.assay).plan(inventory, self.recipe, self.sheet, False)
        return _batch(planned, stamps, last=False)

    def _discover(self) -> tuple[Inventory, dict[str, Stamp]]:
        axes = self.recipe.settings.axes
        while True:
            try:
                return self.workers.call(survey.find_fields, self.images, self.pattern, axes, self._unreadable)
            except Crash as crash:
                if not crash.subject:
                    raise InputError(f"{self._name}: cannot be searched for images: {crash}") from crash
                path = Path(crash.subject)
                self._unreadable[path] = stamp_of(path), str(crash)

    def _with_every_field_tried(self, inventory: Inventory, sizes: dict[str, int]) -> Inventory:
        attempt = partial(survey.try_reading, inventory.root, self.recipe.settings.axes)
        jobs = [(source, sizes[source.field]) for source in inventory.fields if not source.problem]
        crashes = {source.field: str(crash) for (source, _), crash in self.workers.run(attempt, jobs) if crash}
        fields = [replace(source, problem=crashes.get(source.field, source.problem)) for source in inventory.fields]
        return replace(inventory, fields=fields)


def _batch(planned: Inventory, stamps: dict[str, Stamp], last: bool) -> Batch:
    stamped = {source.field: (source, tuple(stamps[file] for file in source.files)) for source in planned.fields}
    root = planned.root.resolve() if isinstance(planned.root, Path) else planned.root
    return Batch(root, stamped, planned.unused, last)
