"""Each test has a process of its own, since the engine lasts as long as the process does."""

import subprocess
import sys

import psutil
import pytest

from phenostream.report.svg import draw_svg

SPEC = {
    "data": {"values": [{"x": "é\n細胞"}]},
    "mark": {"type": "text", "clip": True},
    "encoding": {"text": {"field": "x"}},
}
START = f"""
import sys, psutil
from phenostream.report.chart_engine import start
from phenostream.report.svg import draw_svg
assert not {{"pandas", "jinja2", "vl_convert"}} & set(sys.modules)
start()
start()
(engine,) = psutil.Process().children()
spec = {SPEC!a}
"""


def output_after_start(program):
    command = [sys.executable, "-X", "utf8", "-W", "error", "-c", START + program]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_a_process_may_end_while_the_engine_is_loading_and_leaves_none_behind():
    assert not psutil.pid_exists(int(output_after_start("print(engine.pid)")))


def test_threads_each_get_their_own_chart_from_the_engine_and_it_is_the_same_as_without_it():
    program = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as threads:
    print(*threads.map(draw_svg, [spec | {"width": width} for width in range(10, 18)]))
assert "vl_convert" not in sys.modules
"""
    assert output_after_start(program) == " ".join(draw_svg(SPEC | {"width": width}) for width in range(10, 18))


def test_charts_are_still_drawn_if_the_engine_is_killed():
    assert output_after_start("engine.kill(); draw_svg(spec); print(draw_svg(spec))") == draw_svg(SPEC)


def test_a_wrong_specification_is_an_error_that_spoils_no_later_chart():
    with pytest.raises(ValueError, match="conversion failed"):
        draw_svg({})
    program = """
try:
    draw_svg({})
except ValueError:
    print(draw_svg(spec))
"""
    assert output_after_start(program) == draw_svg(SPEC)
