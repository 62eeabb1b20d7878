"""The names under which a new model records its channels."""

import numpy as np

from phenostream.data.channels import COLOURS, Channel, channel_name
from phenostream.data.field import Field
from phenostream.files.annotations.folders import usual_channels


def model_channels(fields: list[Field]) -> list[str]:
    """Those that most fields have. A numbered channel takes the stain that the metadata of all those fields gives."""
    names = usual_channels(fields)
    usual = [field.channels for field in fields if [channel.name for channel in field.channels] == names]
    stains = [{channel_name(channels[index].stain_name) for channels in usual} for index in range(len(names))]
    agreed = [min(said) if len(said) == 1 and all(said) else name for said, name in zip(stains, names, strict=True)]
    return agreed if len(set(agreed)) == len(agreed) else names


def further_channels(before: list[str], now: list[str]) -> list[str]:
    """Of a model that is trained further, on images with the channels `now`. It may learn other stains."""
    if len(before) != len(now) or COLOURS in (before, now):
        return before
    places = Field(np.empty((len(now), 0, 0)), tuple(map(Channel, now))).places_of(before)
    return now if places is None else [now[index] for index in places]
