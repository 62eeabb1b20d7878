import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import cv2
import numpy as np
import pandas as pd
import pytest

from phenostream.report.figures import Line, intervals, line_chart, stacked_bars
from phenostream.report.page import (
    MOST_ROWS,
    Chart,
    Confusion,
    Gallery,
    Heading,
    Legend,
    Page,
    Picture,
    Section,
    Table,
    Text,
    failures,
)
from phenostream.report.rendering import write_page

JPEG = cv2.imencode(".jpg", np.zeros((8, 8, 3), np.uint8))[1].tobytes()
GRADIENT = {"gradient": "linear", "stops": [{"offset": 0, "color": "red"}, {"offset": 1, "color": "blue"}]}
CLIPPED_AND_SHADED = {
    "data": {"values": [{"x": 1}]},
    "mark": {"type": "bar", "clip": True, "color": GRADIENT},
    "encoding": {"x": {"field": "x", "type": "quantitative"}},
}


def page_of(*blocks):
    return Page("test", "A title", {}, [Section("A section", blocks)])


def html_of(page, folder):
    write_page(page, folder)
    return (folder / "report.html").read_text("utf-8")


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize(
    "text", ["</script><img src=x>", "\"quotes' and \\", "{{ 7 * 7 }} {% raw %}", 'a id="clip1" &amp;', "constructor"]
)
def test_users_text_stays_text_in_every_block_and_chart(page, tmp_path, text):
    blocks = [
        Text(text),
        Heading(text),
        Table(pd.DataFrame({text: [text]})),
        Legend({text: "red"}),
        Gallery([Picture(text, text, JPEG)]),
        Confusion([text], [text], [[1]]),
        line_chart(text, text, text, text, [Line(text, [0, 1], [0, 1])]),
        stacked_bars(text, {text: {text: 1}}, {text: "red"}),
        intervals(text, {text: (0.5, 0.4, 0.6)}),
    ]
    write_page(Page("test", text, {text: text}, [Section(text, blocks)], [text]), tmp_path)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [chart.count(text) for chart in page.locator("svg").all_text_contents()] == [4, 3, 1]
    assert page.text_content("body").count(text) == 14 + 8
    assert page.locator("script, img[src=x]").count() == 0
    assert all(url.startswith(("file:", "data:")) for url in requests)


def test_a_script_that_got_into_a_report_would_not_run(page, tmp_path):
    html = html_of(page_of(Text("here")), tmp_path)
    (tmp_path / "report.html").write_text(html.replace(">here<", "><script>window.ran = true</script><"), "utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("script").count() == 1
    assert page.evaluate("window.ran") is None


def test_very_long_names_do_not_widen_the_page_on_a_phone(page, tmp_path):
    name = "x" * 2000
    blocks = [Heading(name), Text(name), Table(pd.DataFrame({"a": [name]})), intervals(name, {name: (0.5, 0, 1)})]
    write_page(Page("test", name, {"Model": name}, [Section(name, blocks)], [name]), tmp_path)
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_figures_get_safe_names_that_differ_whatever_their_case(tmp_path):
    names = ["../up", "Donor 1", "donor/1", "", "NUL", "y" * 300]
    write_page(page_of(*(Chart(name, CLIPPED_AND_SHADED) for name in names)), tmp_path)
    stems = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert stems == {"up", "Donor-1", "donor-1-2", "figure", "figure-NUL", "y" * 80}


def test_a_file_name_that_is_not_unicode_still_gives_a_valid_figure(tmp_path):
    name = "bell\x07 byte\udc80"
    write_page(page_of(Text(name), intervals("shares", {name: (0.5, 0, 1)})), tmp_path)
    assert "bell\ufffd byte\ufffd" in ElementTree.parse(tmp_path / "figures" / "shares.svg").getroot().itertext()


def test_a_page_is_the_same_bytes_in_any_order_and_from_any_thread(tmp_path):
    page = page_of(Chart("one", CLIPPED_AND_SHADED), Chart("two", CLIPPED_AND_SHADED))
    folders = [tmp_path / str(number) for number in range(6)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda folder: write_page(page, folder), folders))
    assert all(files_in(folder) == files_in(folders[0]) for folder in folders)


def test_charts_on_one_page_each_refer_to_their_own_clip_path_and_gradient(tmp_path):
    write_page(page_of(Chart("one", CLIPPED_AND_SHADED), Chart("two", CLIPPED_AND_SHADED)), tmp_path)
    ids = []
    for path in (tmp_path / "figures").iterdir():
        defined = [element.get("id") for element in ElementTree.parse(path).iterfind(".//*[@id]")]
        assert all(f"url(#{name})" in path.read_text("utf-8") for name in defined)
        ids += defined
    assert len(set(ids)) == len(ids) == 4


def test_sections_with_nothing_to_say_are_left_out(tmp_path):
    fields = pd.DataFrame({"file": ["a.tif"], "status": ["ok"], "reason": [""]})
    assert "<section" not in html_of(Page("test", "", {}, [failures(fields), Section("Notes", [Text("")])]), tmp_path)
    assert not (tmp_path / "figures").exists()


def test_a_table_rounds_numbers_and_leaves_missing_values_blank(page, tmp_path):
    cells = [0.123456, 12345.6, 2000, np.float32(0.1), True, np.nan, None, pd.NA]
    write_page(page_of(Table(pd.DataFrame({"a": cells}, dtype=object)), Table(pd.DataFrame())), tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("td").all_text_contents() == ["0.123", "12,346", "2,000", "0.1", "yes", "", "", ""]


def test_a_long_table_says_how_many_rows_it_leaves_out(tmp_path):
    html = html_of(page_of(Table(pd.DataFrame({"a": range(1200)}))), tmp_path)
    assert html.count("<td>") == MOST_ROWS
    assert f"The first {MOST_ROWS} of 1,200" in html


def test_a_large_gallery_is_never_in_memory_whole(tmp_path):
    write_page(page_of(Text("This loads the templates.")), tmp_path)
    pictures = (Picture("", "", bytes(200_000)) for _ in range(100))
    tracemalloc.start()
    write_page(page_of(Gallery(pictures)), tmp_path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "report.html").stat().st_size / 5
