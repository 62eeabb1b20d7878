"""A stage's one handler, under both its Kafka consumer and its gRPC API."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from phenostream.assays import Recipe, find_assay
from phenostream.client.messages import outcome_message
from phenostream.errors import InputError
from phenostream.models.bundle import Model
from phenostream.records import Outcome
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import keys
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Invalid, TooLarge
from phenostream_services.platform.pieces import at_most, first_and_data
from phenostream_services.platform.service import Service
from phenostream_services.platform.settings import parse_settings
from phenostream_services.platform.store import get, open_store, put

MOST_BYTES = 5 * 2**30
"""Above the largest decoded field."""


@lru_cache(maxsize=8)
def stored_model(config: Config, project: str, digest: str) -> Model:
    if not re.fullmatch(r"[\w-]+/[0-9a-f]{64}", f"{project}/{digest}"):
        raise Invalid("a model is named by its project and its digest")
    return Model.from_bytes(get(open_store(config), keys.model(project, digest)))


def recipe_of(config: Config, project: str, assay: str, settings: str, models: Iterable[tuple[str, str]]) -> Recipe:
    loaded = {role: stored_model(config, project, digest) for role, digest in models}
    return Recipe(assay, parse_settings(find_assay(assay).settings, settings or "{}"), loaded)


def stored_input(config: Config, task: FieldTask) -> Iterator[bytes]:
    return open_store(config).read(task.input)


@dataclass(frozen=True)
class Stage:
    """Its methods run in worker processes, so that a crash or a hang costs one field and not the service."""

    name: str
    config: Config
    decode: Callable[[FieldTask, Recipe, Iterable[bytes]], object] | None = None
    """How the stage reads its input. By default, as the output of the stage before it."""
    fetch: Callable[[Config, FieldTask], Iterator[bytes]] = stored_input

    def handle(self, task: FieldTask, data: Iterable[bytes]) -> tuple[FieldTask, bytes]:
        recipe = recipe_of(self.config, task.project, task.assay, task.settings, task.models.items())
        steps = find_assay(task.assay).route
        index = [step.stage for step in steps].index(self.name)
        given = self.decode(task, recipe, data) if self.decode else steps[index - 1].read(b"".join(data))
        result = steps[index].run(given, recipe)
        if index == len(steps) - 1:
            task.outcome.CopyFrom(outcome_message(result.outcome))
        return task, result.to_bytes()

    def on_message(self, payload: bytes) -> list[tuple[str, bytes]]:
        task = FieldTask.FromString(payload)
        try:
            task, output = self.handle(task, self.fetch(self.config, task))
        except (InputError, TooLarge) as error:
            task.outcome.CopyFrom(outcome_message(Outcome("failed", str(error))))
            del task.route[:]
        else:
            task.input = keys.output(task, self.name)
            put(open_store(self.config), task.input, output)
            del task.route[0]
        return [addressed(task)]

    def mount(self, service: Service) -> Callable[[Iterator], tuple[FieldTask, bytes]]:
        """Start consuming, and return the function that serves a direct call."""
        workers = service.workers
        service.consume_stage(self.name, lambda payload: workers.call(self.on_message, payload))

        def call(requests: Iterator) -> tuple[FieldTask, bytes]:
            first, data = first_and_data(requests)
            return workers.call(self.handle, first.task, list(at_most(MOST_BYTES, data)))

        return call
