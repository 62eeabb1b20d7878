"""What a new model records of its images: the names of their channels, and their pixel size."""

import numpy as np

from phenostream.data.channels import COLOURS, Channel, channel_name
from phenostream.data.field import Field
from phenostream.files.annotations.folders import usual_channels


def model_channels(fields: list[Field]) -> list[str]:
    """The channels that most fields have. A numbered one takes the stain that all their metadata agrees on."""
    names = usual_channels(fields)
    usual_fields = [field for field in fields if [channel.name for channel in field.channels] == names]
    agreed = []
    for index, name in enumerate(names):
        stains = {channel_name(field.channels[index].stain_name) for field in usual_fields}
        is_unanimous = len(stains) == 1 and all(stains)
        agreed.append(stains.pop() if is_unanimous else name)
    are_distinct = len(set(agreed)) == len(agreed)
    return agreed if are_distinct else names


def further_channels(before: list[str], now: list[str]) -> list[str]:
    """The channels of a model that took `before`, once it is trained further on images with the channels `now`.

    It may learn other stains. Where the new channels match the old ones, they are put in the old order.
    """
    if len(before) != len(now) or COLOURS in (before, now):
        return before
    empty_field = Field(np.empty((len(now), 0, 0)), tuple(Channel(name) for name in now))
    places = empty_field.places_of(before)
    return now if places is None else [now[index] for index in places]


def median_pixel_size(fields: list[Field]) -> float | None:
    """In µm, over the fields that record one. None if no field does."""
    sizes = [field.pixel_size_um for field in fields if field.pixel_size_um]
    return float(np.median(sizes)) if sizes else None
