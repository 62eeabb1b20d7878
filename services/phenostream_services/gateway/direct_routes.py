"""The REST routes of the direct calls. Their answers are the gRPC messages as JSON, with bytes in base64."""

from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from google.protobuf.message import Message
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from phenostream.running.client.messages import as_json
from phenostream.v1 import anomaly_pb2, classification_pb2, detection_pb2, novelty_pb2, tiling_pb2
from phenostream.v1.images_pb2 import Image, ImageFile
from phenostream_services.gateway.direct import DirectCalls
from phenostream_services.gateway.openapi import PROBLEMS, schema
from phenostream_services.gateway.routes import Project, parts_of

IMAGE_PATHS = ("/v1/tile", "/v1/detect", "/v1/classify", "/v1/score")
FEATURE_PATHS = ("/v1/novelty/fit", "/v1/novelty/score")
MOST_JSON_BYTES = 32 * 2**20
"""Of features. JSON is parsed in the gateway's own process, where other calls wait meanwhile."""
MOST_PIXEL_BYTES = 32 * 2**20
"""In one answer. The gateway holds several copies of them while it writes them as JSON."""

_MODEL = "A built-in name, the `name` of the project's latest upload called so, or `name@digest`"
ModelName = Annotated[str, Form(description=_MODEL)]
Flag = Annotated[bool, Form()]
Count = Annotated[int, Form(ge=0, lt=2**31)]
Index = Annotated[int | None, Form(ge=0, lt=2**31, description="Of a file that holds several, counted from 0")]
Nuclei = Annotated[str, Form(description="The DNA channel's name, or its number from 1")]


def _reading(
    pixel_size_um: Annotated[float | None, Form(description="In place of what the files say")] = None,
    axes: Annotated[str, Form(description="For a stack that does not say what it holds: CYX, ZYX...")] = "",
    series: Index = None,
    frame: Index = None,
) -> Image:
    """How files are to be read, as an image that has none yet."""
    return Image(pixel_size_um=pixel_size_um, axes=axes, series=series, frame=frame)


Reading = Annotated[Image, Depends(_reading)]


def _image_of(files: list[UploadFile], channels: list[str], reading: Image) -> Image:
    parts = zip(parts_of(files, channels), files, strict=True)
    image = Image(
        files=[ImageFile(name=part.file, channel=part.channel, data=file.file.read()) for part, file in parts]
    )
    image.MergeFrom(reading)
    return image


def _one_image(
    files: Annotated[list[UploadFile], File(description="One image: a file, or one for each channel")],
    reading: Reading,
    channels: Annotated[list[str] | None, Form(description="Of several files, each one's channel")] = None,
) -> Image:
    return _image_of(files, channels or [], reading)


def _several_images(
    files: Annotated[list[UploadFile], File(description="Each file is an image")], reading: Reading
) -> list[Image]:
    return [_image_of([file], [], reading) for file in files]


OneImage = Annotated[Image, Depends(_one_image)]
SeveralImages = Annotated[list[Image], Depends(_several_images)]


class Cell(BaseModel):
    model_config = ConfigDict(extra="forbid")

    values: list[float | None] = Field(description="One for each feature; null if it is missing")


class FeatureTable(BaseModel):
    model_config = ConfigDict(extra="forbid")

    feature_names: list[Annotated[str, Field(max_length=1000)]]
    cells: list[Cell]

    def cell_messages(self) -> list[novelty_pb2.Features]:
        missing = float("nan")
        rows = ([missing if value is None else value for value in cell.values] for cell in self.cells)
        return [novelty_pb2.Features(values=row) for row in rows]


class Controls(FeatureTable):
    method: str = Field("knn", max_length=100, description="knn, mahalanobis, kde, svm or simca")
    control_outliers: float | None = None


class CellsToScore(FeatureTable):
    scorer: Base64Bytes = Field(b"", description="What the fit returned")
    reference: str = Field("", max_length=1000, description=f"In its place, a screen's saved reference. {_MODEL}")


def _answer(message: Message) -> JSONResponse:
    """A response of our own spares FastAPI's check of every value against the schema."""
    return JSONResponse(as_json(message))


async def _refuse_unknown_fields(request: Request) -> None:
    """FastAPI ignores them, so that a misspelt `model` would give the default model's answer."""
    if request.scope["path"] not in IMAGE_PATHS:
        return
    known = request.scope["route"].body_field.field_info.annotation.model_fields
    unknown = [name for name in await request.form() if name not in known]
    if unknown:
        cause = f"this call has no such field; it takes {', '.join(known)}"
        raise RequestValidationError([{"loc": ("body", name), "msg": cause} for name in unknown])


