"""An assay's settings from the JSON that a caller sent."""

import dataclasses
import json
from functools import lru_cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from phenostream.data.errors import InputError


@lru_cache(maxsize=64)
def parse_settings(kind: type, text: str) -> Any:
    try:
        given = json.loads(text)
        known: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(kind)}
        if unknown := set(given) - set(known):
            raise InputError(f"there is no setting {min(unknown)!r}; there are: {', '.join(known)}")
        values = {}
        for name, value in given.items():
            # JSON has one kind of number, and `"nuclei": 2` means the channel called 2.
            value = int(value) if isinstance(value, float) and value.is_integer() else value
            values[name] = TypeAdapter(known[name], config=ConfigDict(coerce_numbers_to_str=True)).validate_python(
                value
            )
    except ValidationError as error:
        raise InputError(f"the setting {name}: {error.errors()[0]['msg']}") from error
    except (json.JSONDecodeError, TypeError, AttributeError) as error:
        raise InputError("the settings are not a JSON object") from error
    return kind(**values)
