"""vl-convert, in this process or in a child process.

vl-convert holds the GIL while it works, which is 0.3 s for the first chart, so a thread cannot hide that time.
After `start`, a child process does the work. Without one, or if it fails, this process gives the same answers.
The child runs this file as a script, which therefore imports nothing from Phenostream.
"""

import atexit
import contextlib
import json
import os
import subprocess
import sys
import threading

_FIRST_CHART = {
    "data": {"values": [{"x": 1}]},
    "layer": [{"mark": "circle", "encoding": {"x": {"field": "x", "type": "quantitative"}}}],
}


class _Child:
    """A process that answers each line of JSON with another, and ends when its input is closed."""

    def __init__(self) -> None:
        self._parent_id = os.getpid()
        self._turn = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

    def ask(self, job: str, argument: str) -> str | None:
        """Return the child's answer, or None if it has none."""
        requests = self._process.stdin
        answers = self._process.stdout
        # A forked copy of this process must leave the pipes to the original.
        if os.getpid() != self._parent_id or requests is None or answers is None:
            return None
        with self._turn:
            try:
                requests.write(json.dumps([job, argument]).encode() + b"\n")
                requests.flush()
                return json.loads(answers.readline())
            except BaseException as error:
                # An answer that was left unread would be taken for the next one.
                self.stop()
                if isinstance(error, OSError | ValueError):
                    return None
                raise

    def stop(self) -> None:
        if os.getpid() == self._parent_id:
            # Leaving the block closes the pipes and waits for the process.
            with contextlib.suppress(OSError), self._process:
                self._process.kill()


_child: _Child | None = None
_starting = threading.Lock()


def start() -> None:
    """Start the child process, unless that has been done, and return without waiting for it."""
    global _child
    with _starting, contextlib.suppress(OSError):
        if _child is None and sys.executable:
            _child = _Child()
            atexit.register(_child.stop)


def to_svg(spec: str) -> str:
    """Draw a Vega-Lite specification, given as JSON. It can fetch no data."""
    return _run("svg", spec)


def bundle(snippet: str) -> str:
    """Bundle JavaScript with the Vega libraries that it uses."""
    return _run("bundle", snippet)


def _run(job: str, argument: str) -> str:
    answer = _child.ask(job, argument) if _child else None
    return _run_here(job, argument) if answer is None else answer


def _run_here(job: str, argument: str) -> str:
    import vl_convert

    if job == "bundle":
        return vl_convert.javascript_bundle(argument)
    return vl_convert.vegalite_to_svg(argument, allowed_base_urls=[])


def _serve() -> None:
    # Anything that the engine prints must stay out of the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _run_here("svg", json.dumps(_FIRST_CHART))
    for request in sys.stdin.buffer:
        try:
            answer = _run_here(*json.loads(request))
        except ValueError:
            # The parent then tries for itself, and so raises the error where it can be reported.
            answer = None
        answers.write(json.dumps(answer).encode() + b"\n")
        answers.flush()


if __name__ == "__main__":
    _serve()
