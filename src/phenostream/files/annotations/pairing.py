"""Which image an annotation file or a label image belongs to. Files are POSIX paths relative to the data."""

from collections import defaultdict
from pathlib import PurePosixPath

from phenostream.files.annotations.formats import JSON_SUFFIXES

_MASK_FOLDERS = {"masks", "mask", "labels", "label", "instances", "segmentations"}
_MASK_ENDINGS = ("_masks", "_mask", "_labels", "_label", "_seg")


def is_named_as_mask(file: str) -> bool:
    """Whether the file's name or one of its folders marks it as a label image, as in `a_mask.png` or `masks/a.png`."""
    path = PurePosixPath(file)
    in_mask_folder = any(folder.lower() in _MASK_FOLDERS for folder in path.parent.parts)
    return in_mask_folder or path.stem.lower().endswith(_MASK_ENDINGS)


class ImageIndex:
    """Images by their names, whatever the case, the suffix and the folder."""

    def __init__(self, files: list[str]) -> None:
        self.files = files
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for file in files:
            self._by_stem[_stem(file)].append(file)

    def find(self, annotation_file: str, named_image: str = "") -> str | None:
        """The image with the annotation file's own name, or else the one that the file names.

        Of several, it is the one whose path is closest. None if there is no such image, or the closest are tied.
        """
        stems = [*_stems_from_name(annotation_file, named_image), _stem(named_image)]
        candidates = next((self._by_stem[stem] for stem in stems if stem in self._by_stem), [])
        closeness = {file: _closeness(file, annotation_file, named_image) for file in candidates}
        best = max(closeness.values(), default=None)
        closest = [file for file in candidates if closeness[file] == best]
        return closest[0] if len(closest) == 1 else None


def _stem(file: str) -> str:
    return PurePosixPath(file.replace("\\", "/")).stem.casefold().removesuffix(".ome")


def _stems_from_name(annotation_file: str, named_image: str) -> list[str]:
    """The stems that the annotation file's own path suggests for its image, likeliest first."""
    if annotation_file.lower().endswith(JSON_SUFFIXES):  # One such file describes many images.
        return []
    own = _stem(annotation_file)
    stems = [own, *(own.removesuffix(ending) for ending in _MASK_ENDINGS)]
    path = PurePosixPath(annotation_file)
    is_label_image = not named_image and is_named_as_mask(annotation_file) and path.suffix != ".txt"
    if is_label_image and len(path.parts) > 2:
        stems.append(path.parts[-3].casefold())  # ID/masks/ holds a file for each object of ID/images/ID.
    return stems


def _closeness(image: str, annotation_file: str, named_image: str) -> tuple[int, int]:
    """How many last parts the image's path shares with the named one, and how many folders with the annotation's."""
    image_parts = image.split("/")
    named_parts = named_image.replace("\\", "/").split("/")
    shared_ending = 0
    for image_part, named_part in zip(reversed(image_parts), reversed(named_parts), strict=False):
        if image_part != named_part:
            break
        shared_ending += 1
    shared_folders = set(image_parts[:-1]) & set(annotation_file.split("/")[:-1])
    return shared_ending, len(shared_folders)
