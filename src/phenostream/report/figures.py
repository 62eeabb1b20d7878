"""The charts that reports share, as Vega-Lite specifications. Sizes are in CSS pixels.

Users' text goes only into data values and titles, never into a field's name or an expression.
"""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from phenostream.report import overlays
from phenostream.report.page import MOST_ROWS, Chart, row_limit_note

Spec = dict[str, object]

ZERO_LINE_GRID = {"condition": {"test": "datum.value === 0", "value": "#9aa2af"}, "value": "#e4e7ec"}
"""An axis's `gridColor` that makes the line at zero darker than the others."""

_LINE_CHART_SIZE = {"width": 380, "height": 240}
_LANE_WIDTH = 680
_BAR_HEIGHT = 18
_TEXT_HEIGHT = 15
_LANE_GAP = 8
_CHARACTER_WIDTH = 6
_MOST_TEXT_LINES = 6


@dataclass(frozen=True)
class Line:
    """A series of points, each of shape (points,). Points that are not finite are passed over."""

    name: str
    """For the legend, where lines of one name share a colour. A line with no name is not listed."""
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    """The lower and upper edges of a shaded interval."""
    dots: bool = False
    joined: bool = True
    colour: str = ""


def line_chart(
    name: str, title: str, x_label: str, y_label: str, lines: Sequence[Line], y_range: Sequence[float] = ()
) -> Chart:
    """Plot lines, dots and bands on linear axes. The y axis covers the data and every value in `y_range`."""
    colours = _line_colours(lines)
    bands: list[Spec] = []
    joined: list[Spec] = []
    dots: list[Spec] = []
    for number, line in enumerate(lines):
        series = {"series": number, "colour": colours[line.name]}
        points = [series | point for point in _finite_points(x=line.x, y=line.y)]
        if line.band is not None:
            bands += [series | point for point in _finite_points(x=line.x, y=line.band[0], y2=line.band[1])]
        if line.joined:
            joined += points
        if line.dots:
            dots += points

    colour = {"color": {"field": "colour", "type": "nominal", "scale": None}}
    by_series = colour | {"detail": {"field": "series", "type": "nominal"}}
    layers = [
        layer(bands, {"type": "area", "opacity": 0.2}, by_series | {"y2": {"field": "y2"}}),
        layer(joined, {"type": "line", "strokeWidth": 1.5, "strokeJoin": "round", "order": False}, by_series),
        layer(dots, {"type": "circle", "size": 36, "opacity": 0.8}, colour),
    ]
    x_values = [point["x"] for point in bands + joined + dots]
    y_values = [point["y"] for point in bands + joined + dots] + [point["y2"] for point in bands]
    axes = {
        "x": _linear_axis("x", x_label, x_values, {"grid": False}),
        "y": _linear_axis("y", y_label, [*y_values, *y_range], {"gridColor": ZERO_LINE_GRID}),
    }
    listed = {name: colour for name, colour in colours.items() if name}
    plot = {"encoding": axes, "layer": layers}
    spec: Spec = {**_LINE_CHART_SIZE, "layer": [plot, *_legend(listed, "bottom", _LINE_CHART_SIZE["width"])]}
    if title:
        spec["title"] = {"text": wrap(title, 56)}
    return Chart(name, spec)


def stacked_bars(name: str, counts: Mapping[str, Mapping[str, int]], colours: Mapping[str, str]) -> Chart:
    """Draw a bar for each sample, divided by its share of each class, with its total count and a legend.

    `counts` is by sample and then by class, and `colours` is by class. The first `MOST_ROWS` samples are drawn.
    """
    shown = dict(islice(counts.items(), MOST_ROWS))
    lanes = _Lanes.labelled({sample: f"{sum(by_class.values()):,}" for sample, by_class in shown.items()})
    segments: list[Spec] = []
    for middle, by_class in zip(lanes.middles, shown.values(), strict=True):
        total = sum(by_class.values())
        start = 0.0
        for class_name, count in by_class.items():
            if not count:
                continue
            end = start + count / total
            description = f"{class_name}: {count:,}"
            segments.append({"y": middle, "x": start, "x2": end, "colour": colours[class_name], "about": description})
            start = end

    encoding = {
        "x2": {"field": "x2"},
        "color": {"field": "colour", "type": "nominal", "scale": None},
        "description": {"field": "about"},
    }
    bars = layer(segments, {"type": "rect", "height": _BAR_HEIGHT, "aria": True}, encoding)
    listed = {class_name: colours[class_name] for by_class in shown.values() for class_name in by_class}
    return Chart(name, lanes.spec([bars], "%", listed), row_limit_note(len(counts)))


def intervals(name: str, shares: Mapping[str, tuple[float, float, float]]) -> Chart:
    """Draw each (share, low, high) as a dot and its interval, on a line from 0 to 1.

    The first `MOST_ROWS` are drawn.
    """
    shown = dict(islice(shares.items(), MOST_ROWS))
    lanes = _Lanes.labelled({sample: _interval_text(*estimate) for sample, estimate in shown.items()})
    estimates = np.array(list(shown.values()), float).reshape(-1, 3)
    ranges = _finite_points(y=lanes.middles, x=estimates[:, 1], x2=estimates[:, 2])
    dots = _finite_points(y=lanes.middles, x=estimates[:, 0])
    layers = [
        layer(ranges, {"type": "rule", "color": "#6b83a8", "strokeWidth": 4}, {"x2": {"field": "x2"}}),
        layer(dots, {"type": "circle", "color": "#b8430f", "size": 144, "opacity": 1}, {}),
    ]
    return Chart(name, lanes.spec(layers, ".1f", {}), row_limit_note(len(shares)))