def build_router(calls: DirectCalls) -> APIRouter:
    checks = [Depends(HTTPBearer(auto_error=False)), Depends(_refuse_unknown_fields)]
    router = APIRouter(prefix="/v1", dependencies=checks, responses=PROBLEMS)

    @router.post("/tile", response_model=schema(tiling_pb2.TileResponse.DESCRIPTOR))
    def tile(
        project: Project,
        image: OneImage,
        nuclei: Nuclei = "",
        tile_size: Count = 0,
        overlap: Count = 0,
        patch_size: Count = 0,
        shrink_to: Count = 0,
        with_pixels: Flag = False,
    ) -> JSONResponse:
        """An image's description and survey, and its tiles or patches. See `tiling.proto`."""
        request = tiling_pb2.TileRequest(
            image=image,
            nuclei=nuclei,
            tile_size=tile_size,
            overlap=overlap,
            patch_size=patch_size,
            shrink_to=shrink_to,
            with_pixels=with_pixels,
            most_pixel_bytes=MOST_PIXEL_BYTES,
        )
        return _answer(calls.tile(project, request))

    @router.post("/detect", response_model=schema(detection_pb2.DetectResponse.DESCRIPTOR))
    def detect(
        project: Project,
        image: OneImage,
        model: ModelName = "",
        threshold: Annotated[float | None, Form(description="The least confidence, from 0 to 1")] = None,
        channel: Annotated[str, Form(description="The one to look at: its name, or its number from 1")] = "",
        without_masks: Flag = False,
    ) -> JSONResponse:
        """The objects in one image, by default its nuclei. See `detection.proto`."""
        request = detection_pb2.DetectRequest(
            image=image, model=model, threshold=threshold, channel=channel, without_masks=without_masks
        )
        return _answer(calls.detect(project, request))

    @router.post("/classify", response_model=schema(classification_pb2.ClassifyResponse.DESCRIPTOR))
    def classify(
        project: Project,
        pictures: SeveralImages,
        model: ModelName,
        all_patches: Flag = False,
        with_previews: Flag = False,
    ) -> JSONResponse:
        """The verdict on one specimen's pictures, and each patch's vote. See `classification.proto`."""
        request = classification_pb2.ClassifyRequest(
            pictures=pictures, model=model, all_patches=all_patches, with_previews=with_previews
        )
        return _answer(calls.classify(project, request))

    @router.post("/score", response_model=schema(anomaly_pb2.AnomalyServiceScoreResponse.DESCRIPTOR))
    def score(
        project: Project,
        images: SeveralImages,
        model: ModelName,
        detector: ModelName = "",
        nuclei: Nuclei = "",
        refine: Count = 0,
        with_reconstructions: Flag = False,
    ) -> JSONResponse:
        """How abnormal each cell looks. Without a `detector`, each file is one cell. See `anomaly.proto`."""
        request = anomaly_pb2.AnomalyServiceScoreRequest(
            images=images,
            model=model,
            detector=detector,
            nuclei=nuclei,
            refine=refine,
            with_reconstructions=with_reconstructions,
            most_pixel_bytes=MOST_PIXEL_BYTES,
        )
        return _answer(calls.score_cells(project, request))

    @router.post("/novelty/fit", response_model=schema(novelty_pb2.FitResponse.DESCRIPTOR))
    def fit_scorer(project: Project, controls: Controls) -> JSONResponse:
        """A scorer, from control cells' features. See `novelty.proto`."""
        request = novelty_pb2.FitRequest(
            feature_names=controls.feature_names,
            cells=controls.cell_messages(),
            method=controls.method,
            control_outliers=controls.control_outliers,
        )
        return _answer(calls.fit(project, request))

    @router.post("/novelty/score", response_model=schema(novelty_pb2.NoveltyServiceScoreResponse.DESCRIPTOR))
    def score_features(project: Project, given: CellsToScore) -> JSONResponse:
        """Each cell's distance from a scorer's controls. See `novelty.proto`."""
        request = novelty_pb2.NoveltyServiceScoreRequest(
            feature_names=given.feature_names,
            cells=given.cell_messages(),
            scorer=given.scorer,
            reference=given.reference,
        )
        return _answer(calls.score_features(project, request))

    return router
