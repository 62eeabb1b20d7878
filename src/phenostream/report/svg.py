"""Drawing a Vega-Lite specification as SVG, with no browser and no network."""

import functools
import json
import math
import re
from collections.abc import Mapping

from phenostream.report import chart_engine

_INK = "#1c2330"
_SOFT = "#5d6778"
_THEME = {
    # vl-convert brings Liberation Sans, so Latin text is measured alike on every machine. Arial has the same widths.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "aria": False,
    "lineBreak": "\n",
    "view": {"stroke": None},
    "title": {"anchor": "start", "color": _INK, "fontSize": 13, "subtitleColor": _SOFT, "subtitleFontSize": 11},
    "axis": {
        "domain": False,
        "gridColor": "#e4e7ec",
        "labelColor": _SOFT,
        "labelFontSize": 11,
        "tickColor": "#c5cad3",
        "titleColor": _SOFT,
        "titleFontSize": 11,
        "titleFontWeight": "normal",
    },
    "legend": {"labelColor": _SOFT, "labelFontSize": 11, "labelLimit": 0, "symbolLimit": 0, "symbolOpacity": 1},
    "text": {"color": _INK, "fontSize": 13},
}

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Vega escapes quotes and angle brackets within attributes, and angle brackets within text,
# so these patterns cannot match anything that a user wrote.
_TAG_WITH_ID = re.compile(r'<[^>]*(?: id="|="url\(#)[^>]*>')
_ID = re.compile(r'(?P<before> id="|(?:clip-path|fill|stroke)="url\(#)(?P<id>[\w-]+)')
_DESCRIBED_MARK = re.compile(r'<path (?P<attributes>aria-label="(?P<description>[^"]*)"[^>]*)/>')


def draw_svg(spec: Mapping[str, object], id_prefix: str = "chart") -> str:
    """Draw a chart in the reports' style. The same arguments always give the same text.

    The data must be inline, and may hold numpy scalars and NaN.
    A mark's `description` becomes its tooltip, if the mark sets `aria`.
    Charts that share a page need different `id_prefix`es, made of letters, digits and hyphens.
    """
    svg = chart_engine.to_svg(json.dumps(styled(spec)))
    svg = _renumber_ids(svg, id_prefix)
    return _DESCRIBED_MARK.sub(r"<path \g<attributes>><title>\g<description></title></path>", svg)


def styled(spec: Mapping[str, object]) -> object:
    """Complete a specification with the reports' style, as a value that `json.dumps` takes."""
    return _as_json({"config": _THEME, **spec})


def drawable_text(text: str) -> str:
    """Return text as a chart holds it, with U+FFFD for each character that SVG forbids."""
    return _NOT_IN_XML.sub("\ufffd", text)


@functools.cache
def vega_script() -> str:
    """Bundle Vega, Vega-Lite and Vega-Embed into a script, whose `loadVega()` defines `vegaEmbed`."""
    bundle = chart_engine.bundle("window.vegaEmbed = vegaEmbed;")
    # The function keeps the bundle's minified names away from the page's own script, and lets the page open first.
    return f'function loadVega() {{"use strict";\n{bundle}\n}}'


def _as_json(value: object) -> object:
    """Copy a specification with only the values that JSON and XML can hold."""
    if isinstance(value, str):
        return drawable_text(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    if hasattr(value, "tolist"):
        return _as_json(value.tolist())
    return value


def _renumber_ids(svg: str, prefix: str) -> str:
    """Number clip paths and gradients from zero. Vega counts them on through every chart that the process draws."""
    numbers: dict[str, int] = {}

    def renumber(match: re.Match[str]) -> str:
        number = numbers.setdefault(match["id"], len(numbers))
        return f"{match['before']}{prefix}-{number}"

    return _TAG_WITH_ID.sub(lambda tag: _ID.sub(renumber, tag[0]), svg)
