"""A stage's one handler, under both its Kafka consumer and its gRPC API."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

from cachetools import LRUCache, cached
from google.protobuf.message_factory import GetMessageClass

from phenostream.assays import Recipe, Settings, find_assay
from phenostream.data.errors import InputError
from phenostream.data.field_result import FieldResult
from phenostream.data.records import Outcome
from phenostream.models.bundle import Model
from phenostream.models.network import BackendDown
from phenostream.running.client.chunks import cut
from phenostream.running.client.messages import outcome_message
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import keys, observability
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.config import Config
from phenostream_services.platform.decoding import decode, fetch
from phenostream_services.platform.faults import Invalid, TooLarge, Unavailable
from phenostream_services.platform.pieces import at_most, first_and_data
from phenostream_services.platform.service import Service
from phenostream_services.platform.settings import parse_settings
from phenostream_services.platform.store import get, open_store, put

MOST_BYTES = 5 * 2**30
"""Above the largest decoded field."""


@cache
def _loader(config: Config) -> Callable[[str], Model]:
    """Whatever is made from a model goes with it, so this bounds the networks' memory too."""
    held: LRUCache = LRUCache(
        config.model_memory_bytes, lambda model: min(model.size + 2**24, config.model_memory_bytes)
    )
    return cached(held, lock=threading.Lock())(lambda key: Model.from_bytes(get(open_store(config), key)))


def stored_model(config: Config, project: str, digest: str) -> Model:
    if not re.fullmatch(r"[\w-]+/[0-9a-f]{64}", f"{project}/{digest}"):
        raise Invalid("a model is named by its project and its digest")
    return _loader(config)(keys.model(project, digest))


def recipe_of(
    config: Config, project: str, assay: str, settings: str, models: Iterable[tuple[str, str]]
) -> Recipe[Settings]:
    loaded = {role: stored_model(config, project, digest) for role, digest in models}
    return Recipe(assay, parse_settings(assay, settings), loaded)


@dataclass(frozen=True)
class Stage:
    """Its methods run in worker processes, so that a crash or a hang costs one field and not the service."""

    name: str
    config: Config

    def handle(self, task: FieldTask, data: Iterable[bytes]) -> tuple[FieldTask, bytes]:
        recipe = recipe_of(self.config, task.project, task.assay, task.settings, task.models.items())
        assay = find_assay(task.assay)
        steps = assay.steps(recipe.roles)
        stages = [step.stage for step in steps]
        if self.name not in stages:
            raise Invalid(f"`{task.assay}` does not go through {self.name}")
        index = stages.index(self.name)
        given = FieldResult.from_bytes(b"".join(data)) if index else FieldResult.of(decode(task, recipe, data))
        try:
            result = assay.run_step(steps[index], given, recipe)
        except BackendDown as error:
            raise Unavailable(str(error)) from error
        if index == len(steps) - 1:
            task.outcome.CopyFrom(outcome_message(result.outcome))
        return task, result.to_bytes()

    def on_message(self, payload: bytes) -> list[tuple[str, bytes]]:
        task = FieldTask.FromString(payload)
        try:
            task, output = self.handle(task, fetch(self.config, task))
        except (InputError, TooLarge) as error:
            task.outcome.CopyFrom(outcome_message(Outcome("failed", str(error))))
            del task.route[:]
        else:
            task.input = keys.output(task, self.name)
            put(open_store(self.config), task.input, output)
            del task.route[0]
        return [addressed(task)]

    def mount(self, service: Service, protos: ModuleType, clinical: bool = False) -> None:
        """Start consuming, and serve direct calls. With `clinical`, the urgent ones have a process of their own."""
        workers = service.workers
        urgent = service.clinical_worker if clinical else workers
        service.consume_stage(self.name, lambda payload: workers.call(self.on_message, payload))
        (api,) = protos.DESCRIPTOR.services_by_name.values()
        response: Any = GetMessageClass(api.methods[0].output_type)

        def call(task: FieldTask, data: list[bytes]) -> tuple[FieldTask, bytes]:
            result = (urgent if task.urgent else workers).call(self.handle, task, data)
            observability.note_models(self.name, task.models)
            return result

        def serve(project: str, requests: Iterator) -> Iterator:
            first, data = first_and_data(requests)
            task, output = call(first.task, list(at_most(MOST_BYTES, data)))
            if "outcome" in response.DESCRIPTOR.fields_by_name:
                yield response(outcome=task.outcome)
            yield from (response(data=piece) for piece in cut(output))

        service.direct[self.name] = call
        service.add_stage_api(api, {api.methods[0].name: serve})
