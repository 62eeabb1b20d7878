"""Telling this release's tasks and measurements from another's, so that two releases can run side by side."""

from phenostream.data.field_result import FORMAT_VERSION
from phenostream.v1.fields_pb2 import FieldTask

_TASK_CHANGES = 0
"""Add one whenever the release before could misread a task: for a new route, a new assay or a changed meaning."""
VERSION = FORMAT_VERSION + _TASK_CHANGES
"""It rises with either. Tasks and outcomes of 0.2.0 and before have 0."""


class OtherRelease(Exception):
    """The work is another release's. That is no fault of the field's, which stays pending and is sent again."""


def read_task(payload: bytes) -> FieldTask:
    """Raises `OtherRelease` for a task of another version."""
    task = FieldTask.FromString(payload)
    if task.version > VERSION or (task.run_id and task.version < VERSION):
        raise OtherRelease(f"the task has version {task.version}, and this release takes {VERSION}")
    return task
