"""The classification service."""

import hashlib
from dataclasses import asdict
from functools import partial

import numpy as np

from phenostream import stages
from phenostream.assays import Recipe
from phenostream.assays.identify import Identify
from phenostream.assays.identify.calls import call_specimen
from phenostream.assays.identify.settings import IdentifySettings
from phenostream.data.field_result import FieldResult
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.v1 import classification_pb2 as api
from phenostream.v1.images_pb2 import Image
from phenostream_services.platform.answers import box_message
from phenostream_services.platform.config import Config
from phenostream_services.platform.decoding import decode_image
from phenostream_services.platform.faults import Invalid
from phenostream_services.platform.models import named_model
from phenostream_services.platform.service import Service
from phenostream_services.platform.stage_methods import CLASSIFY, MOST_PICTURES
from phenostream_services.platform.steps import consume_steps

_ASSAY = Identify()


def mount(service: Service) -> None:
    consume_steps(service, "classification", service.field_pool.prepared_by(_prepare))
    service.call_pool.prepared_by(_prepare)
    service.clinical_pool.prepared_by(_prepare)
    service.offer({CLASSIFY: partial(classify, service)})


def _prepare() -> None:
    stages.preload("classification")


def classify(service: Service, request: api.ClassifyRequest) -> api.ClassifyResponse:
    """Each picture takes its own turn in the pool, so that a large specimen does not hold up a small one."""
    if not 0 < len(request.pictures) <= MOST_PICTURES:
        raise Invalid(f"send from 1 to {MOST_PICTURES} pictures")
    model = named_model(service.config, request.model, whole=False)
    settings = IdentifySettings(all_patches=request.all_patches)
    _ASSAY.check_run(Recipe(_ASSAY.name, settings, {"model": model}), None)
    pool = service.clinical_pool if request.clinical else service.call_pool
    # A picture that is sent twice is no more evidence than once.
    fingerprints = [_fingerprint(picture) for picture in request.pictures]
    distinct: dict[bytes, FieldResult] = {}
    for fingerprint, picture in zip(fingerprints, request.pictures, strict=True):
        if fingerprint not in distinct:
            distinct[fingerprint] = pool.call(_read, service.config, request.model, settings, picture)
    results = list(distinct.values())

    spec = ClassifierSpec.of(model)
    classes = np.concatenate([result.objects.classes for result in results])
    votes = np.bincount(classes[classes >= 0], minlength=len(spec.classes))
    return api.ClassifyResponse(
        verdict=api.Verdict(**asdict(call_specimen(spec, results))),
        tally=[api.ClassVotes(class_name=name, votes=count) for name, count in zip(spec.classes, votes, strict=True)],
        pictures=[_votes_message(distinct[fingerprint], request.with_previews) for fingerprint in fingerprints],
        model_digest=model.digest,
    )


def _fingerprint(picture: Image) -> bytes:
    """The same for the same series and frame of the same files, whatever their names and order."""
    digests = sorted({hashlib.sha256(file.data).digest() for file in picture.files})
    return b"".join([*digests, f"{picture.series},{picture.frame}".encode()])


def _read(config: Config, model: str, settings: IdentifySettings, picture: Image) -> FieldResult:
    """The whole route of `identify`, in one worker process."""
    recipe = Recipe(_ASSAY.name, settings, {"model": named_model(config, model)})
    result = FieldResult.of(decode_image(picture, _ASSAY.patch_sizes(recipe)))
    for step in _ASSAY.steps(recipe.roles):
        result = _ASSAY.run_step(step, result, recipe)
    return result


def _votes_message(result: FieldResult, with_preview: bool) -> api.PictureVotes:
    patches = result.objects
    rows = zip(patches.boxes, patches["state"], patches["class"], patches.class_confidence, strict=True)
    votes = [
        api.PatchVote(box=box_message(box), state=state, class_name=name, confidence=confidence if name else None)
        for box, state, name, confidence in rows
    ]
    preview = result.previews["picture"].tobytes() if with_preview else b""
    return api.PictureVotes(width=result.outcome.width, height=result.outcome.height, patches=votes, preview=preview)
