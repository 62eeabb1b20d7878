"""The `figures/` folder beside a report, which has an SVG file for each chart."""

import re
from dataclasses import dataclass
from pathlib import Path

from phenostream.report.page import Chart
from phenostream.report.svg import draw_svg

_LONGEST_FILE_STEM = 80
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)
_SVG_WIDTH = re.compile(r' width="([\d.]+)"')


@dataclass(frozen=True)
class DrawnChart:
    """A chart with its SVG text, and its width in CSS pixels."""

    chart: Chart
    svg: str
    width: float


class FigureFolder:
    """Draws a page's charts, and saves each under a name of its own that is safe on every file system."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()

    def draw(self, chart: Chart) -> DrawnChart:
        """Draw and save the page's next chart."""
        stem = self._claim_stem(chart.name)
        svg = draw_svg(chart.spec, id_prefix=f"figure-{len(self._taken)}")
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / f"{stem}.svg").write_bytes(svg.encode())
        width = float(_SVG_WIDTH.findall(svg)[0])
        return DrawnChart(chart, svg, width)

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
