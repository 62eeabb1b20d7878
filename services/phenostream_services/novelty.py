"""The novelty service: fits and applies scorers, and gives runs' fields their provisional scores."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np

from phenostream import stages
from phenostream.assays import find_assay
from phenostream.assays.screen.reference import TASK as REFERENCE_TASK
from phenostream.data.field_result import FieldResult, OtherFormat
from phenostream.data.objects import Objects
from phenostream.models.bundle import Model
from phenostream.stages.novelty import Scorer
from phenostream.v1 import novelty_pb2 as api
from phenostream_services.platform.bus import addressed
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Invalid, NotFound
from phenostream_services.platform.models import named_model
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import FIT, SCORE_FEATURES
from phenostream_services.platform.store import Store, get
from phenostream_services.platform.versions import read_task

MOST_FEATURES = 2000
_SCORER_FILE = "scorer.safetensors"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_DAMAGED = "the scorer is damaged, or is not one that Fit returned"


def mount(service: Service) -> None:
    service.consume_stage("novelty", partial(_score_provisionally, service.store))
    pool = service.call_pool.prepared_by(_prepare)
    service.offer({FIT: partial(pool.call, fit), SCORE_FEATURES: partial(pool.call, score, service.config)})


def _prepare() -> None:
    stages.preload("novelty")


def _score_provisionally(store: Store, payload: bytes) -> list[tuple[str, bytes]]:
    task = read_task(payload)
    # The run may have ended, or the field be due for measuring again. Either way it needs no provisional score.
    with suppress(NotFound, OtherFormat):
        view = find_assay(task.assay).live_view()
        assert view
        result = FieldResult.from_bytes(get(store, task.input))
        live = view.score(result, _live_reference(store, task.reference))
        task.score.cells, task.score.outliers, task.score.effect = live.cells, live.outliers, live.effect
    del task.route[0]
    return [addressed(task)]


@lru_cache(maxsize=16)
def _live_reference(store: Store, key: str) -> Model:
    return Model.from_bytes(get(store, key))


def fit(request: api.FitRequest) -> api.FitResponse:
    """It runs in a worker process."""
    names = list(request.feature_names)
    controls = _as_objects(names, _feature_table(names, request.cells))
    share = {"control_outliers": request.control_outliers} if request.HasField("control_outliers") else {}
    scorer = stages.fit_reference(controls, request.method or "knn", **share)
    if not scorer.space.spread.any():
        raise Invalid("no feature varies among the controls, so every cell would get the same score")
    return api.FitResponse(scorer=_with_checksum(scorer.to_bytes()))


def _with_checksum(scorer: bytes) -> bytes:
    """Callers keep their scorers themselves, and a damaged one would give wrong scores without any error."""
    return scorer + hashlib.sha256(scorer).digest()


def _without_checksum(given: bytes) -> bytes:
    scorer = given[:-_CHECKSUM_BYTES]
    if _with_checksum(scorer) != given:
        raise Invalid(_DAMAGED)
    return scorer


def score(config: Config, request: api.NoveltyServiceScoreRequest) -> api.NoveltyServiceScoreResponse:
    """It runs in a worker process."""
    if bool(request.scorer) == bool(request.reference):
        raise Invalid("give either a scorer or a reference")
    if request.reference:
        stored, cutoff = _saved_scorer(config, request.reference)
    else:
        stored, cutoff = _without_checksum(request.scorer), None
    names = list(request.feature_names)
    table = _feature_table(names, request.cells)
    try:
        scorer = Scorer.from_bytes(stored)
        missing = [name for name in scorer.names if name not in names]
        if missing:
            raise Invalid(f"{len(missing)} of the scorer's features are missing, such as {missing[0]}")
        cells = _as_objects(scorer.names, table[:, [names.index(name) for name in scorer.names]])
        scores = stages.score(cells, scorer)["score"]
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise Invalid(_DAMAGED) from error
    return api.NoveltyServiceScoreResponse(scores=scores.tolist(), cutoff=cutoff)


def _saved_scorer(config: Config, name: str) -> tuple[bytes, float]:
    """A model's scorer, and its cutoff."""
    model = named_model(config, name)
    if model.task != REFERENCE_TASK:
        raise Invalid(f"the model is a {model.task}, which holds no scorer of features; name a screen's reference")
    if _SCORER_FILE not in model.files or not isinstance(model.manifest.get("cutoff"), float):
        raise Invalid("the reference is damaged: its scorer or its cutoff is missing")
    return model.files[_SCORER_FILE], model.manifest["cutoff"]


def _feature_table(names: list[str], cells: Sequence[api.Features]) -> np.ndarray:
    """(cell, feature) as float32."""
    if not 0 < len(set(names)) == len(names) <= MOST_FEATURES:
        raise Invalid(f"give from 1 to {MOST_FEATURES:,} feature_names, all different")
    if any(len(cell.values) != len(names) for cell in cells):
        raise Invalid(f"each cell needs {len(names)} values, one for each of the feature_names")
    table = np.array([cell.values[:] for cell in cells], np.float32).reshape(-1, len(names))
    if np.isinf(table).any():
        row, column = np.argwhere(np.isinf(table))[0]
        raise Invalid(f"{names[column][:100]} of cell {row + 1} is infinite, or too large for a 32-bit float")
    return table


def _as_objects(names: Sequence[str], table: np.ndarray) -> Objects:
    """Cells of which only the (cell, feature) `table` is known."""
    return Objects.found(np.zeros((len(table), 4))).with_features(names, np.ascontiguousarray(table))
