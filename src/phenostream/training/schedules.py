"""What is taught when: Candescence's cumulative curriculum, and the worm paper's staged unfreezing.

`progress` is the share of training that is done, from 0 to 1.
"""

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
_COLUMN_TITLES = {"image": "image file filename", "grade": "grade"}


def read_grades(path: Path, pictures: Sequence[Picture]) -> np.ndarray:
    """Each picture's grade, renumbered from 0, from a table with the columns `image` and `grade`.

    An image that the table leaves out is in the last grade.
    """
    grade_of = {}
    for where, row in read_records(path, _COLUMN_TITLES, ("image", "grade")):
        try:
            grade = int(row["grade"].removesuffix(".0"))
        except ValueError as error:
            raise InputError(f"{where}: the grade {row['grade']!r} is not a whole number") from error
        grade_of[_stem(row["image"].replace("\\", "/"))] = grade
    grades = np.array([grade_of.get(_stem(picture.name), np.inf) for picture in pictures])
    if np.isinf(grades).all():
        raise InputError(f"{path.name}: it names none of the training images")
    _, renumbered = np.unique(grades, return_inverse=True)
    return renumbered


def _stem(file: str) -> str:
    return PurePosixPath(file).stem.casefold()


def grades_by_difficulty(pictures: Sequence[Picture], difficulty: np.ndarray) -> np.ndarray:
    """Put equal numbers of pictures in each grade, by the mean `difficulty` (one a class) of their objects."""
    means = [difficulty[picture.objects.classes].mean() if len(picture.objects) else 0 for picture in pictures]
    ranks = np.argsort(np.argsort(means, kind="stable"))
    return ranks * GRADES // len(pictures)


def in_curriculum(grades: np.ndarray, progress: float) -> np.ndarray:
    """The indices of the pictures to draw from. One that has entered stays in every later grade."""
    current_grade = progress / CURRICULUM_ENDS * grades.max()
    return np.flatnonzero(grades <= current_grade)


def unfreeze(network: Network, progress: float) -> None:
    """Train the new layers alone, then the backbone's last stage too, then all: the paper's `heads`, `4+` and `all`."""
    network.stages[-1].requires_grad_(progress >= 1 / 6)
    for part in (network.stem, *network.stages[:-1]):
        part.requires_grad_(progress >= 1 / 3)
