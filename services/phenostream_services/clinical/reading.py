"""Reading a specimen's pictures by a direct call to the classification service, so that no queue is in the way."""

import logging
import threading
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from phenostream.data.errors import InputError
from phenostream.files.readers import READERS
from phenostream.v1.classification_pb2 import ClassifyRequest, ClassifyResponse
from phenostream.v1.images_pb2 import Image, ImageFile
from phenostream_services.platform.faults import Invalid, Refusal
from phenostream_services.platform.models import name_for_stage
from phenostream_services.platform.peers import Stages
from phenostream_services.platform.stage_methods import CLASSIFY

log = logging.getLogger(__name__)
_AT_ONCE = 8


class Picture(NamedTuple):
    number: int
    """Its place in the caller's request, from 1."""
    name: str
    data: bytes


class Reader:
    def __init__(self, stages: Stages) -> None:
        self._stages = stages
        self._room = threading.Semaphore(_AT_ONCE)

    def read(self, project: str, digest: str, pictures: Iterable[Picture]) -> ClassifyResponse:
        """The verdict of the project's model of that digest, and each picture's votes with its preview."""
        with self._room:
            request = ClassifyRequest(
                pictures=map(_anonymous, pictures),
                model=name_for_stage(project, digest),
                with_previews=True,
                clinical=True,
            )
            return self._stages.call(CLASSIFY, request)

    def warm(self, approved: Iterable[tuple[str, str]]) -> None:
        """Has the stage load each (project, digest), so that no patient's call waits for that."""
        black = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
        for project, digest in approved:
            try:
                self.read(project, digest, [Picture(1, "black.jpg", black)])
            except (Refusal, InputError) as error:
                log.warning("an approved model is not warm: %s", error)


def _anonymous(picture: Picture) -> Image:
    """Files are often named after their patient, so the name goes no further."""
    suffix = PurePosixPath(picture.name).suffix.lower()
    if suffix not in READERS:
        raise Invalid(f"picture {picture.number} is not a known kind of image ({', '.join(READERS)})")
    return Image(files=[ImageFile(name=f"picture {picture.number}{suffix}", data=picture.data)])
