"""Projects' models in the object store. A process fetches whole only those that it runs."""

import re
import threading
from collections.abc import Callable, Collection, Mapping
from functools import cache, lru_cache

from cachetools import LRUCache, cached

from phenostream.models.bundle import BUILT_IN, MANIFEST, ManifestOnly, Model, built_in
from phenostream_services.platform import keys
from phenostream_services.platform.config import Config
from phenostream_services.platform.faults import Invalid, NotFound
from phenostream_services.platform.store import Store, get, open_store, put

_OPEN_NETWORK_BYTES = 2**24
"""What a model is taken to need besides its files."""


def is_built_in(name: str) -> bool:
    return name in {path.name for path in BUILT_IN.iterdir()}


def store_model(store: Store, project: str, model: Model) -> None:
    """With a copy of its manifest beside it."""
    put(store, keys.model(project, model.digest), model.to_bytes())
    put(store, keys.manifest(project, model.digest), model.files.get(MANIFEST, b""))


def stored_model(config: Config, project: str, digest: str) -> Model:
    _check_name(project, digest)
    return _loader(config)(keys.model(project, digest))


@lru_cache(maxsize=256)
def stored_manifest(config: Config, project: str, digest: str) -> Model:
    """The model without its weights."""
    _check_name(project, digest)
    store = open_store(config)
    try:
        manifest = get(store, keys.manifest(project, digest))
    except NotFound:  # 0.2.0 kept no copy, so the first to need one makes it.
        manifest = Model.from_bytes(get(store, keys.model(project, digest))).files.get(MANIFEST, b"")
        put(store, keys.manifest(project, digest), manifest)
    return ManifestOnly(manifest, digest)


def stored_models(config: Config, project: str, digests: Mapping[str, str], whole: Collection[str]) -> dict[str, Model]:
    """By role. Those whose roles are not among `whole` come without their weights."""
    return {
        role: stored_model(config, project, digest) if role in whole else stored_manifest(config, project, digest)
        for role, digest in digests.items()
    }


def name_for_stage(project: str, digest: str) -> str:
    """The stages have no ledger in which to look a name up."""
    return f"{project}/{digest}"


def named_model(config: Config, name: str, whole: bool = True) -> Model:
    """The model of a direct call, by its built-in name or its `name_for_stage`."""
    if is_built_in(name):
        return built_in(name)
    project, _, digest = name.partition("/")
    return stored_model(config, project, digest) if whole else stored_manifest(config, project, digest)


def _check_name(project: str, digest: str) -> None:
    if not re.fullmatch(r"[\w-]{1,63}/[0-9a-f]{64}", name_for_stage(project, digest)):
        raise Invalid("a stage takes a model by its built-in name, or as project/digest")


@cache
def _loader(config: Config) -> Callable[[str], Model]:
    """Whatever is made from a model goes with it, so this bounds the networks' memory too."""
    limit = config.model_memory_bytes
    held: LRUCache = LRUCache(limit, lambda model: min(model.size + _OPEN_NETWORK_BYTES, limit))
    return cached(held, lock=threading.Lock())(lambda key: Model.from_bytes(get(open_store(config), key)))
