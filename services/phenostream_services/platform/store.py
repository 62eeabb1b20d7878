"""The object store: S3, or a folder. A reader sees an object whole or not at all."""

import io
import os
import shutil
import uuid
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Protocol, cast
from urllib.parse import urlparse

import minio
import urllib3
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error

from phenostream.running.client.chunks import CHUNK_BYTES
from phenostream_services.platform.config import Config, reveal
from phenostream_services.platform.faults import NotFound, Unavailable


class Store(Hashable, Protocol):
    """Every method raises `Unavailable` while the store is down; reading raises `NotFound` for no such key."""

    def prepare(self) -> None: ...
    def write(self, key: str, file: IO[bytes], size: int) -> None: ...
    def read(self, key: str) -> Iterator[bytes]: ...
    def size(self, key: str) -> int: ...
    def keys(self, folder: str) -> Iterator[str]: ...
    def delete(self, keys: list[str]) -> None: ...


def get(store: Store, key: str) -> bytes:
    return b"".join(store.read(key))


def put(store: Store, key: str, data: bytes) -> None:
    store.write(key, io.BytesIO(data), len(data))


def delete_folder(store: Store, folder: str) -> None:
    store.delete(list(store.keys(folder)))


@cache
def open_store(config: Config) -> Store:
    return S3Store(config) if config.s3_url else FolderStore(config.home / "objects")


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextmanager
    def _path(self, key: str) -> Iterator[Path]:
        if ".." in Path(key).parts or Path(key).anchor:
            raise NotFound(f"no object {key}")
        try:
            yield self._root / key
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError) as error:
            raise NotFound(f"no object {key}") from error
        except OSError as error:
            raise Unavailable(f"the object folder: {error}") from error

    def prepare(self) -> None:
        shutil.rmtree(self._root / "partial", ignore_errors=True)
        (self._root / "partial").mkdir(parents=True)

    def write(self, key: str, file: IO[bytes], size: int) -> None:
        with self._path(key) as path:
            with (partial := self._root / "partial" / uuid.uuid4().hex).open("wb") as copy:
                shutil.copyfileobj(file, copy)
                copy.flush()
                os.fsync(copy.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)

    def read(self, key: str) -> Iterator[bytes]:
        with self._path(key) as path, path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK_BYTES), b"")

    def size(self, key: str) -> int:
        with self._path(key) as path, path.open("rb") as file:
            return file.seek(0, os.SEEK_END)

    def keys(self, folder: str) -> Iterator[str]:
        with self._path(folder) as path:
            for parent, _, names in os.walk(path):
                yield from (Path(parent, name).relative_to(self._root).as_posix() for name in names)

    def delete(self, keys: list[str]) -> None:
        for key in keys:
            with self._path(key) as path:
                path.unlink(missing_ok=True)
        for folder in sorted({(self._root / key).parent for key in keys}, reverse=True):
            with suppress(OSError):
                os.removedirs(folder)


class S3Store:
    def __init__(self, config: Config) -> None:
        url = urlparse(config.s3_url or "")
        self._bucket = config.s3_bucket
        self._client = minio.Minio(
            endpoint=url.netloc or url.path,
            access_key=config.s3_access_key,
            secret_key=reveal(config.s3_secret_key),
            secure=url.scheme != "http",
            region=config.s3_region,
            http_client=urllib3.PoolManager(
                timeout=urllib3.Timeout(connect=5, read=60),
                maxsize=32,
                retries=urllib3.Retry(total=1),
                ca_certs=str(config.ca_file) if config.ca_file else None,
            ),
        )

    @contextmanager
    def _calling(self, key: str) -> Iterator[None]:
        try:
            yield
        except (MinioException, urllib3.exceptions.HTTPError, ConnectionError) as error:
            if isinstance(error, S3Error) and error.code == "NoSuchKey":
                raise NotFound(f"no object {key}") from error
            raise Unavailable(f"S3: {error}") from error

    def prepare(self) -> None:
        with self._calling(""):
            if not self._client.bucket_exists(self._bucket):
                self._client.make_bucket(self._bucket)

    def write(self, key: str, file: IO[bytes], size: int) -> None:
        with self._calling(key):
            self._client.put_object(self._bucket, key, cast("io.BytesIO", file), size, part_size=2**25)

    def read(self, key: str) -> Iterator[bytes]:
        with self._calling(key):
            response = self._client.get_object(self._bucket, key)
            try:
                yield from response.stream(CHUNK_BYTES, decode_content=False)
            finally:
                response.close()
                response.release_conn()

    def size(self, key: str) -> int:
        with self._calling(key):
            return self._client.stat_object(self._bucket, key).size or 0

    def keys(self, folder: str) -> Iterator[str]:
        with self._calling(folder):
            for found in self._client.list_objects(self._bucket, f"{folder}/", recursive=True):
                yield str(found.object_name)

    def delete(self, keys: list[str]) -> None:
        with self._calling(""):
            for error in self._client.remove_objects(self._bucket, map(DeleteObject, keys)):
                raise Unavailable(f"S3: {error}")
