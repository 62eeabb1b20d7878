"""A stage's part in runs: taking fields from its topics, and doing its step of their route."""

from collections.abc import Iterator

from phenostream.assays import Recipe, find_assay
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.field_result import FieldResult, OtherFormat
from phenostream.data.records import Outcome
from phenostream.running.client.messages import outcome_message
from phenostream.v1.fields_pb2 import FieldTask
from phenostream_services.platform import keys
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.config import Config
from phenostream_services.platform.decoding import decode_files
from phenostream_services.platform.faults import Invalid, TooLarge
from phenostream_services.platform.models import stored_models
from phenostream_services.platform.pieces import at_most
from phenostream_services.platform.pools import Pool
from phenostream_services.platform.service import Service
from phenostream_services.platform.settings import accepted_settings
from phenostream_services.platform.store import get, open_store, put
from phenostream_services.platform.versions import VERSION, OtherRelease, read_task


def consume_steps(service: Service, stage: str, pool: Pool) -> None:
    """The work is done in the pool's processes, so that a crash or a hang costs one field and not the service."""

    def on_message(payload: bytes) -> list[tuple[str, bytes]]:
        return [addressed(pool.call(_advance, service.config, stage, read_task(payload)))]

    service.consume_stage(stage, on_message)


def _advance(config: Config, stage: str, task: FieldTask) -> FieldTask:
    """The task as it goes on: to its next stage, or with its outcome to the collector."""
    try:
        result, is_last = _run_step(config, stage, task)
    except OtherFormat as error:
        raise OtherRelease(str(error)) from error
    except (InputError, TooLarge) as error:
        _end(task, Outcome("failed", str(error)))
        del task.route[:]
        return task
    if is_last:
        _end(task, result.outcome)
    task.input = keys.output(task, stage)
    put(open_store(config), task.input, result.to_bytes())
    del task.route[0]
    return task


def _end(task: FieldTask, outcome: Outcome) -> None:
    task.outcome.CopyFrom(outcome_message(outcome))
    task.outcome.version = VERSION


def _run_step(config: Config, stage: str, task: FieldTask) -> tuple[FieldResult, bool]:
    """The step's result, and whether it is the route's last."""
    assay = find_assay(task.assay)
    steps = assay.steps(task.models)
    step = next((each for each in steps if each.stage == stage), None)
    if step is None:
        raise Invalid(f"`{task.assay}` does not go through {stage}")
    settings = accepted_settings(task.assay, task.settings)
    recipe = Recipe(task.assay, settings, stored_models(config, task.project, task.models, whole=step.models))
    if step is not steps[0]:
        given = FieldResult.from_bytes(get(open_store(config), task.input))
    elif task.source.decoded:
        given = FieldResult.of(Field.from_bytes(b"".join(_images(config, task))))
    else:
        field = decode_files(task.source, _images(config, task), settings.axes, assay.patch_sizes(recipe))
        given = FieldResult.of(field)
    return assay.run_step(step, given, recipe), step is steps[-1]


def _images(config: Config, task: FieldTask) -> Iterator[bytes]:
    """The field's files end to end, as they were uploaded or as they lie in the bucket."""
    store = open_store(config)
    if task.input:
        return store.read(task.input)
    pieces = (piece for part in task.source.parts for piece in store.read(part.object))
    return at_most(config.max_field_bytes, pieces)
