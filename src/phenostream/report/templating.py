"""The Jinja2 environment of the reports, and the filters that its templates use."""

import base64
import functools
import hashlib
import numbers

import jinja2

from phenostream.report.page import MOST_ROWS, row_limit_note


@functools.cache
def environment() -> jinja2.Environment:
    """Return the one environment, which escapes all text and may be shared between threads."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("phenostream.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.filters.update(readable=_readable, data_url=_data_url, hash_source=_hash_source, kind=_kind)
    templates.globals.update(MOST_ROWS=MOST_ROWS, row_limit_note=row_limit_note)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def _readable(value: object) -> str:
    """Format a table's cell or a headline number: three significant figures, or whole with thousands marked."""
    # Imported here so that loading the templates in the background stays brief.
    import numpy as np
    import pandas as pd

    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if isinstance(value, numbers.Real):
        number = float(value)
        return f"{number:,.0f}" if number.is_integer() or abs(number) >= 999.5 else f"{number:.3g}"
    return str(value)


def _data_url(image: bytes) -> str:
    kind = {b"RIFF": "webp", b"\x89PNG": "png"}.get(image[:4], "jpeg")
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _hash_source(script: str) -> str:
    """Name a script in a Content-Security-Policy, so that it may run and no other can."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _kind(block: object) -> str:
    return type(block).__name__
