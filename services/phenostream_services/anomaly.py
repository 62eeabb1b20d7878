"""The anomaly service."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe
from phenostream.assays.score import route
from phenostream.assays.score.settings import ScoreSettings
from phenostream.data.field_result import FieldResult
from phenostream.data.objects import Objects
from phenostream.stages.anomaly.model import CellModel, load_cell_model
from phenostream.v1 import anomaly_pb2 as api
from phenostream.v1.images_pb2 import Image
from phenostream_services.platform.answers import box_message, check_pixel_bytes, pixels_message
from phenostream_services.platform.config import Config
from phenostream_services.platform.decoding import decode_image
from phenostream_services.platform.faults import Invalid
from phenostream_services.platform.models import named_model
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import SCORE_CELLS
from phenostream_services.platform.steps import consume_steps

MOST_IMAGES = 2000


def mount(service: Service) -> None:
    consume_steps(service, "anomaly", service.field_pool.prepared_by(_prepare))
    pool = service.call_pool.prepared_by(_prepare)
    service.offer({SCORE_CELLS: partial(pool.call, score, service.config)})


def _prepare() -> None:
    stages.preload("anomaly")


def score(config: Config, request: api.AnomalyServiceScoreRequest) -> api.AnomalyServiceScoreResponse:
    """It runs in a worker process."""
    if not 0 < len(request.images) <= MOST_IMAGES:
        raise Invalid(f"send from 1 to {MOST_IMAGES:,} images")
    settings = ScoreSettings.parse({"nuclei": request.nuclei or None, "refine": request.refine})
    models = {"model": named_model(config, request.model)}
    if request.detector:
        models["detector"] = named_model(config, request.detector)
    recipe = Recipe("score", settings, models)
    model = load_cell_model(models["model"])
    if request.with_reconstructions and not model.draws:
        raise Invalid("only a model from `train gan` or `train autoencoder` can reconstruct a cell")

    messages: list[api.ScoredCell] = []
    pixel_bytes = 0
    for index, image in enumerate(request.images):
        cells = _scored_cells(image, recipe)
        of_image = list(_cell_messages(index, cells))
        if request.with_reconstructions and cells.is_usable.any():
            pixel_bytes += 2 * cells["crop"].nbytes
            check_pixel_bytes(pixel_bytes, request.most_pixel_bytes)
            _add_reconstructions(of_image, cells, model)
        messages += of_image
    cutoff = model.held_out(settings.refine).cutoff
    return api.AnomalyServiceScoreResponse(cells=messages, cutoff=cutoff, model_digest=model.model.digest)


def _scored_cells(image: Image, recipe: Recipe[ScoreSettings]) -> Objects:
    field = decode_image(image)
    found = route.find(FieldResult.of(field), recipe).objects if "detector" in recipe.models else None
    return stages.score_appearance(found, field, recipe.models["model"], recipe.settings.refine)


def _cell_messages(image: int, cells: Objects) -> Iterator[api.ScoredCell]:
    for box, on_border, value, outlier in zip(
        cells.boxes, cells["on_border"].tolist(), cells["score"], cells["outlier"].tolist(), strict=True
    ):
        known = None if on_border else value
        yield api.ScoredCell(image=image, box=box_message(box), on_border=on_border, score=known, outlier=outlier)


def _add_reconstructions(messages: list[api.ScoredCell], cells: Objects, model: CellModel) -> None:
    rows = np.flatnonzero(cells.is_usable)
    for row, drawn in zip(rows, model.decode(cells["code"][rows]), strict=True):
        messages[row].crop.CopyFrom(pixels_message(cells["crop"][row]))
        messages[row].reconstruction.CopyFrom(pixels_message(drawn))
