"""Servers for the tests, and talking to them."""

import filecmp
import json
import os
import time
from contextlib import contextmanager

import httpx
from lab import missing

import phenostream
from stack.stack import OneComputer as OneComputer
from stack.tools import Missing

SECRET = "a secret of the webhook"


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


@contextmanager
def running(stack, **parts):
    try:
        try:
            yield stack.up(**parts)
        except Missing as error:
            missing(str(error))
    finally:
        stack.destroy()


def screen_on(stack, images, platemap, **options):
    os.environ["PHENOSTREAM_TOKEN"] = stack.token
    return phenostream.screen(images, platemap, server=stack.address("gateway"), **options)


def assert_same_files(one, other):
    """Every table, mask and picture, byte for byte."""
    names = [
        sorted(p.relative_to(top) for p in top.glob("[!.]*/**/*.*") if p.is_file())
        + sorted(p.name for p in top.glob("[!.]*.*"))
        for top in (one, other)
    ]
    assert names[0] == names[1]
    assert [name for name in names[0] if not filecmp.cmp(one / name, other / name, shallow=False)] == []


class Rest(httpx.Client):
    def __init__(self, stack, token=None, **options):
        headers = {"Authorization": f"Bearer {token or stack.token}"}
        super().__init__(
            base_url=f"{stack.address('http')}/v1", headers=headers, timeout=60, trust_env=False, **options
        )

    def create(self, platemap, key="", **form):
        form = {name: json.dumps(value) if isinstance(value, dict) else value for name, value in form.items()}
        return self.post(
            "runs", files={"sheet": ("map.csv", platemap.read_bytes())}, data=form, headers={"Idempotency-Key": key}
        )

    def open(self, platemap, files=(), **form):
        run = self.create(platemap, **form).raise_for_status().json()["id"]
        for file in files:
            self.upload(run, file).raise_for_status()
        return run

    def upload(self, run, *files, **form):
        return self.post(
            f"runs/{run}/fields", files=[("files", (file.name, file.read_bytes())) for file in files], data=form
        )

    def upload_model(self, name, folder):
        """Its digest."""
        files = [("files", (path.name, path.read_bytes())) for path in folder.iterdir() if path.is_file()]
        return self.post("models", data={"name": name}, files=files).raise_for_status().json()["digest"]

    def run(self, run):
        return self.get(f"runs/{run}").raise_for_status().json()

    def fields(self, run):
        return {field["field"]: field for field in self.get(f"runs/{run}/fields").json()["fields"]}

    def wells(self, run):
        return {well["well"]: well for well in self.get(f"runs/{run}/plate").raise_for_status().json()["wells"]}

    def finish(self, run):
        self.post(f"runs/{run}/seal").raise_for_status()
        until(lambda: self.run(run)["state"] != "sealed")
        assert self.run(run)["state"] == "done"
