"""Where things are in the object store. Everything of a project is under its own prefix."""

import hashlib

from phenostream.v1.fields_pb2 import FieldTask


def incoming(project: str) -> str:
    return f"projects/{project}/incoming"


def model(project: str, digest: str) -> str:
    return f"projects/{project}/models/{digest}"


def manifest(project: str, digest: str) -> str:
    return f"{model(project, digest)}.manifest"


def case(project: str, case_id: str) -> str:
    return f"projects/{project}/cases/{case_id}"


def run(project: str, run_id: str) -> str:
    return f"projects/{project}/runs/{run_id}"


def images(project: str, run_id: str, field_key: str) -> str:
    return f"{run(project, run_id)}/images/{field_key}"


def work(project: str, run_id: str) -> str:
    return f"{run(project, run_id)}/work"


def results(project: str, run_id: str, revision: str = "") -> str:
    return f"{run(project, run_id)}/results/{revision}".rstrip("/")


def output(task: FieldTask, stage: str) -> str:
    """The same for the same work, so that doing it twice changes nothing."""
    recipe = (task.version, task.assay, task.settings, sorted(task.models.items()))
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()
    return f"{work(task.project, task.run_id)}/{task.field_key}-{stage}-{digest[:16]}"
