"""The detection service."""

from functools import partial

import numpy as np

from phenostream import stages
from phenostream.data.masks import Mask
from phenostream.data.objects import Objects
from phenostream.v1 import detection_pb2 as api
from phenostream_services.platform.answers import box_message
from phenostream_services.platform.config import Config
from phenostream_services.platform.decoding import decode_image
from phenostream_services.platform.faults import Invalid
from phenostream_services.platform.models import named_model
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import DETECT
from phenostream_services.platform.steps import consume_steps

DEFAULT_MODEL = "nuclei"


def mount(service: Service) -> None:
    consume_steps(service, "detection", service.field_pool.prepared_by(_prepare))
    pool = service.call_pool.prepared_by(_prepare)
    service.offer({DETECT: partial(pool.call, detect, service.config)})


def _prepare() -> None:
    stages.preload("detection")


def detect(config: Config, request: api.DetectRequest) -> api.DetectResponse:
    """It runs in a worker process."""
    if not 0 <= request.threshold <= 1:
        raise Invalid(f"the threshold {request.threshold} is not a confidence from 0 to 1")
    threshold = request.threshold if request.HasField("threshold") else None
    model = named_model(config, request.model or DEFAULT_MODEL)
    field = decode_image(request.image)
    objects = stages.segment(field, model, channel=request.channel or None, threshold=threshold)
    height, width = field.shape
    return api.DetectResponse(
        objects=_object_messages(objects, with_masks=not request.without_masks),
        width=width,
        height=height,
        pixel_size_um=field.pixel_size_um,
        model_digest=model.digest,
    )


def _object_messages(objects: Objects, with_masks: bool) -> list[api.DetectedObject]:
    centroids = objects.centroids
    part_of = objects.columns.get("part_of", np.zeros(len(objects), int))
    return [
        api.DetectedObject(
            number=row + 1,
            class_name=objects.class_names[objects.classes[row]],
            confidence=objects.confidence[row],
            class_confidence=objects.class_confidence[row],
            box=box_message(objects.boxes[row]),
            centroid=api.Point(x=centroids[row, 0], y=centroids[row, 1]),
            area=objects["area"][row],
            on_border=bool(objects["on_border"][row]),
            part_of=part_of[row],
            mask=_mask_message(mask) if mask and with_masks else None,
        )
        for row, mask in enumerate(objects.masks)
    ]


def _mask_message(mask: Mask) -> api.Mask:
    height, width = mask.pixels.shape
    changes = np.flatnonzero(np.diff(mask.pixels.ravel(), prepend=False))
    runs = np.diff(changes, prepend=0, append=height * width)
    return api.Mask(x=mask.x, y=mask.y, width=width, height=height, runs=runs.tolist())
