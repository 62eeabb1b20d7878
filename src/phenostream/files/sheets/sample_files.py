"""Which images each row of a sample sheet names.

A row gives the end of a path, so `1` may be the folder `1`, the image `2/1.tif` or the folder `2/1`. One file cannot
settle which is meant; all the rows and all the files together usually can.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Row:
    """What a row names, in the spelling of `row_key`."""

    file: str
    folder: str = ""

    @property
    def path(self) -> str:
        return row_key(f"{self.folder}/{self.file}")


@dataclass(frozen=True, order=True)
class Target:
    """A folder or an image that a row may name."""

    parts: tuple[str, ...]
    is_folder: bool

    @property
    def parent(self) -> tuple[str, ...]:
        return self.parts[:-1]

    @property
    def level(self) -> tuple[int, bool]:
        return len(self.parts), self.is_folder

    def __str__(self) -> str:
        return f"the {'folder' if self.is_folder else 'image'} {'/'.join(self.parts) or '.'}"


Claim = tuple[str, Target]
"""A row's key, and something that it fits."""
Fits = dict[Target, set[str]]
"""All that one row fits, each with the names of the images or movies in it."""


def row_key(text: str) -> str:
    """A path as typed, in one spelling. A slash at the end is kept, since it says that a folder is meant."""
    path = text.replace("\\", "/").casefold()
    return PurePosixPath(path).as_posix().strip("/") + ("/" if path.endswith("/") else "")


def match_rows(rows: Collection[Row], files: Mapping[str, str]) -> tuple[dict[str, Row], str]:
    """The row that each image or movie belongs to. `files` gives each one's (first) file by its name.

    Also returns why a row is ambiguous, if any is. What such a row may name belongs to no row.

    >>> match_rows([Row("1"), Row("2")], {file: file for file in ("1/2.tif", "2/1.tif")})
    ({'1/2.tif': Row(file='1', folder=''), '2/1.tif': Row(file='2', folder='')}, '')
    """
    keys = _keys_of_folders([row for row in rows if row.folder], files)
    keys |= {row.file: row for row in rows if not row.folder}
    matched, doubt = _match_keys(keys, files)
    return {name: keys[key] for name, key in matched.items()}, doubt


def _keys_of_folders(rows: list[Row], files: Mapping[str, str]) -> dict[str, Row]:
    """The paths that rows with a folder stand for: the file in that folder, or else in a folder below it."""
    if not rows:
        return {}
    # All that each key fits, by the folders that hold it. The images' own folder is "".
    held: dict[tuple[str, str], set[Target]] = defaultdict(set)
    wanted = Counter(row.file for row in rows)
    paths: set[tuple[str, ...]] = set()
    for name, file in files.items():
        parents = [parent.parts for parent in PurePosixPath(row_key(file)).parents]
        paths.update(parents)
        for key, target in _claims(name, file):
            if key in wanted:
                for folder in [ending for parent in parents for ending in _endings(parent)]:
                    held[folder, key].add(target)
                if not target.parent:
                    held["", key].add(target)
    endings = {ending for path in paths for ending in _endings(path)}
    whole = {"/".join(path) for path in paths}
    folders = {row: _among_images(row.folder, endings, whole) for row in rows}
    if not any(folders.values()):  # The column tells of where the images were, or of something else.
        return {row.file: row for row in rows if wanted[row.file] == 1}
    keys: dict[str, Row] = {}
    for row, folder in folders.items():
        targets = held[folder, row.file] if folder or wanted[row.file] == 1 or row.folder == "." else set()
        depth = len(PurePosixPath(row.file).parts)
        direct = [target for target in targets if folder in _endings(target.parts[:-depth])]
        keys |= {"/".join(target.parts) + ("/" if target.is_folder else ""): row for target in direct or targets}
    return keys


def _among_images(folder: str, endings: set[str], whole: set[str]) -> str:
    """A row's folder, less any part of it that lies above the images' folder. "" if the images have no such folder."""
    if folder in endings:
        return folder
    return next((ending for ending in _endings(PurePosixPath(folder).parts) if ending in whole), "")


