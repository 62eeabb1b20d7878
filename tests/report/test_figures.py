from xml.etree import ElementTree

import numpy as np
import pytest

from phenostream.report.figures import Line, intervals, line_chart, stacked_bars
from phenostream.report.page import MOST_ROWS
from phenostream.report.svg import draw_svg


def drawn(chart):
    return ElementTree.fromstring(draw_svg(chart.spec))


def marks(svg, kind):
    return [mark for group in svg.iter() if f"mark-{kind} role-mark" in group.get("class", "") for mark in group]


def vertices(path):
    return [tuple(map(float, point.split(","))) for point in path.get("d").removeprefix("M").split("L")]


def test_a_line_joins_its_points_in_the_order_given_and_passes_over_missing_ones():
    line = Line("", [2, 0, 5, 1], [0, 1, np.nan, 2])
    (path,) = marks(drawn(line_chart("", "", "x", "y", [line])), "line")
    first, second, third = (x for x, _ in vertices(path))
    assert second < third < first


def test_lines_of_one_name_share_a_colour_and_one_entry_in_the_legend():
    lines = [Line("treated", [0, 1], [0, 1]), Line("control", [0, 1], [1, 1]), Line("treated", [0, 1], [1, 0])]
    svg = drawn(line_chart("", "", "x", "y", lines))
    first, second, third = (path.get("stroke") for path in marks(svg, "line"))
    assert first == third != second
    assert list(svg.itertext()).count("treated") == 1


def test_the_y_axis_covers_the_range_asked_for_and_ticks_are_plain_numbers():
    labels = set(drawn(line_chart("", "", "x", "y", [Line("", [200, 600], [0.4, 0.5])], (0, 1))).itertext())
    assert {"0", "1", "200", "600"} <= labels


def test_a_bar_gives_each_classs_count_and_the_samples_total():
    svg = drawn(stacked_bars("", {"smear": {"red": 1500, "white": 500}}, {"red": "#f00", "white": "#eee"}))
    assert {"smear", "2,000", "red: 1,500", "white: 500"} <= set(svg.itertext())


def test_a_chart_of_many_samples_says_how_many_it_leaves_out():
    chart = intervals("", {f"sample {number}": (0.5, 0.25, 0.75) for number in range(MOST_ROWS + 1)})
    assert list(drawn(chart).itertext()).count("0.50 (0.25–0.75)") == MOST_ROWS
    assert f"The first {MOST_ROWS} of {MOST_ROWS + 1}" in chart.note


def test_a_long_title_is_broken_into_lines():
    svg = drawn(line_chart("", "x" * 55 + " if", "x", "y", []))
    assert {"x" * 55, "if"} <= set(svg.itertext())


@pytest.mark.parametrize(
    "chart",
    [
        line_chart("no lines", "", "x", "y", []),
        line_chart("no values", "", "x", "y", [Line("a", [], []), Line("b", [1, 2], [np.nan, np.inf], dots=True)]),
        line_chart("one point", "", "x", "y", [Line("a", [3], [3], dots=True)]),
        stacked_bars("no samples", {}, {}),
        stacked_bars("no cells", {"blank": {"red": 0}}, {"red": "#f00"}),
        intervals("no shares", {}),
        intervals("unknown shares", {"a": (np.nan, np.nan, np.nan), "b": (0.5, np.nan, np.nan)}),
    ],
    ids=lambda chart: chart.name,
)
def test_a_chart_with_nothing_to_show_is_still_drawn(chart):
    assert "nan" not in draw_svg(chart.spec).lower()
