import json
import os
from unittest import mock

import pytest
from facility import SECRET, OneComputer, Rest, running
from receivers import Http, Mllp, Receiver

from stack.stack import Stack

LIMITS = {"threads": 1, "fields_in_flight": 8, "max_field_bytes": 50_000_000, "max_call_bytes": 25_000_000}
# Loaded into the services' processes. While the switch file exists, opening a poisoned image is fatal.
# Beside the switch, a file named for each service's process id lists what it and its children have imported.
POISON = """
import os, signal, sys, time

def hook(event, arguments):
    if event == "open" and "poison-" in str(arguments[0]) and os.path.exists({switch!r}) and "r" in str(arguments[1]):
        if "poison-slow" in str(arguments[0]):
            return time.sleep(3)
        if "poison-service" in str(arguments[0]):
            os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)

def note_import(event, arguments):
    if event == "exec" and getattr(arguments[0], "co_name", "") == "<module>":
        with open(os.path.join(os.path.dirname({switch!r}), str(os.getsid(0))), "a") as file:
            print(arguments[0].co_filename, file=file)

sys.addaudithook(hook)
sys.addaudithook(note_import)
"""


@pytest.fixture(scope="package")
def poison(tmp_path_factory, plugin):
    folder = tmp_path_factory.mktemp("poison")
    (folder / "sitecustomize.py").write_text(POISON.format(switch=str(folder / "on")))
    paths = filter(None, [str(folder), str(plugin), os.environ.get("PYTHONPATH")])
    with mock.patch.dict(os.environ, {"PYTHONPATH": os.pathsep.join(paths)}):
        yield folder / "on"


@pytest.fixture(scope="package")
def inboxes():
    opened = {"lis": Receiver(Mllp).start(), "ehr": Receiver(Http).start(), "hook": Receiver(Http).start()}
    yield opened
    for each in opened.values():
        each.stop()


@pytest.fixture(scope="package")
def _stack(tmp_path_factory, poison, inboxes):
    destinations = [
        {"name": "lis", "kind": "hl7", "url": f"mllp://127.0.0.1:{inboxes['lis'].port}"},
        {"name": "ehr", "kind": "fhir", "url": f"http://127.0.0.1:{inboxes['ehr'].port}"},
        {
            "name": "hook",
            "kind": "webhook",
            "url": f"http://127.0.0.1:{inboxes['hook'].port}",
            "secret": SECRET,
            "preliminary": True,
        },
    ]
    listed = json.dumps([each | {"project": "lab", "timeout": 1.5} for each in destinations])
    with running(Stack(tmp_path_factory.mktemp("stack"), kafka_poll_seconds=7, destinations=listed, **LIMITS)) as stack:
        yield stack


@pytest.fixture
def stack(_stack):
    """Real Kafka, MinIO and PostgreSQL, with each service in its own process."""
    return _stack.up()


@pytest.fixture(scope="package")
def _one_computer(tmp_path_factory, poison):
    with running(OneComputer(tmp_path_factory.mktemp("one"), **LIMITS)) as server:
        yield server


@pytest.fixture
def one_computer(_one_computer):
    return _one_computer.up()


@pytest.fixture(params=["stack", "one_computer"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def rest(server):
    with Rest(server) as client:
        yield client


@pytest.fixture
def files(small):
    return sorted(small["images"].iterdir())
