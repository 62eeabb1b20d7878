"""What a worker does with one field of a local run."""

import hashlib
import os
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from phenostream import stages
from phenostream.assays import Recipe, Settings, find_assay
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.field_result import FieldResult
from phenostream.data.records import Outcome, Record
from phenostream.data.sources import FieldSource
from phenostream.files.fields import Root, read_field
from phenostream.models.bundle import Model
from phenostream.models.network import BackendDown
from phenostream.running.reading import reading


def prepare_worker(assay: str, roles: Collection[str]) -> None:
    """Load what the assay's stages need, before the first field comes."""
    for step in find_assay(assay).steps(roles):
        stages.preload(step.stage)


@cache
def _stored_model(path: Path) -> Model:
    return Model.from_bytes(path.read_bytes())


@dataclass(frozen=True)
class Route:
    """What a worker is sent with each field."""

    root: Root
    store: Path
    recipe: Recipe[Settings]
    stored_models: dict[str, str]
    """By role, the digests of the models that wait in `store`, so that they are not sent with every field."""
    method: str

    def __call__(self, job: tuple[FieldSource, int]) -> Record:
        """For a field and its files' size in bytes."""
        source, size = job
        stored = {role: _stored_model(self.store / digest) for role, digest in self.stored_models.items()}
        recipe = replace(self.recipe, models={**self.recipe.models, **stored})
        assay = find_assay(recipe.assay)
        try:
            with reading(source.file, size):
                field = read_field(source, self.root, recipe.settings.axes, assay.patch_sizes(recipe))
            key = self._key(field)
            with suppress(OSError, InputError):  # Not there yet, or cut short by a power failure.
                return Record(source, self.load(key).outcome, key)
            result = FieldResult.of(field)
            for step in assay.steps(recipe.roles):
                result = assay.run_step(step, result, recipe)
            data = result.to_bytes()
        except (InputError, BackendDown) as error:
            return Record(source, Outcome("failed", str(error)))
        except Exception as error:  # Not even a fault of ours may cost the other fields.
            return Record(source, Outcome("failed", f"could not be analysed ({type(error).__name__}: {error})"))
        draft = self.store / f"{key}.{os.getpid()}.{threading.get_ident()}"
        draft.write_bytes(data)
        draft.replace(self.store / key)
        return Record(source, result.outcome, key)

    def _key(self, field: Field) -> str:
        """Stored results are found by the decoded pixels, so no name or date can make stale ones look fresh."""
        facts = {**vars(field), "pixels": (field.pixels.shape, field.pixels.dtype)}
        digest = hashlib.sha256(repr((self.method, facts)).encode())
        digest.update(field.pixels.data)
        return digest.hexdigest()

    def load(self, key: str) -> FieldResult:
        return FieldResult.from_bytes((self.store / key).read_bytes())
