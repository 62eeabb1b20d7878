"""Telling the name of a server's model from a folder on this computer."""

import os
import re
from os import PathLike
from pathlib import Path

from phenostream.data.errors import InputError
from phenostream.models.bundle import is_built_in

_ROLES = ("model", "detector", "reference", "flat_field", "features", "classifier")
"""Clients of 0.2.0 and before upload under these names, so the latest of each may be anybody's."""
_WITH_DIGEST = re.compile(r"[^@]+@[0-9a-f]+")
_ONLY_A_PATH = re.compile(r"^([.~/\\]|[A-Za-z]:[/\\])|[/\\]$")


def unnamed(role: str) -> str:
    """What a model is listed as that a client uploads for its own run."""
    return f"{role} of a run"


def is_server_name(given: str | PathLike[str]) -> bool:
    """Whether the server is to look it up: a built-in model, `name@digest`, or a `name` not written as a path.

    Raises `InputError` for a name that is as likely to be a mistyped folder's.
    """
    text, path = os.fspath(given), Path(given)
    if is_built_in(path):
        return True
    if os.path.lexists(path):
        return False
    if _WITH_DIGEST.fullmatch(text):
        return True
    is_in_a_folder_here = len(path.parts) > 1 and os.path.isdir(path.parts[0])
    if not isinstance(given, str) or _ONLY_A_PATH.search(text) or is_in_a_folder_here:
        return False
    if text.removesuffix("@") in _ROLES:
        raise InputError(
            f"there is no such file or folder; check the path, or name the server's model as {text.rstrip('@')}@DIGEST"
        )
    return True
