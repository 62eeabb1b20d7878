"""An array in memory, read as a file would be."""

import numpy as np

from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.files.readers.series import Series, split_array

_RGBA = 4
_COLOUR_SAMPLES = (3, _RGBA)


def array_series(image: np.ndarray | Field, axes: str | None) -> list[Series]:
    """Without `axes`, an array is (y, x); (y, x, 3 or 4) in colour; or (channel, y, x)."""
    if isinstance(image, Field):
        labels = tuple(channel.name for channel in image.channels)
        scales = {"pixel_size_um": image.pixel_size_um, "interval_s": image.interval_s}
        pixels = image.pixels
        return split_array("CYX", pixels.shape, pixels.dtype, pixels.__getitem__, channels=labels, **scales)
    order = axes_of(image, axes)
    is_colour = order.endswith("S")
    if is_colour:
        if image.shape[-1] == _RGBA and image[..., 3].min() != image[..., 3].max():
            raise InputError(
                f"the array's shape is {image.shape}, and its fourth plane is not blank; "
                "if the planes are channels, end `axes` in C, as in YXC, and if it is alpha, drop it"
            )
        image = image[..., :3]
    return split_array(order, image.shape, image.dtype, image.__getitem__, colour=is_colour)


def axes_of(image: np.ndarray, axes: str | None) -> str:
    """A letter for each axis, with S for a colour picture's samples."""
    shape = image.shape
    if len(shape) < 2 or not image.size:
        raise InputError(f"an array of shape {shape} is not an image")
    if axes and axes.endswith("C") and len(axes) == len(shape):
        return axes
    colour = "S" if len(shape) > 2 and shape[-1] in _COLOUR_SAMPLES else ""
    stack_axes = len(shape) - len(colour) - 2
    if not stack_axes:
        return f"YX{colour}"
    if axes and len(axes) == stack_axes + 2:
        return axes + colour
    has_channels_last = shape[-1] < min(_COLOUR_SAMPLES)
    if not axes and len(shape) == 3 and not has_channels_last:
        return "CYX"
    raise InputError(f"the array's shape is {shape}; say what each axis is with `axes`, such as TCYX, ZYX or YXC")
