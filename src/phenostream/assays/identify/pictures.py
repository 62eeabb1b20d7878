"""A picture with its patches' votes drawn over it."""

from collections.abc import Sequence

import cv2
import numpy as np

from phenostream.data.field_result import FieldResult
from phenostream.report import overlays

_STATES = {"unfamiliar": "#000000", "unread": "#ffffff", "blank": "#8a8f99"}


def legend(classes: Sequence[str]) -> dict[str, str]:
    """The colour of each class, and of each state in which a patch has no vote."""
    return dict(zip(classes, overlays.colours(len(classes)), strict=True)) | _STATES


def draw_votes(result: FieldResult) -> bytes:
    """A JPEG. A patch that was read has a frame and a corner in its colour; the others are veiled."""
    patches = result.objects
    image = cv2.imdecode(result.previews["picture"], cv2.IMREAD_COLOR)
    colours = legend(patches.class_names)
    scale = image.shape[1] / (result.outcome.width or 1)
    for box, state, name in zip(patches.boxes, patches["state"], patches["class"], strict=True):
        x0, y0, x1, y1 = np.rint(box * scale).astype(int).tolist()
        colour = tuple(bytes.fromhex(colours[name or state][1:]))[::-1]
        if state in ("unread", "blank"):
            window = image[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1]
            window[:] = window * 0.45 + np.multiply(colour, 0.55)
        else:
            corner = (x1 - x0) // 4
            cv2.rectangle(image, (x0 + 2, y0 + 2), (x1 - 3, y1 - 3), colour, 2)
            cv2.rectangle(image, (x0 + 2, y0 + 2), (x0 + corner, y0 + corner), colour, cv2.FILLED)
    return overlays.jpeg(image)
