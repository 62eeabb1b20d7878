"""An assay's settings from the JSON that a caller sent."""

import json
from functools import lru_cache

from phenostream.assays import Settings, find_assay
from phenostream.data.errors import InputError


@lru_cache(maxsize=64)
def parse_settings(assay: str, text: str) -> Settings:
    try:
        given = dict(json.loads(text or "{}").items())
    except (json.JSONDecodeError, AttributeError) as error:
        raise InputError("the settings are not a JSON object") from error
    return find_assay(assay).settings.parse(given)
