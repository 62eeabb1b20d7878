"""What a plate's layout can tell about row, column and edge effects."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import compress

import numpy as np

from phenostream.data.wells import position, row_name
from phenostream.files.sheets.platemap import Well
from phenostream.stats.trends import Term, Trend, fit_trend

FEWEST_UNRELATED = 16
"""With this many unrelated treatments a plate is a library, of which most are taken to do nothing."""
MOST_REPLICATES = 4
"""A treatment with more wells is a block of the layout, not one of a library."""
_FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (48, 72))


@dataclass(frozen=True)
class Layout:
    """Each array has an entry for each well, in the plate's order."""

    groups: np.ndarray
    """Wells with the same number would be alike, were it not for their positions."""
    untreated: np.ndarray
    terms: list[Term]
    library: list[str]
    """The wells of unrelated treatments, if there are enough for most to be taken as inactive."""

    @classmethod
    def of(cls, wells: dict[str, Well]) -> "Layout":
        """From the plate map's entries, by well name."""
        controls = np.array([well.control == "negative" for well in wells.values()], bool)
        groups = _groups(list(wells.values()))
        in_library = (groups == 0) & ~controls
        library = list(compress(wells, in_library))
        # A plate that is scored against a saved reference may have only its library to stand for the untreated.
        untreated = controls if controls.any() else groups == 0
        terms = _terms(places_of(list(wells))) if wells else []
        return cls(groups, untreated, terms, library)

    def trend(self, values: np.ndarray, largest: float) -> Trend:
        """The effect of position on `values`, a number or NaN for each well. See `fit_trend` for `largest`."""
        return fit_trend(values, self.groups, self.untreated, self.terms, largest)


def places_of(wells: list[str]) -> np.ndarray:
    """(well, row and column), counted from 0."""
    return np.array([position(well) for well in wells], int).reshape(-1, 2)


def plate_format(places: np.ndarray) -> tuple[int, int]:
    """The rows and columns of the smallest standard plate that has these places."""
    return next(shape for shape in _FORMATS if (places < shape).all())


def on_edge(places: np.ndarray) -> np.ndarray:
    """For each of the (well, row and column) `places`, whether it is in an outer row or column of the whole plate."""
    last = np.subtract(plate_format(places), 1)
    return ((places == 0) | (places == last)).any(1)


def _condition(well: Well) -> tuple:
    """What replicates share. A well of which the map says nothing has no replicates."""
    if well.treatment or well.control:
        return well.control, well.treatment, well.dose, well.unit
    return (well.well,)


def _groups(wells: list[Well]) -> np.ndarray:
    """Replicates are a group. A library joins the negative controls in group 0; a dose series never does."""
    conditions = [_condition(well) for well in wells]
    replicates = Counter(conditions)
    doses = defaultdict(set)
    for well in wells:
        if not well.control:
            doses[well.treatment].add(well.dose)
    library = {
        condition
        for well, condition in zip(wells, conditions, strict=True)
        if not well.control and len(doses[well.treatment]) == 1 and replicates[condition] <= MOST_REPLICATES
    }
    if len(library) < FEWEST_UNRELATED:
        library = set()
    numbers = {condition: number for number, condition in enumerate(replicates, 1)}
    groups = [
        0 if well.control == "negative" or condition in library else numbers[condition]
        for well, condition in zip(wells, conditions, strict=True)
    ]
    return np.array(groups, int)


def _terms(places: np.ndarray) -> list[Term]:
    """The patterns that a trend may be made of. `down` and `across` run from −0.5 to 0.5 over the wells in use."""
    first, last = places.min(0), places.max(0)
    centre = (first + last) / 2
    extent = np.maximum(last - first, 1)
    down, across = ((places - centre) / extent).T
    rows, columns = places.T
    return [
        Term("left to right", across),
        Term("top to bottom", down),
        Term("centre to edge", across**2 + down**2),
        Term("centre to sides", across**2),
        Term("centre to top and bottom", down**2),
        Term("edge", on_edge(places)),
        Term("outermost wells", ((places == first) | (places == last)).any(1)),
        Term("alternate rows", rows % 2, is_stripe=True),
        Term("alternate columns", columns % 2, is_stripe=True),
        *(Term(f"row {row_name(row)}", rows == row, is_stripe=True) for row in np.unique(rows)),
        *(Term(f"column {column + 1}", columns == column, is_stripe=True) for column in np.unique(columns)),
    ]
