"""Line and point charts as SVG. Text is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from phenostream.report import overlays, static

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 420, 280, 52, 40, 10


@dataclass(frozen=True)
class Line:
    name: str
    """For the legend, where lines of one name share a colour."""
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None
    dots: bool = False
    joined: bool = True
    colour: str = ""


def row(*charts: str) -> str:
    return f'<div class="charts">{"".join(charts)}</div>'


def _ticks(values: np.ndarray) -> np.ndarray:
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    span = (high - low) or abs(high) or 1
    unit = 10 ** np.floor(np.log10(span / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if span / (unit * factor) <= 6)
    first = np.floor(low / step + 1e-9)
    return np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1) * step + 0.0


def chart(title: str, x_label: str, y_label: str, lines: list[Line], y_range: Sequence[float] = ()) -> str:
    names = list(dict.fromkeys(line.name for line in lines))
    colours = dict(zip(names, overlays.colours(len(names)), strict=True)) | {
        e.name: e.colour for e in lines if e.colour
    }
    x_ticks = _ticks(np.concatenate([[], *(line.x for line in lines)]))
    y_ticks = _ticks(np.concatenate([y_range, *(each for line in lines for each in (line.y, *(line.band or ())))]))

    def across(x: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.interp(np.asarray(x), x_ticks[[0, -1]], (_LEFT, _WIDTH - 2 * _MARGIN))

    def down(y: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.interp(np.asarray(y), y_ticks[[0, -1]], (_HEIGHT - _BOTTOM, _MARGIN))

    def path(x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, form: str) -> str:
        return "".join(form.format(a, b) for a, b in zip(across(x), down(y), strict=True) if np.isfinite(a + b))

    marks = [
        f'<text x="{x:.0f}" y="{_HEIGHT - _BOTTOM + 15}">{t:.4g}</text>'
        for t, x in zip(x_ticks, across(x_ticks), strict=True)
    ]
    for tick, y in zip(y_ticks, down(y_ticks), strict=True):
        marks.append(f'<path d="M{_LEFT} {y:.0f}H{_WIDTH - 2 * _MARGIN}" stroke="{"#e4e7ec" if tick else "#9aa2af"}"/>')
        marks.append(f'<text x="{_LEFT - 18}" y="{y + 4:.0f}">{tick:.4g}</text>')
    for line in lines:
        colour = colours[line.name]
        if line.band:
            outline = path(
                np.append(line.x, line.x[::-1]), np.append(line.band[0], line.band[1][::-1]), "{:.1f},{:.1f} "
            )
            marks.append(f'<polygon points="{outline}" fill="{colour}" opacity=".2"/>')
        if line.joined:
            points = path(line.x, line.y, "{:.1f},{:.1f} ")
            marks.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="1.5"/>')
        if line.dots:
            dots = path(line.x, line.y, "M{:.1f} {:.1f}h0")
            marks.append(f'<path d="{dots}" stroke="{colour}" stroke-width="6" stroke-linecap="round" opacity=".8"/>')
    marks.append(f'<text x="{(_WIDTH + _LEFT) // 2}" y="{_HEIGHT - 6}">{escape(x_label)}</text>')
    marks.append(f'<text transform="translate(10 {(_HEIGHT - _BOTTOM) // 2}) rotate(-90)">{escape(y_label)}</text>')
    key = static.legend({name: colour for name, colour in colours.items() if name})
    picture = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">{"".join(marks)}</svg>'
    return f"<figure>{static.heading(title)}{picture}{key}</figure>"
