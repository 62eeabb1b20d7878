"""What a detector's classes mean: which are parts of a cell, which are no cell, and which are shown apart."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from phenostream.data.errors import InputError
from phenostream.data.objects import class_key
from phenostream.stages.detection.spec import DetectorSpec

CANDESCENCE: dict[str, Any] = {
    "classes": [
        *("yeast white", "budding white", "yeast opaque", "budding opaque", "yeast gray", "budding gray", "shmoo"),
        *("artifact", "unknown", "pseudohypha", "hypha", "H-junction", "P-junction", "P-start", "H-start"),
    ],
    "parts": {"H-start": ["hypha"], "H-junction": ["hypha"], "P-start": ["pseudohypha"], "P-junction": ["pseudohypha"]},
    "not_cells": ["artifact"],
    "shown_apart": ["unknown"],
}


def read_scheme(given: str | None) -> dict[str, Any]:
    """`candescence`, or a JSON file shaped like `CANDESCENCE`. By default that preset's roles, for classes so named."""
    if given is None:
        return {**CANDESCENCE, "classes": []}
    if given == "candescence":
        return CANDESCENCE
    try:
        scheme = json.loads(Path(given).read_text("utf-8-sig"))
        lists = [scheme.get(role, []) for role in ("classes", "not_cells", "shown_apart")]
        if set(scheme) - set(CANDESCENCE) or not all(
            isinstance(names, list) and all(isinstance(name, str) for name in names)
            for names in (*lists, *scheme.get("parts", {}).values())
        ):
            raise ValueError(f"it must hold lists of names under: {', '.join(CANDESCENCE)}")
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(f"--classes {given} is neither `candescence` nor a JSON file of classes ({error})") from error
    return dict(scheme)


def with_roles(spec: DetectorSpec, scheme: dict[str, Any]) -> DetectorSpec:
    def key(name: str) -> str:
        return class_key(name).replace("hyphae", "hypha").replace("-", " ")

    def ours(names: list[str]) -> list[str]:
        return [name for name in spec.classes if key(name) in map(key, names)]

    parts = {name: ours(wholes) for part, wholes in scheme.get("parts", {}).items() for name in ours([part])}
    not_cells, shown_apart = (ours(scheme.get(role, [])) for role in ("not_cells", "shown_apart"))
    return replace(spec, parts=parts, not_cells=not_cells, shown_apart=shown_apart)
