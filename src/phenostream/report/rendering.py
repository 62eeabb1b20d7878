"""Writing a page as one self-contained HTML file, and its charts as SVG files beside it."""

from __future__ import annotations

import base64
import contextlib
import functools
import numbers
import re
import threading
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from phenostream.report.page import MOST_ROWS, Block, Chart, Page, Section, Text, row_limit_note
from phenostream.report.svg import draw_svg

if TYPE_CHECKING:
    import jinja2

_LONGEST_FILE_STEM = 80
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_SVG_WIDTH = re.compile(r' width="([\d.]+)"')


def write_page(page: Page, folder: Path) -> None:
    """Write `folder/report.html`, and each chart as `folder/figures/<name>.svg`.

    The same page always gives the same bytes. Several threads may call this at once, each with its own folder.
    """
    figure_folder = _FigureFolder(folder / "figures")
    laid_out = [_lay_out(section, figure_folder) for section in page.sections]
    sections = [section for section in laid_out if section.blocks]
    parts = _templates().get_template("templates/page.html").generate(page=page, sections=sections)
    folder.mkdir(parents=True, exist_ok=True)
    # A file name that is not valid Unicode must not stop the report.
    with (folder / "report.html").open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(parts)


@functools.cache
def warm_up() -> None:
    """Start loading the templates and the chart engine in the background, so that `write_page` need not wait."""
    threading.Thread(target=_load_engines, name="report-warm-up", daemon=True).start()


def _load_engines() -> None:
    # Whatever fails here fails again in `write_page`, where it can be reported.
    with contextlib.suppress(Exception):
        position = {"field": "x", "type": "quantitative"}
        draw_svg({"data": {"values": [{"x": 1}]}, "layer": [{"mark": "circle", "encoding": {"x": position}}]})
        templates = _templates()
        for name in templates.list_templates(extensions=["html"]):
            templates.get_template(name)


@dataclass(frozen=True)
class DrawnChart:
    svg: str
    width: float
    """In CSS pixels."""
    label: str
    note: str


@dataclass(frozen=True)
class ChartRow:
    charts: list[DrawnChart]


@dataclass(frozen=True)
class _LaidOutSection:
    title: str
    blocks: list[Block | ChartRow]


class _FigureFolder:
    """Draws a page's charts, and saves each under a name of its own that is safe on every file system."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()

    def draw(self, chart: Chart) -> DrawnChart:
        stem = self._claim_stem(chart.name)
        svg = draw_svg(chart.spec, id_prefix=f"figure-{len(self._taken)}")
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / f"{stem}.svg").write_bytes(svg.encode())
        width = float(_SVG_WIDTH.findall(svg)[0])
        return DrawnChart(svg, width, chart.name, chart.note)

    def _claim_stem(self, name: str) -> str:
        safe = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:_LONGEST_FILE_STEM].strip("-") or "figure"
        if _WINDOWS_DEVICE.fullmatch(safe):
            safe = f"figure-{safe}"
        stem = safe
        copies = 1
        # Some file systems do not tell capitals from small letters.
        while stem.lower() in self._taken:
            copies += 1
            stem = f"{safe}-{copies}"
        self._taken.add(stem.lower())
        return stem


def _lay_out(section: Section, figure_folder: _FigureFolder) -> _LaidOutSection:
    """Leave out empty text, and draw each run of consecutive charts as one row."""
    shown = [block for block in section.blocks if not isinstance(block, Text) or block.text]
    blocks: list[Block | ChartRow] = []
    for kind, run in groupby(shown, type):
        if kind is Chart:
            blocks.append(ChartRow([figure_folder.draw(chart) for chart in run if isinstance(chart, Chart)]))
        else:
            blocks.extend(run)
    return _LaidOutSection(section.title, blocks)


@functools.cache
def _templates() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("phenostream.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(readable=_readable, data_url=_data_url, kind=lambda block: type(block).__name__)
    environment.globals.update(MOST_ROWS=MOST_ROWS, row_limit_note=row_limit_note)
    return environment


def _readable(value: object) -> str:
    """Format a table's cell or a headline number: three significant figures, or whole with thousands marked."""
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