def layer(rows: Sequence[Mapping[str, object]], mark: Mapping[str, object], encoding: Mapping[str, object]) -> Spec:
    """Make one layer of a chart, with its own inline data."""
    return {"data": {"values": list(rows)}, "mark": mark, "encoding": encoding}


def wrap(text: str, characters: int) -> str:
    """Break text into lines, which SVG does not do by itself. Text too long for a few lines loses its middle."""
    lines = textwrap.wrap(str(text), characters)
    if len(lines) > _MOST_TEXT_LINES:
        lines = [*lines[: _MOST_TEXT_LINES - 2], "…", lines[-1]]
    # Vega fails on a title that is exactly a word of JavaScript, such as "if". It does not draw the added space.
    return "\n".join(lines) + " "


def _line_colours(lines: Sequence[Line]) -> dict[str, str]:
    names = list(dict.fromkeys(line.name for line in lines))
    in_turn = dict(zip(names, overlays.colours(len(names)), strict=True))
    chosen = {line.name: line.colour for line in lines if line.colour}
    return in_turn | chosen


def _finite_points(**columns: Sequence[float] | np.ndarray) -> list[dict[str, float]]:
    """Turn columns into rows, leaving out each row that has a NaN or an infinity."""
    rows = np.column_stack([np.asarray(column, float) for column in columns.values()])
    finite = rows[np.isfinite(rows).all(axis=1)]
    return [dict(zip(columns, row, strict=True)) for row in finite.tolist()]


def _linear_axis(field: str, title: str, values: Sequence[object], style: Spec) -> Spec:
    numbers = np.array(values or [0, 1], float)
    low = numbers.min()
    high = numbers.max()
    if low == high:
        # One value gives the axis no length, so it runs from zero to that value.
        low = min(low, 0)
        high = max(high, 0) if high else 1
    return {
        "field": field,
        "type": "quantitative",
        "stack": None,
        "scale": {"domain": [low, high], "nice": 5, "zero": False},
        "axis": {"title": wrap(title, 60), "tickCount": 5, "format": ",.6~g", **style},
    }


def _legend(colours: Mapping[str, str], side: str, width: int) -> list[Spec]:
    """Make a layer that draws nothing but a legend, with as many columns as fit. With no colours, make no layer."""
    if not colours:
        return []
    labels = [wrap(name, 56) for name in colours]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    column_width = _CHARACTER_WIDTH * longest + 28
    legend = {
        "title": None,
        "orient": side,
        "offset": 8,
        "columns": max(1, width // column_width),
        "symbolType": "circle",
        "labelExpr": "slice(split(datum.value, '\\n'), 1)",
    }
    # Each entry is its number and then its lines. The number keeps apart names that look alike once shortened.
    entries = [f"{number}\n{label}" for number, label in enumerate(labels)]
    scale = {"domain": entries, "range": list(colours.values())}
    return [layer([], {"type": "circle"}, {"fill": {"field": "name", "scale": scale, "legend": legend}})]


def _interval_text(share: float, low: float, high: float) -> str:
    if np.isnan(share):
        return "–"
    if np.isnan(low) or np.isnan(high):
        return f"{share:.2f}"
    return f"{share:.2f} ({low:.2f}–{high:.2f})"


@dataclass(frozen=True)
class _Lanes:
    """Horizontal tracks from 0 to 1, each with a name on its left and a value on its right."""

    names: list[str]
    values: list[str]
    middles: list[float]
    """Measured down from the top of the plot."""
    height: float

    @classmethod
    def labelled(cls, values: Mapping[str, str]) -> "_Lanes":
        names = [wrap(name, 44) for name in values]
        heights = np.array([_TEXT_HEIGHT * (1 + name.count("\n")) + _LANE_GAP for name in names])
        middles = heights.cumsum() - heights / 2
        return cls(names, list(values.values()), middles.tolist(), max(1, heights.sum()))

    def spec(self, layers: list[Spec], tick_format: str, legend: Mapping[str, str]) -> Spec:
        """Draw `layers` on the tracks. Their rows hold a share as `x`, and the middle of a lane as `y`."""
        tracks = [{"y": middle, "x": 0, "x2": 1} for middle in self.middles]
        values = [{"y": middle, "x": 1, "text": value} for middle, value in zip(self.middles, self.values, strict=True)]
        names = [
            {"y": middle - _TEXT_HEIGHT * name.count("\n") / 2, "x": 0, "text": name}
            for middle, name in zip(self.middles, self.names, strict=True)
        ]
        text = {"text": {"field": "text"}}
        name_mark = {"type": "text", "align": "right", "dx": -10, "lineHeight": _TEXT_HEIGHT}
        axis = {"title": None, "orient": "top", "grid": False, "tickCount": 5, "format": tick_format}
        plot = {
            "encoding": {
                "x": {"field": "x", "type": "quantitative", "scale": {"domain": [0, 1]}, "axis": axis},
                "y": {"field": "y", "type": "quantitative", "scale": None},
            },
            "layer": [
                layer(tracks, {"type": "rect", "height": _BAR_HEIGHT, "color": "#eef0f4"}, {"x2": {"field": "x2"}}),
                layer(names, name_mark, text),
                layer(values, {"type": "text", "align": "left", "dx": 12}, text),
                *layers,
            ],
        }
        return {"width": _LANE_WIDTH, "height": self.height, "layer": [plot, *_legend(legend, "top", _LANE_WIDTH)]}
