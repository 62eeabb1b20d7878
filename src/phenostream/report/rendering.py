"""Writing a page as one self-contained HTML file, and its charts as SVG files beside it."""

import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from phenostream.report.figure_folder import DrawnChart, FigureFolder
from phenostream.report.page import Block, Chart, Interactive, Page, Section, Text
from phenostream.report.svg import styled, vega_script

_PAGE_TEMPLATE = "templates/page.html"


@dataclass(frozen=True)
class ChartRow:
    """Consecutive charts, which flow side by side."""

    charts: list[DrawnChart]


@dataclass(frozen=True)
class _LaidOutSection:
    title: str
    blocks: list[Block | ChartRow]


def write_page(page: Page, folder: Path) -> None:
    """Write `folder/report.html`, and each chart as `folder/figures/<name>.svg`.

    The same page always gives the same bytes. Several threads may call this at once, each with its own folder.
    """
    from phenostream.report.templating import environment

    figure_folder = FigureFolder(folder / "figures")
    laid_out = [_lay_out(section, figure_folder) for section in page.sections]
    variables = {"page": page, "sections": [section for section in laid_out if section.blocks]}
    if page.interactive is None:
        template = environment().get_template(_PAGE_TEMPLATE)
        _write_html(folder, template.generate(variables, scripts=[], stored=[]))
        return

    interactive = page.interactive
    template = environment().from_string(interactive.template.read_text("utf-8"))
    # After `chart_engine.start` another process draws the charts, so this thread can make the pictures meanwhile.
    with ThreadPoolExecutor(max_workers=1) as background:
        drawn = background.map(figure_folder.draw, interactive.charts)
        variables |= {"scripts": _scripts(interactive), "stored": _stored(interactive, drawn)}
        _write_html(folder, template.generate(interactive.context, **variables))


@functools.cache
def load_templates_ahead() -> None:
    """Start loading the templates in the background, so that `write_page` need not wait for them."""
    threading.Thread(target=_load_templates, name="report-warm-up", daemon=True).start()


def _load_templates() -> None:
    # Whatever fails here fails again in `write_page`, where it can be reported.
    with contextlib.suppress(Exception):
        from phenostream.report.templating import environment

        for name in (_PAGE_TEMPLATE, "templates/blocks.html", "assets/style.css"):
            environment().get_template(name)


def _lay_out(section: Section, figure_folder: FigureFolder) -> _LaidOutSection:
    """Leave out empty text, and draw each run of consecutive charts as one row."""
    shown = [block for block in section.blocks if not isinstance(block, Text) or block.text]
    blocks: list[Block | ChartRow] = []
    for kind, run in groupby(shown, type):
        if kind is Chart:
            blocks.append(ChartRow([figure_folder.draw(chart) for chart in run if isinstance(chart, Chart)]))
        else:
            blocks.extend(run)
    return _LaidOutSection(section.title, blocks)


def _scripts(interactive: Interactive) -> list[str]:
    assets = files("phenostream.report") / "assets"
    sources = [assets / "elements.js", assets / "stored.js", *interactive.scripts]
    own_script = "\n".join(source.read_text("utf-8") for source in sources)
    return [vega_script(), own_script] if interactive.browser_charts else [own_script]


def _stored(interactive: Interactive, drawn_charts: Iterable[DrawnChart]) -> Iterator[tuple[str, object]]:
    """Yield the named values that `stored.js` reads."""
    yield from interactive.data
    for chart in interactive.browser_charts:
        yield f"chart:{chart.name}", {"spec": styled(chart.spec)}
    for drawn in drawn_charts:
        yield f"chart:{drawn.chart.name}", {"svg": drawn.svg}


def _write_html(folder: Path, parts: Iterable[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # A file name that is not valid Unicode must not stop the report.
    with (folder / "report.html").open("w", encoding="utf-8", errors="replace", newline="\n") as file:
        file.writelines(parts)
