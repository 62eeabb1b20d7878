"""What is taught when: Candescence's cumulative curriculum, and the worm paper's staged unfreezing."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from phenostream.data.errors import InputError
from phenostream.files.sheets.records import read_records
from phenostream.models.networks.detector import Network
from phenostream.training.crops import Picture

GRADES = 6
CURRICULUM_ENDS = 0.6
"""The share of training after which every grade is in."""
DIFFICULTY_MEASURED_AT = 0.15


def read_grades(path: Path, pictures: Sequence[Picture]) -> np.ndarray:
    """From a table with the columns `image` and `grade`. An image that it leaves out is in the last grade."""
    given = {}
    for where, row in read_records(path, {"image": "image file filename", "grade": "grade"}, ("image", "grade")):
        try:
            given[PurePosixPath(row["image"].replace("\\", "/")).stem.casefold()] = int(row["grade"].removesuffix(".0"))
        except ValueError as error:
            raise InputError(f"{where}: the grade {row['grade']!r} is not a whole number") from error
    grades = np.array([given.get(PurePosixPath(picture.name).stem.casefold(), np.inf) for picture in pictures])
    if np.isinf(grades).all():
        raise InputError(f"{path.name}: it names none of the training images")
    return np.unique(grades, return_inverse=True)[1]


def grades_by_difficulty(pictures: Sequence[Picture], difficulty: np.ndarray) -> np.ndarray:
    """Equal numbers of images in each grade, by the mean difficulty of their objects' classes."""
    means = [difficulty[picture.objects.classes].mean() if len(picture.objects) else 0 for picture in pictures]
    return np.argsort(np.argsort(means, kind="stable")) * GRADES // len(pictures)


def in_curriculum(grades: np.ndarray, progress: float) -> np.ndarray:
    """The images to draw from. One that has entered stays in every later grade."""
    return np.flatnonzero(grades <= progress / CURRICULUM_ENDS * grades.max())


def unfreeze(network: Network, progress: float) -> None:
    """The new layers alone, then the backbone's last stage too, then all: the paper's `heads`, `4+` and `all`."""
    network.stages[-1].requires_grad_(progress >= 1 / 6)
    for part in (network.stem, *network.stages[:-1]):
        part.requires_grad_(progress >= 1 / 3)
