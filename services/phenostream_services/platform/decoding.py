"""A stage's input. The first stage of a route decodes the user's files."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from phenostream.assays import Recipe, Settings, find_assay
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.fields import read_field
from phenostream.running.client.messages import read_source
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform.config import Config
from phenostream_services.platform.pieces import at_most, base_name, write_files
from phenostream_services.platform.store import open_store


def fetch(config: Config, task: FieldTask) -> Iterator[bytes]:
    if task.input:
        return open_store(config).read(task.input)
    pieces = (piece for part in task.source.parts for piece in open_store(config).read(part.object))
    return at_most(config.max_field_bytes, pieces)


def decode(task: FieldTask, recipe: Recipe[Settings], data: Iterable[bytes]) -> Field:
    if task.source.decoded:
        return Field.from_bytes(b"".join(data))
    source = read_source(task.source)
    if not source.parts:
        raise InputError("the field has no files")
    with tempfile.TemporaryDirectory() as folder:
        # Each file is alone in a folder of its own, so that nothing in it can point to anything else.
        parts = [replace(part, file=f"{index}/{base_name(part.file)}") for index, part in enumerate(source.parts)]
        write_files(data, {Path(folder, p.file): given.size for p, given in zip(parts, task.source.parts, strict=True)})
        patch = find_assay(task.assay).patch_sizes(recipe)
        return read_field(replace(source, parts=tuple(parts)), Path(folder), recipe.settings.axes, patch)
