"""A model: a few named files, known by their digest."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from phenostream import archive
from phenostream.errors import InputError

MANIFEST = "manifest.json"
MOST_BYTES = 2 * 2**30


@dataclass(frozen=True, eq=False)
class Model:
    """A manifest and the files that it lists; or, for a flat field, one image."""

    files: dict[str, bytes]

    @classmethod
    def of(cls, manifest: dict[str, Any], files: dict[str, bytes]) -> "Model":
        listed = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        return cls({MANIFEST: json.dumps({**manifest, "files": listed}, indent=1).encode(), **files})

    @cached_property
    def digest(self) -> str:
        listed = sorted((name, hashlib.sha256(data).hexdigest()) for name, data in self.files.items())
        return hashlib.sha256(json.dumps(listed).encode()).hexdigest()

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """With every listed file checked against its digest."""
        manifest = _parse_manifest(self.files.get(MANIFEST, b""))
        for name, digest in manifest["files"].items():
            if hashlib.sha256(self.files.get(name, b"")).hexdigest() != digest:
                raise InputError(f"the model is damaged: {name} does not match its manifest")
        return manifest

    @property
    def task(self) -> str:
        return "flat-field" if len(self.files) == 1 and MANIFEST not in self.files else str(self.manifest["task"])

    def expect(self, task: str, newest_format: int) -> None:
        if self.task != task:
            raise InputError(f"the model is a {self.task}, where a {task} is needed")
        if self.manifest["format_version"] > newest_format:
            raise InputError("the model was saved by a newer Phenostream; upgrade to use it")

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)

    def to_bytes(self) -> bytes:
        return archive.pack({}, {f"file:{name}": archive.as_array(data) for name, data in self.files.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        return cls({name.removeprefix("file:"): array.tobytes() for name, array in archive.unpack(data)[1].items()})


def _parse_manifest(text: bytes) -> dict[str, Any]:
    try:
        manifest = json.loads(text)
        if not isinstance(manifest["format_version"], int) or not isinstance(manifest["task"], str):
            raise TypeError("format_version or task")
        if any(Path(name).name != name or name in ("", "..") for name in manifest["files"].keys()):  # noqa: SIM118
            raise ValueError("it lists a file outside its folder")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise InputError(f"the model's {MANIFEST} is missing or damaged ({error})") from error
    return dict(manifest)


def read_model(path: Path) -> Model:
    """From a model's folder, a folder of results that holds a `reference`, or a flat field's image."""
    try:
        if path.is_file():
            paths = [path]
        else:
            path = path / "reference" if (path / "reference").is_dir() else path
            paths = [
                path / MANIFEST,
                *(path / name for name in _parse_manifest((path / MANIFEST).read_bytes())["files"]),
            ]
        if sum(each.stat().st_size for each in paths) > MOST_BYTES:
            raise InputError(f"the model is larger than the limit of {MOST_BYTES >> 30} GB")
        return Model({each.name: each.read_bytes() for each in paths})
    except OSError as error:
        raise InputError(f"cannot read {Path(error.filename).name}: {error.strerror}") from error
