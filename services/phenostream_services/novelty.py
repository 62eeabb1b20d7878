"""The novelty service: fits and applies scorers, and gives runs' fields their provisional scores."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial

import numpy as np

from phenostream import stages
from phenostream.assays import find_assay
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
    return api.FitResponse(scorer=scorer.to_bytes())


def score(config: Config, request: api.NoveltyServiceScoreRequest) -> api.NoveltyServiceScoreResponse:
    """It runs in a worker process."""
    if bool(request.scorer) == bool(request.reference):
        raise Invalid("give either a scorer or a reference")
    stored, cutoff = (request.scorer, None) if request.scorer else _saved_scorer(config, request.reference)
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
        raise Invalid("the scorer is damaged, or is not one that Fit returned") from error
    return api.NoveltyServiceScoreResponse(scores=scores.tolist(), cutoff=cutoff)


def _saved_scorer(config: Config, name: str) -> tuple[bytes, float]:
    """A model's scorer, and its cutoff."""
    model = named_model(config, name)
    if _SCORER_FILE not in model.files or not isinstance(model.manifest.get("cutoff"), float):
        raise Invalid(f"the model is a {model.task}, which holds no scorer of features")
    return model.files[_SCORER_FILE], model.manifest["cutoff"]


def _feature_table(names: list[str], cells: Sequence[api.Features]) -> np.ndarray:
    """(cell, feature) as float32."""
    if not 0 < len(set(names)) == len(names) <= MOST_FEATURES:
        raise Invalid(f"give from 1 to {MOST_FEATURES:,} feature_names, all different")
    if any(len(cell.values) != len(names) for cell in cells):
        raise Invalid(f"each cell needs {len(names)} values, one for each of the feature_names")
    return np.array([cell.values[:] for cell in cells], np.float32).reshape(-1, len(names))


def _as_objects(names: Sequence[str], table: np.ndarray) -> Objects:
    """Cells of which only the (cell, feature) `table` is known."""
    return Objects.found(np.zeros((len(table), 4))).with_features(names, np.ascontiguousarray(table))
