"""What a report says, as plain data. `rendering.write_page` turns it into files.

All text is shown as it is given, so a user's file names and labels need no escaping.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable

    import numpy as np
    import pandas as pd

MOST_ROWS = 500
"""The rows of a table, or of a chart with a row for each sample, that a page shows."""


@dataclass(frozen=True)
class Text:
    """A line of explanation. It is left out if empty."""

    text: str


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Table:
    """The first `MOST_ROWS` rows of a table, without its index. Missing values are left blank."""

    rows: pd.DataFrame


@dataclass(frozen=True)
class Legend:
    """A CSS colour for each name."""

    colours: Mapping[str, str]


@dataclass(frozen=True)
class Picture:
    """An encoded JPEG, WebP or PNG image, and the words beneath it."""

    title: str
    caption: str
    image: bytes


@dataclass(frozen=True)
class Gallery:
    """A grid of pictures, each at least `width` CSS pixels wide.

    `pictures` is read once, while the page is written, so a generator keeps only one of them in memory.
    """

    pictures: Iterable[Picture]
    width: int = 420


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix. `counts` has the shape (true, found), and each cell is shaded by its share of the row."""

    true: Sequence[str]
    found: Sequence[str]
    counts: Sequence[Sequence[int]] | np.ndarray


@dataclass(frozen=True)
class Chart:
    """A Vega-Lite chart, which is also saved as `figures/<name>.svg`. Consecutive charts flow side by side."""

    name: str
    spec: Mapping[str, object]
    note: str = ""
    """Shown beneath the chart on the page."""


Block = Text | Heading | Table | Legend | Gallery | Confusion | Chart


@dataclass(frozen=True)
class Section:
    """A titled box on the page. It is left out if it has no blocks."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Interactive:
    """The layout, script and data of a page that responds to its reader.

    The script runs after `assets/elements.js` and `assets/stored.js`.
    It gets each item of `data` with `stored(name)`, and each chart with `chartFigure(name)`.
    """

    template: Traversable
    """A Jinja2 template that extends `templates/page.html`."""
    scripts: Sequence[Traversable]
    context: Mapping[str, object] = field(default_factory=dict)
    """The template's variables."""
    data: Iterable[tuple[str, object]] = ()
    """Named JSON values. They are read once and one at a time, so they may be many pictures."""
    charts: Sequence[Chart] = ()
    """Drawn when the page is written, and saved as figures."""
    browser_charts: Sequence[Chart] = ()
    """Drawn by the browser when first shown. Having any adds Vega to the page: 0.9 MB, and a second to write."""


@dataclass(frozen=True)
class Page:
    """A whole report."""

    kind: str
    """The command that made it, such as `detect`."""
    title: str
    figures: Mapping[str, object]
    """The headline numbers, by name."""
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    """Warnings, shown above the sections."""
    interactive: Interactive | None = None


def failures(fields: pd.DataFrame) -> Section:
    """List the fields that failed, from a table with the columns `file`, `status` and `reason`."""
    failed = fields.loc[fields["status"] == "failed", ["file", "reason"]]
    return Section("Fields that failed", [Table(failed)] if len(failed) else [])


def row_limit_note(row_count: int) -> str:
    """Say that rows were left out, or return an empty string if all of them fit."""
    if row_count <= MOST_ROWS:
        return ""
    return f"The first {MOST_ROWS} of {row_count:,}; the files beside this report have them all."
