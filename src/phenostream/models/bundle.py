"""A model: a few named files, known by their digest."""

import hashlib
import json
import os
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from phenostream.data import archive
from phenostream.data.errors import InputError
from phenostream.files.output.swap import Swap, free_name, is_unchanged

MANIFEST = "manifest.json"
EARLIER_MODEL = "earlier-model"
MOST_BYTES = 2 * 2**30
BUILT_IN = Path(__file__).with_name("built_in")
ModelName = str | os.PathLike[str]
"""A built-in model's name, or a model's folder."""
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

    def __reduce__(self) -> tuple[type["Model"], tuple[dict[str, bytes]]]:
        """Another process gets the files, and not what was made from them."""
        return Model, (self.files,)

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

    @cached_property
    def without_weights(self) -> "Model":
        """For a stage that does not run it."""
        return ManifestOnly(self.files.get(MANIFEST, b""), self.digest)

    def expect(self, task: str, newest_format: int) -> None:
        if self.task != task:
            raise InputError(f"the model is a {self.task}, where a {task} is needed")
        if self.manifest["format_version"] > newest_format:
            raise InputError("the model was saved by a newer Phenostream; upgrade to use it")

    def save(self, folder: Path) -> None:
        """Replace the model that is there, whole or not at all.

        If that would cost a file which its manifest does not vouch for, all that goes is kept in `earlier-model`.
        """
        swap = _swap(folder)
        with swap.staging() as new:
            for name, data in self.files.items():
                (new / name).write_bytes(data)
            listed = _listed_files(folder)
            own = {name for name, digest in listed.items() if is_unchanged(folder, name, digest)}
            own |= {MANIFEST} if listed else set()
            in_the_way = {name for name in self.files if os.path.lexists(folder / name)}
            keep_in = free_name(folder, EARLIER_MODEL) if in_the_way - own else None
            arriving = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
            swap.apply(arriving, own | in_the_way, keep_in=keep_in)
        shutil.rmtree(swap.work, ignore_errors=True)

    def to_bytes(self) -> bytes:
        return archive.pack({}, {f"file:{name}": archive.as_array(data) for name, data in self.files.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        return cls({name.removeprefix("file:"): array.tobytes() for name, array in archive.unpack(data)[1].items()})


class ManifestOnly(Model):
    """What a stage knows of a model that it does not run: the manifest and the digest, without the weights."""

    def __init__(self, manifest: bytes, digest: str) -> None:
        """`manifest` is the file's bytes. A flat field has none."""
        super().__init__({MANIFEST: manifest})
        vars(self)["digest"] = digest

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return _parse_manifest(self.files[MANIFEST])

    def __reduce__(self) -> tuple[type[Model], tuple[bytes, str]]:  # type: ignore[override]
        return ManifestOnly, (self.files[MANIFEST], self.digest)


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


def _swap(folder: Path) -> Swap:
    return Swap(folder, folder / ".saving", MANIFEST)


def _listed_files(folder: Path) -> dict[str, str]:
    """The digests in the folder's manifest, or none if it holds no model."""
    try:
        return dict(_parse_manifest((folder / MANIFEST).read_bytes())["files"])
    except (OSError, InputError):
        return {}


def check_replaceable(folder: Path) -> None:
    """A model is saved only over another model. One whose replacement was cut short is put back first."""
    _swap(folder).undo()
    if folder.is_file() or (any(folder.glob("[!.]*")) and not _listed_files(folder)):
        raise InputError(f"--out {folder} holds something other than a model; choose another folder")


@cache
def built_in(name: str) -> Model:
    """`nuclei` or `label-free`."""
    return read_model(BUILT_IN / name)


def is_built_in(path: Path) -> bool:
    """A folder of the same name wins only if it is a model, so that a data set called `nuclei` is not taken for one."""
    return len(path.parts) == 1 and (BUILT_IN / path.name / MANIFEST).exists() and not (path / MANIFEST).exists()


def model_folder(path: Path) -> Path:
    """Where `read_model` finds the model. For a flat field, that is its file."""
    if is_built_in(path):
        return BUILT_IN / path
    return path / "reference" if (path / "reference").is_dir() else path


def load_model(model: Model | ModelName) -> Model:
    """As `read_model`. The last few are kept, with their networks open, until their files change."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model is a folder or a built-in name, not {type(model).__name__}")
    folder = model_folder(Path(model))
    if folder.parent == BUILT_IN:
        return built_in(folder.name)
    try:
        stats = [each.stat() for each in sorted(folder.iterdir())]
    except OSError:  # It is a flat field's file, or reading it will give the reason.
        return read_model(Path(model))
    return _read_once(folder.resolve(), tuple((each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats))


@lru_cache(maxsize=4)
def _read_once(folder: Path, stamps: tuple[tuple[int, int, int], ...]) -> Model:
    return read_model(folder)


def read_model(path: Path) -> Model:
    """From a model's folder or built-in name, a folder of results that holds a `reference`, or a flat field's image."""
    try:
        path = model_folder(path)
        if path.is_file():
            paths = [path]
        else:
            paths = [
                path / MANIFEST,
                *(path / name for name in _parse_manifest((path / MANIFEST).read_bytes())["files"]),
            ]
        if sum(each.stat().st_size for each in paths) > MOST_BYTES:
            raise InputError(f"the model is larger than the limit of {MOST_BYTES >> 30} GB")
        return Model({each.name: each.read_bytes() for each in paths})
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
