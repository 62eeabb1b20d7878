"""An assay's settings from JSON."""

import json
from functools import lru_cache

from phenostream.assays import Settings, find_assay
from phenostream.data.errors import InputError
from phenostream_services.platform.versions import OtherRelease


@lru_cache(maxsize=64)
def parse_settings(assay: str, text: str) -> Settings:
    """From what a caller sent. Raises `InputError`, which names the setting."""
    try:
        given = dict(json.loads(text or "{}").items())
    except (json.JSONDecodeError, AttributeError) as error:
        raise InputError("the settings are not a JSON object") from error
    return find_assay(assay).settings.parse(given)


def accepted_settings(assay: str, text: str) -> Settings:
    """Of a run. A gateway has accepted them, so if this process cannot, the two are of different releases."""
    try:
        return parse_settings(assay, text)
    except InputError as error:
        raise OtherRelease(f"this release cannot take the run's settings: {error}") from error
