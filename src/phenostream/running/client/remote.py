"""A run on a server, ending in the same files as a local one."""

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from types import TracebackType

import grpc

from phenostream.assays import Job, Progress, Settings
from phenostream.data.errors import InputError
from phenostream.data.sources import FieldSource
from phenostream.files.fields import Root
from phenostream.files.output.folder import NothingMeasured, Output
from phenostream.models.bundle import Model
from phenostream.running.batches import Batch
from phenostream.running.client.chunks import read_pieces, with_data
from phenostream.running.client.connection import Code, Connection, Refused
from phenostream.running.client.messages import source_message
from phenostream.running.client.names import unnamed
from phenostream.running.survey import decoded_field
from phenostream.running.threads import Threads
from phenostream.running.workers import Crash, Workers
from phenostream.v1 import gateway_pb2 as api
from phenostream.v1.fields_pb2 import Part

UPLOADS_AT_ONCE = 3


def _is_decoded_here(source: FieldSource, root: Root) -> bool:
    """A file that holds many fields is not sent once for each, and a folder cannot be sent at all."""
    if not isinstance(root, Path):
        return True
    return source.series is not None or bool(source.companions) or (root / source.file).is_dir()


class RemoteRun:
    """Its request key is kept in the output folder until the results are in, so a run started again carries on."""

    def __init__(
        self,
        address: str,
        job: Job[Settings, object],
        sheet: Path | None,
        output: Output,
        workers: Workers | Threads,
        progress: Progress,
    ) -> None:
        self._job, self._sheet, self._output, self._progress = job, sheet, output, progress
        self._workers = workers
        self._server = Connection(address)
        self._key_file = output.work / "request-key"
        self._sent: dict[str, object] = {}

    def __enter__(self) -> "RemoteRun":
        recipe = self._job.recipe
        self._request = api.CreateRunRequest(
            name=self._job.origin["images"],
            assay=recipe.assay,
            sheet=self._sheet.read_bytes() if self._sheet else b"",
            sheet_name=self._job.origin["sheet"],
            models={role: self._upload_model(unnamed(role), model) for role, model in recipe.models.items()},
            origin=self._job.origin,
        )
        self._request.models.update(recipe.on_server)
        self._request.settings.update(asdict(recipe.settings))
        try:
            self._open(resume=True)
        except Refused as refusal:
            if refusal.code != Code.NOT_FOUND:
                raise
            raise InputError(f"{refusal}, and there is no such folder on this computer") from refusal
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._server.close()

    def _upload_model(self, name: str, model: Model) -> str:
        request = api.UploadModelRequest(name=name, files=[Part(file=f, size=len(d)) for f, d in model.files.items()])
        stored = self._server.retrying(lambda: self._server.UploadModel(with_data(request, model.files.values())))
        return f"{name}@{stored.model.digest}"

    def _open(self, resume: bool) -> None:
        if not resume or not self._key_file.exists():
            self._key_file.write_text(uuid.uuid4().hex)
        self._request.ClearField("request_key")
        content = self._request.SerializeToString(deterministic=True)
        self._request.request_key = hashlib.sha256(self._key_file.read_bytes() + content).hexdigest()
        run = self._server.call("CreateRun", self._request).run
        if run.state in ("cancelled", "failed"):
            return self._open(resume=False)
        self._id, self._resumed = run.id, run.accepted > 0
        self._sent, token = {}, ""
        while self._resumed:
            page = self._server.call("ListFields", api.ListFieldsRequest(run_id=run.id, page_token=token))
            self._sent |= dict.fromkeys(field.field for field in page.fields)
            if not (token := page.next_page_token):
                break
        return None

    def update(self, batch: Batch) -> None:
        try:
            self._send(batch)
        except Refused as refusal:
            if refusal.code != Code.FAILED_PRECONDITION or not self._resumed:
                raise
            self._open(resume=False)  # The earlier run was sealed with other images.
            self._send(batch)
        if batch.last:
            self._server.call("SealRun", api.SealRunRequest(run_id=self._id, unused=batch.unused))
            try:
                self._collect()
            except NothingMeasured:
                self._key_file.unlink()  # The next run is to try again, not to fetch these failures.
                raise
            self._key_file.unlink()

    def _send(self, batch: Batch) -> None:
        for name in self._sent.keys() - batch.fields.keys():
            if batch.last or self._sent[name]:
                self._remove(name)
        new = [source for name, (source, _) in batch.fields.items() if self._sent.get(name) != batch.fields[name]]
        if any(_is_decoded_here(source, batch.root) for source in new):
            self._workers.grow(min(UPLOADS_AT_ONCE, len(new)))
        pool = ThreadPoolExecutor(UPLOADS_AT_ONCE)
        try:
            for source, _ in zip(new, pool.map(lambda source: self._add(source, batch), new), strict=True):
                self._sent[source.field] = batch.fields[source.field]
                self._progress("Uploading fields", len(self._sent), len(batch.fields))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _remove(self, name: str) -> None:
        self._server.call("RemoveField", api.RemoveFieldRequest(run_id=self._id, field=name))
        self._sent.pop(name, None)

    def _add(self, source: FieldSource, batch: Batch) -> None:
        try:
            self._upload(source, batch.root, batch.size(source.field))
        except Refused as refusal:
            if refusal.code == Code.ALREADY_EXISTS:  # Its files have changed since.
                self._remove(source.field)
                return self._add(source, batch)
            # A field that is too large, or that changed while it was sent, fails alone.
            if refusal.code not in (Code.OUT_OF_RANGE, Code.INVALID_ARGUMENT, Code.UNKNOWN) or source.problem:
                raise
            self._add(replace(source, parts=source.parts[:1], problem=str(refusal)), batch)
        return None

    def _upload(self, source: FieldSource, root: Root, size: int) -> None:
        message = source_message(source)
        paths = [root / part.file for part in source.parts] if isinstance(root, Path) else []
        decoded = b""
        try:
            if source.problem:
                paths = []
            elif _is_decoded_here(source, root):
                paths = []
                decoded = self._workers.call(decoded_field, root, self._job.recipe.settings.axes, source, size)
                message.decoded, message.parts[0].size = True, len(decoded)
            for part, path in zip(message.parts, paths, strict=False):
                with path.open("rb") as file:
                    part.size = file.seek(0, 2)
        except (InputError, OSError, Crash) as error:
            cause = f"{Path(error.filename).name}: {error.strerror}" if isinstance(error, OSError) else str(error)
            message, paths = source_message(replace(source, problem=cause)), []

        def data() -> Iterator[bytes]:
            yield decoded
            for path in paths:
                with path.open("rb") as file:
                    yield from read_pieces(file)

        request = api.AddFieldRequest(run_id=self._id, source=message)
        self._server.retrying(lambda: self._server.AddField(with_data(request, data())))

    def _collect(self) -> None:
        while True:
            run = self._wait()
            if run.state != "done":
                self._key_file.unlink()
                raise InputError(
                    f"the run on the server ended as {run.state}" + (f": {run.reason}" if run.reason else "")
                )
            try:
                return self._download(run)
            except Refused as refusal:
                if refusal.code != Code.ABORTED:
                    raise

    def _wait(self) -> api.Run:
        while True:
            run = self._server.call("GetRun", api.GetRunRequest(run_id=self._id)).run
            if run.state not in ("open", "sealed"):
                return run
            # If the stream breaks, asking again tells an outage from a refusal.
            with suppress(grpc.RpcError):
                for change in self._server.WatchRun(api.WatchRunRequest(run_id=self._id), timeout=60):
                    self._progress("Measuring fields", change.run.ended, change.run.accepted)

    def _download(self, run: api.Run) -> None:
        with self._output.replacing_results() as folder:

            def fetch(name: str) -> None:
                path = folder.joinpath(*(part for part in Path(name).parts if part not in ("..", Path(name).anchor)))
                path.parent.mkdir(parents=True, exist_ok=True)
                request = api.GetResultRequest(run_id=run.id, name=name, revision=run.revision)
                with path.open("wb") as file:
                    file.writelines(piece.data for piece in self._server.GetResult(request))

            for name in run.results:
                self._server.retrying(partial(fetch, name))
            for packed in list(folder.glob("*.zip")):
                shutil.unpack_archive(packed, packed.with_suffix(""))
                packed.unlink()
