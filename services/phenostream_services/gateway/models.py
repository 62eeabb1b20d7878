"""A project's models."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Row, select

from phenostream.models.bundle import Model, built_in
from phenostream.running.client.names import unnamed
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import Part
from phenostream_services.gateway.admission import check_text
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Invalid, NotFound
from phenostream_services.platform.ledger import Ledger
from phenostream_services.platform.models import is_built_in, name_for_stage, store_model
from phenostream_services.platform.pieces import base_name, split_files
from phenostream_services.platform.schema import models
from phenostream_services.platform.store import Store


def _message(row: Row) -> api.Model:
    return api.Model(name=row.name, digest=row.digest, task=row.task, created=row.created)


@dataclass(frozen=True)
class Models:
    config: Config
    ledger: Ledger
    store: Store

    def upload(self, project: str, name: str, files: Iterable[Part], pieces: Iterable[bytes]) -> api.Model:
        check_text(name=name)
        sizes = {base_name(part.file): part.size for part in files}
        if not name or "@" in name or not 0 < len(sizes) <= 32:
            raise Invalid("a model has a name without @, and from 1 to 32 files")
        contents = split_files(list(sizes.values()), pieces, self.config.max_model_bytes)
        return self._keep(project, name, Model(dict(zip(sizes, contents, strict=True))))

    def _keep(self, project: str, name: str, model: Model) -> api.Model:
        now = time.time()
        row = {"project": project, "name": name, "digest": model.digest, "task": model.task, "created": now}
        store_model(self.store, project, model)
        latest = self.ledger.insert(models).values(row)
        self.ledger.change(latest.on_conflict_do_update(index_elements=models.primary_key, set_={"created": now}))
        return api.Model(name=name, digest=model.digest, task=model.task, created=now)

    def listed(self, project: str) -> list[api.Model]:
        newest = select(models).where(models.c.project == project).order_by(models.c.created.desc())
        return list(map(_message, self.ledger.rows(newest)))

    def digest(self, project: str, wanted: str) -> str:
        """For a run. A built-in model is stored too, so that the run keeps it through an upgrade."""
        return self._look_up(project, wanted) or self._keep(project, f"built-in {wanted}", built_in(wanted)).digest

    def for_stage(self, project: str, wanted: str) -> str:
        """What a stage knows the model as."""
        if not wanted:
            raise Invalid("name a model")
        digest = self._look_up(project, wanted)
        return name_for_stage(project, digest) if digest else wanted

    def _look_up(self, project: str, wanted: str) -> str | None:
        """The digest of `name@digest`, where it may be cut short, or of the latest `name`. None for a built-in model.

        A model that a client uploaded for its run has no name of its own, and is found only as `role@digest`.
        """
        check_text(model=wanted)
        name, _, start = wanted.partition("@")
        names = [name, unnamed(name)] if start else [name]
        named = select(models.c.digest).where(models.c.project == project, models.c.name.in_(names))
        rows = self.ledger.rows(named.where(models.c.digest.startswith(start)).order_by(models.c.created.desc()))
        if not rows and is_built_in(wanted):
            return None
        if not rows or not re.fullmatch("[0-9a-f]*", start):
            raise NotFound(f"the project has no model {wanted}")
        if start and len({row.digest for row in rows}) > 1:
            raise Invalid(f"{wanted} fits several models; give more of the digest")
        return str(rows[0].digest)
