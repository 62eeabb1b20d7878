"""Reports that need no script. Each function escapes the text that it is given, and returns HTML."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

MOST_ROWS = 500


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if value.is_integer() or abs(value) >= 1000 else f"{value:.3g}"
    return escape(value) if isinstance(value, str) else f"{value:,}"


def _more(count: int) -> str:
    return note(f"The first {MOST_ROWS} of {count:,}; the CSV files have them all.") if count > MOST_ROWS else ""


def note(text: str) -> str:
    return f'<p class="key">{escape(text)}</p>'


def heading(text: str) -> str:
    return f"<h3>{escape(text)}</h3>"


def section(title: str, *parts: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{''.join(parts)}</section>"


def table(rows: pd.DataFrame) -> str:
    head = "".join(f"<th>{escape(str(title).replace('_', ' '))}</th>" for title in rows.columns)
    body = ("".join(f"<td>{_text(cell)}</td>" for cell in row) for row in rows.head(MOST_ROWS).itertuples(index=False))
    return (
        f'<div class="scroll"><table><tr>{head}</tr><tr>{"</tr><tr>".join(body)}</tr></table></div>{_more(len(rows))}'
    )


def failures(fields: pd.DataFrame) -> str:
    failed = fields.loc[fields["status"] == "failed", ["file", "reason"]]
    return section("Fields that failed", table(failed)) if len(failed) else ""


def confusion(true: list[str], found: list[str], counts: Any) -> str:
    """A row for each true class. Cells are shaded by their share of the row."""
    head = "".join(f"<th>{escape(name)}</th>" for name in ("true ↓ found →", *found))
    rows = (
        f"<tr><th>{escape(name)}</th>"
        + "".join(f'<td style="background:rgba(10,102,214,{0.5 * n / (sum(row) or 1):.2f})">{n:,}</td>' for n in row)
        for name, row in zip(true, counts, strict=True)
    )
    return f'<table class="confusion"><tr>{head}</tr>{"</tr>".join(rows)}</tr></table>'


def legend(colours: Mapping[str, str]) -> str:
    keys = (f'<span><i style="background:{colour}"></i>{escape(name)}</span>' for name, colour in colours.items())
    return f'<p class="key">{"".join(keys)}</p>'


def _lanes(lanes: Mapping[str, tuple[str, str]]) -> str:
    shown = list(lanes.items())[:MOST_ROWS]
    rows = (f"<span>{escape(name)}</span><div>{marks}</div><span>{label}</span>" for name, (marks, label) in shown)
    return f'<div class="lanes scroll">{"".join(rows)}</div>{_more(len(lanes))}'


def stacked_bars(counts: Mapping[str, Mapping[str, int]], colours: Mapping[str, str]) -> str:
    def bar(by_class: Mapping[str, int]) -> tuple[str, str]:
        parts = (
            f'<b style="flex:{n};background:{colours[c]}" title="{escape(c)}: {n}"></b>' for c, n in by_class.items()
        )
        return "".join(parts), f"{sum(by_class.values()):,}"

    return _lanes({name: bar(by_class) for name, by_class in counts.items()})


def intervals(shares: Mapping[str, tuple[float, float, float]]) -> str:
    """Each (share, low, high) on a line from 0 to 1."""
    return _lanes(
        {
            name: (
                f'<u style="left:{low:.1%};width:{high - low:.1%}"></u><i style="left:{share:.1%}"></i>',
                f"{share:.2f} ({low:.2f}–{high:.2f})",
            )
            for name, (share, low, high) in shares.items()
        }
    )


def gallery(pictures: Iterable[tuple[str, str, bytes]], width: int = 420) -> str:
    """Each is (title, caption, JPEG or WebP)."""
    figures = (
        f'<figure><img loading="lazy" alt="{escape(title or caption)}" '
        f'src="data:image/{"webp" if jpeg.startswith(b"RIFF") else "jpeg"};base64,{base64.b64encode(jpeg).decode()}">'
        f"<figcaption><b>{escape(title)}</b> {escape(caption)}</figcaption></figure>"
        for title, caption, jpeg in pictures
    )
    return f'<div class="gallery" style="--width:{width}px">{"".join(figures)}</div>'


def write_page(
    path: Path, kind: str, title: str, figures: Mapping[str, Any], notes: list[str], sections: list[str]
) -> None:
    style = (files(__package__) / "assets" / "style.css").read_text("utf-8")
    listed = "".join(f"<div><dt>{escape(name)}</dt><dd>{_text(value)}</dd></div>" for name, value in figures.items())
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(
            '<!doctype html><html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
            f"<title>{escape(title)} · Phenostream {kind}</title><style>{style}</style></head><body>"
            f'<header><div><p class="brand">Phenostream {kind}</p><h1>{escape(title)}</h1></div>'
            f"<dl>{listed}</dl></header>"
        )
        file.writelines(f'<p class="warning">{escape(text)}</p>' for text in notes)
        file.writelines(sections)
        file.write("<footer><p>Research software, not a certified diagnostic device.</p></footer></body></html>\n")
