"""The order of a stack's axes, as a user gives it."""

import re

from phenostream.data.errors import InputError


def check_axes(axes: str | None) -> str | None:
    """In capitals. Raises `InputError` unless it is an order such as `CYX` or `TZYXC`."""
    if axes is not None and not (re.fullmatch("[TCZ]*YXC?", axes.upper()) and len(set(axes.upper())) == len(axes)):
        raise InputError(f"--axes {axes} is not an order of T, C, Z, Y and X, such as CYX or TZCYX")
    return axes and axes.upper()
