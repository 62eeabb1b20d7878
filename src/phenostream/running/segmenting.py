"""`phenostream.segment`: from an image in hand to its objects, in this process."""

from collections.abc import Iterable
from functools import partial
from os import PathLike
from typing import overload

from phenostream import stages
from phenostream.assays.counting.settings import CountingSettings
from phenostream.data.objects import Objects
from phenostream.files.fields import Image, as_field
from phenostream.files.inputs import Place, is_one_image
from phenostream.models.bundle import Model, ModelName, load_model
from phenostream.models.cores import usable_cores
from phenostream.running.threads import Threads


@overload
def segment(image: Image | Place, model: ModelName = ..., **options: object) -> Objects: ...  # type: ignore[overload-overlap]


@overload
def segment(image: Iterable[Image | Place], model: ModelName = ..., **options: object) -> list[Objects]: ...


def segment(  # type: ignore[misc]
    image: Image | Place | Iterable[Image | Place],
    model: ModelName = "nuclei",
    *,
    channel: str | int | None = None,
    threshold: float | None = None,
    pixel_size: float | None = None,
    axes: str | None = None,
    tile: int | None = None,
    device: str = "cpu",
) -> Objects | list[Objects]:
    """Find the objects in an array, a `Field` or an image's file; or in each of a list of them.

    An array is (y, x); (y, x, 3 or 4) in colour; or (channel, y, x), unless `axes` gives another order. `model` is
    `nuclei`, `label-free` or a model's folder. `channel` is the name of the channel to look at, or its number from 1.
    `pixel_size` is in µm. The other options are those of `detect`.

    >>> import numpy as np
    >>> y, x = np.mgrid[:200, :200]
    >>> discs = np.hypot(x % 50 - 24.5, y % 50 - 24.5) < 10
    >>> nuclei = segment(np.random.default_rng(0).poisson(20 + 200 * discs), "nuclei")
    >>> nuclei
    <Objects: 16 nucleus in 200×200 pixels>
    >>> nuclei.labels.shape, len(nuclei.table)
    ((200, 200), 16)
    """
    given = {"threshold": threshold, "pixel_size": pixel_size, "axes": axes, "tile": tile}
    find = partial(_segment, load_model(model), channel, CountingSettings.parse(given))
    if isinstance(image, str | PathLike) or is_one_image(image) or not isinstance(image, Iterable):
        with Threads(1, device) as threads:
            return threads.call(find, image)
    with Threads(usable_cores(), device) as threads:
        return [objects for _, objects in threads.run(find, image)]


def _segment(model: Model, channel: str | int | None, settings: CountingSettings, image: Image | Place) -> Objects:
    field = as_field(image, pixel_size=settings.pixel_size, axes=settings.axes)
    return stages.segment(field, model, channel=channel, threshold=settings.threshold, tile=settings.tile)