def _match_keys(keys: Collection[str], files: Mapping[str, str]) -> tuple[dict[str, str], str]:
    claims = {name: [claim for claim in _claims(name, file) if claim[0] in keys] for name, file in files.items()}
    fits: dict[str, Fits] = defaultdict(lambda: defaultdict(set))
    for name, its in claims.items():
        for key, target in its:
            # An image that another row names more fully is spoken for.
            if target.is_folder or key == its[0][0]:
                fits[key][target].add(name)
    folders = {target.parts for targets in fits.values() for target in targets if target.is_folder} - {()}
    meant = {key: _meant(key, set(targets), folders) for key, targets in fits.items()}
    doubts = dict(sorted([*_namesakes(meant), *_rival_readings(fits, meant)]))
    rows = {}
    for name, its in claims.items():
        if not any(key in doubts for key, _ in its):
            rows[name] = next((key for key, target in its if target in meant.get(key, ())), "")
    reason = _missing_folder(fits, meant, doubts) or next(iter(doubts.values()), "")
    return {name: key for name, key in rows.items() if key}, reason


def _claims(name: str, file: str) -> Iterator[Claim]:
    """Every key that fits, the most particular first: the name, the file, then its folders from the nearest."""
    path, named = PurePosixPath(row_key(file)), PurePosixPath(row_key(name))
    if named != path and named not in path.parents:  # A movie of a well, or one of several in a file or a folder.
        yield from ((ending, Target(named.parts, False)) for ending in _endings(named.parts))
    image = Target(path.parts, False)
    spellings = [_endings((*image.parent, last)) for last in (path.name, path.stem, path.stem.removesuffix(".ome"))]
    for endings in zip(*spellings, strict=True):
        yield from ((ending, image) for ending in endings)
    for folder in path.parents:
        for ending in _endings(folder.parts) or ["."]:
            yield ending, Target(folder.parts, True)
            yield f"{ending}/", Target(folder.parts, True)


def _endings(parts: tuple[str, ...]) -> list[str]:
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _meant(key: str, targets: set[Target], named_folders: set[tuple[str, ...]]) -> set[Target]:
    """Those nearest the top. `day1/wt` and `old/day2/wt` are both meant by `wt`, but `3/1` is not by `1`."""
    depth = min(len(target.parts) for target in targets)
    top = {target for target in targets if len(target.parts) == depth}
    is_whole_path = depth == len(PurePosixPath(key).parts)
    if not is_whole_path and not any(target.is_folder for target in top):
        return targets
    deeper = {target for target in targets - top if target.is_folder}
    is_nested = any(folder.parts[:end] in named_folders for folder in deeper for end in range(len(folder.parts)))
    return top if is_nested or key.rstrip("/").isdecimal() else top | deeper


def _namesakes(meant: dict[str, set[Target]]) -> Iterator[tuple[str, str]]:
    """Rows that name an image without its folder, where another folder has one of that name."""
    for key, targets in meant.items():
        images = sorted({target.parent: target for target in sorted(targets) if not target.is_folder}.values())
        if len(images) > 1:
            yield key, f"{key!r} fits both {images[0]} and {images[1]}; give each a row, with its folder"


def _rival_readings(fits: dict[str, Fits], meant: dict[str, set[Target]]) -> Iterator[tuple[str, str]]:
    """Rows taken for a folder that also fit something deeper, of a kind and depth that other rows name as briefly."""
    brief = {target.level for key, targets in meant.items() for target in targets if _is_bare(key, target)}
    for key, targets in fits.items():
        folders = sorted(target for target in meant[key] if target.is_folder)
        taken = {name for target in meant[key] for name in targets[target]}
        rivals = sorted(t for t in targets.keys() - meant[key] if t.level in brief and targets[t] != taken)
        if folders and rivals and not key.endswith("/"):
            folder, rival = "/".join(folders[0].parts), "/".join(rivals[0].parts)
            yield key, f"{key!r} fits both {folders[0]} and {rivals[0]}; write {folder}/ or {rival}"


def _missing_folder(fits: dict[str, Fits], meant: dict[str, set[Target]], doubts: Collection[str]) -> str:
    """Among rows that name folders, one that only fits something inside them is the likely cause of a doubt."""
    bare = {target: key for key, targets in meant.items() for target in targets if _is_bare(key, target)}
    for target, key in sorted(bare.items()):
        outer = Target(target.parent, True)
        has_folder = any(each.is_folder and Target(each.parent, True) not in bare for each in fits[key])
        if target.parent and outer in bare and not has_folder and (key in doubts or bare[outer] in doubts):
            return (
                f"the folder {key} may be missing: {bare[outer]!r} fits {outer}, but {key!r} only fits {target}; add"
                f" the folder or remove its row, or write {'/'.join(target.parts)} if that is meant"
            )
    return ""


def _is_bare(key: str, target: Target) -> bool:
    """Whether the row gives neither a folder nor an extension."""
    return "/" not in key and (target.is_folder or key != target.parts[-1])
