"""What a detector's classes mean: which are parts of a cell, which are no cell, and which are shown apart."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenostream.data.errors import InputError
from phenostream.data.objects import class_key
from phenostream.stages.detection.spec import DetectorSpec

Scheme = dict[str, Any]
"""Lists of class names under `classes`, `not_cells` and `shown_apart`; and under `parts`, for each class that is a part
of a cell, the classes that it can be a part of. Any of the four may be left out."""


CANDESCENCE: Scheme = {
    "classes": [
        *("yeast white", "budding white", "yeast opaque", "budding opaque", "yeast gray", "budding gray", "shmoo"),
        *("artifact", "unknown", "pseudohypha", "hypha", "H-junction", "P-junction", "P-start", "H-start"),
    ],
    "parts": {"H-start": ["hypha"], "H-junction": ["hypha"], "P-start": ["pseudohypha"], "P-junction": ["pseudohypha"]},
    "not_cells": ["artifact"],
    "shown_apart": ["unknown"],
}


def read_scheme(given: str | None) -> Scheme:
    """Reads `--classes`, which is `candescence` or the path of a JSON file shaped like `CANDESCENCE`.

    By default no classes are listed, and any that are named as in that preset get their roles from it.
    """
    if given is None:
        return {**CANDESCENCE, "classes": []}
    if given == "candescence":
        return CANDESCENCE
    try:
        scheme = json.loads(Path(given).read_text("utf-8-sig"))
        lists = [scheme.get(role, []) for role in ("classes", "not_cells", "shown_apart")]
        has_unknown_keys = bool(set(scheme) - set(CANDESCENCE))
        if has_unknown_keys or not all(map(_is_list_of_names, [*lists, *scheme.get("parts", {}).values()])):
            raise ValueError(f"it must hold lists of names under: {', '.join(CANDESCENCE)}")
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"--classes {given} is neither `candescence` nor a JSON file of classes ({error})") from error
    return dict(scheme)


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def with_roles(spec: DetectorSpec, scheme: Scheme) -> DetectorSpec:
    """`spec` with the scheme's roles given to its classes. Spellings such as `Hyphae` and `hypha` match."""

    def key(name: str) -> str:
        return class_key(name).replace("hyphae", "hypha").replace("-", " ")

    def matching_classes(names: list[str]) -> list[str]:
        keys = {key(name) for name in names}
        return [name for name in spec.classes if key(name) in keys]

    parts = {}
    for part, wholes in scheme.get("parts", {}).items():
        for name in matching_classes([part]):
            parts[name] = matching_classes(wholes)
    return replace(
        spec,
        parts=parts,
        not_cells=matching_classes(scheme.get("not_cells", [])),
        shown_apart=matching_classes(scheme.get("shown_apart", [])),
    )
