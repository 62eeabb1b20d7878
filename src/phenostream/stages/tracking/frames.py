"""Joining objects over time."""

from collections.abc import Mapping, Sequence

import numpy as np

from phenostream.data.boxes import box_area
from phenostream.data.objects import Objects
from phenostream.stages.tracking.linking import link_tracks


def link(frames: Sequence[Objects] | Mapping[int, Objects], reach: float | None = None) -> list[Objects]:
    """Each frame's objects with the columns `frame` and `track`. Tracks are numbered from 1.

    Give the frames by their numbers if some are missing. `reach` is the furthest that an object moves between frames,
    in pixels. By default it follows from the steps that are seen.
    """
    numbered = dict(frames) if isinstance(frames, Mapping) else dict(enumerate(frames))
    if not numbered:
        return []
    counts = [len(objects) for objects in numbered.values()]
    centroids = np.concatenate([objects.centroids for objects in numbered.values()])
    areas = np.concatenate([objects.columns.get("area", box_area(objects.boxes)) for objects in numbered.values()])
    tracks = link_tracks(np.repeat(list(numbered), counts), centroids, areas.astype(float), reach)
    return [
        objects.with_columns(frame=np.full(len(objects), number, np.int32), track=own_tracks)
        for (number, objects), own_tracks in zip(
            numbered.items(), np.split(tracks, np.cumsum(counts)[:-1]), strict=True
        )
    ]
