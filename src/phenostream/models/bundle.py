"""A model: a few named files, known by their digest."""

import hashlib
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from phenostream import archive
from phenostream.errors import InputError

MANIFEST = "manifest.json"
MOST_BYTES = 2 * 2**30
BUILT_IN = Path(__file__).with_name("built_in")
Made = TypeVar("Made")
_MAKING = threading.RLock()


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

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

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
        # The manifest goes last, and its digests show a folder that was left half written.
        for name in sorted(self.files, key=MANIFEST.__eq__):
            (folder / name).write_bytes(self.files[name])

    def to_bytes(self) -> bytes:
        return archive.pack({}, {f"file:{name}": archive.as_array(data) for name, data in self.files.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        return cls({name.removeprefix("file:"): array.tobytes() for name, array in archive.unpack(data)[1].items()})


def kept_with_model(make: Callable[[Model], Made]) -> Callable[[Model], Made]:
    """What is made from a model is made once, and lives no longer than the model."""

    @wraps(make)
    def kept(model: Model) -> Made:
        with _MAKING:
            made = vars(model).setdefault("made", {})
            if make not in made:
                made[make] = make(model)
            return cast("Made", made[make])

    return kept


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


def check_replaceable(folder: Path) -> None:
    """A model is saved only over another model."""
    held = sorted(path.name for path in folder.glob("[!.]*"))
    if folder.is_file() or (held and MANIFEST not in held):
        raise InputError(f"--out {folder} holds something other than a model; choose another folder")


@cache
def built_in(name: str) -> Model:
    return read_model(BUILT_IN / name)


def is_built_in(path: Path) -> bool:
    """A folder of the same name wins only if it is a model, so that a data set called `nuclei` is not taken for one."""
    return len(path.parts) == 1 and (BUILT_IN / path.name / MANIFEST).exists() and not (path / MANIFEST).exists()


def read_model(path: Path) -> Model:
    """From a model's folder or built-in name, a folder of results that holds a `reference`, or a flat field's image."""
    if is_built_in(path):
        path = BUILT_IN / path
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
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
