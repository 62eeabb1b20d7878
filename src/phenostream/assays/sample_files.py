"""Which images each row of a sample sheet names.

A row gives the end of a path, so `1` may be the folder `1`, the image `2/1.tif` or the folder `2/1`. One file cannot
settle which is meant; all the rows and all the files together usually can.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath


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


def match_rows(keys: Collection[str], files: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """The key of the row that each image or movie belongs to. `files` gives each one's (first) file by its name.

    Also returns why a row is ambiguous, if any is. What such a row may name belongs to no row.

    >>> match_rows({"1", "2"}, {file: file for file in ("1/2.tif", "2/1.tif")})
    ({'1/2.tif': '1', '2/1.tif': '2'}, '')
    """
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
    return {name: key for name, key in rows.items() if key}, next(iter(doubts.values()), "")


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


def _is_bare(key: str, target: Target) -> bool:
    """Whether the row gives neither a folder nor an extension."""
    return "/" not in key and (target.is_folder or key != target.parts[-1])
