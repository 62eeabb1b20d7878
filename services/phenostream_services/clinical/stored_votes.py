"""The votes that are kept with a case, for as long as the case is.

They are stored as the API's `PictureVotes`, which later releases can read whatever becomes of the stages' own formats.
"""

from dataclasses import replace

import numpy as np

from phenostream.data import archive
from phenostream.data.field_result import FieldResult
from phenostream.data.objects import Objects
from phenostream.data.records import Outcome
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.classification.verdict import Evidence
from phenostream.stages.classification.votes import with_votes
from phenostream.v1.classification_pb2 import PictureVotes
from phenostream_services.platform.faults import NotFound
from phenostream_services.platform.store import Store, get, put


def store_votes(store: Store, folder: str, picture: int, votes: PictureVotes) -> None:
    """`folder` is the case's, and `picture` counts from 0."""
    put(store, f"{folder}/patches-{picture}", votes.SerializeToString())


def read_votes(store: Store, folder: str, picture: int, spec: ClassifierSpec) -> FieldResult:
    """As `draw_votes` takes them. `spec` is that of the model that voted."""
    try:
        votes = PictureVotes.FromString(get(store, f"{folder}/patches-{picture}"))
    except NotFound:
        return _as_0_2_0_stored_them(get(store, f"{folder}/votes-{picture}"), spec)
    boxes = np.array([(patch.box.x0, patch.box.y0, patch.box.x1, patch.box.y1) for patch in votes.patches])
    classes = np.array([spec.classes.index(patch.class_name) if patch.class_name else -1 for patch in votes.patches])
    patches = replace(Objects.found(boxes, classes), class_names=tuple(spec.classes))
    patches = patches.with_columns(state=np.array([patch.state for patch in votes.patches], object))
    outcome = Outcome("ok", width=votes.width, height=votes.height)
    return FieldResult(outcome, patches, previews={"picture": archive.as_array(votes.preview)})


def _as_0_2_0_stored_them(data: bytes, spec: ClassifierSpec) -> FieldResult:
    facts, arrays = archive.unpack(data)
    patches = Objects.found(arrays["boxes"]).with_columns(blank=arrays["blank"])
    patches = with_votes(patches, Evidence(arrays["scores"], arrays["strangeness"], arrays["focus"]), spec)
    return FieldResult(Outcome.from_dict(facts["outcome"]), patches, previews={"picture": arrays["picture"]})
