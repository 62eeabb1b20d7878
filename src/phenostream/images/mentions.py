"""The well that a name mentions, where no instrument's naming says which part of it is the well.

`T01` is a well of a 1,536-well plate, and also the first time point. The rest of the name and the names beside it
tell which; where they do not, there is no well.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from phenostream.images.wells import well_at

COUNTERS = frozenset("RSTWXZ")
"""Region, site, time, wavelength, magnification and depth. Only the largest plates have these rows."""
_EITHER = frozenset("CDFLMP")
"""Channel, day, field, line, mosaic and plate or position, which are also rows of common plates."""
_MOST_CHANNELS = 6
_TOKEN = re.compile(r"(?<![A-Za-z0-9])(A[A-F]|[A-Z])(\d+)(?![A-Za-z0-9])")
_LABELLED = re.compile(r"(?<![a-z])well[ _-]?(a[a-f]|[a-z])(\d{1,2})(?![a-z0-9])", re.IGNORECASE)
_LEICA = re.compile(r"(?<![A-Za-z0-9])(A[A-F]|[A-Z])[/ _](\d{1,2})(?=[/ _]R(\d+)(?![A-Za-z0-9]))")
"""Row, column and region."""
_ROW_AND_COLUMN = re.compile(r"(?<![A-Za-z0-9])(A[A-F]|[A-Z])/(\d{1,2})(?![A-Za-z0-9])")
_OF_A_PLATE = re.compile(r"(?i:(?<![a-z])plate)|(?<![A-Za-z0-9])P\d+[ _-][A-Z]\d|[A-Z]\d+[ _-](s|f|site|fld|field) ?\d")
"""The name speaks of a plate, or numbers a site straight after the token."""
_SPLIT_CHANNEL = re.compile(r"^(?:(?:MAX|AVG|SUM)_)?C\d-(?=.)")
"""How ImageJ begins the name of one channel of an image."""


@dataclass(frozen=True)
class _Token:
    letter: str
    digits: str

    @property
    def row_and_column(self) -> str:
        """The well that it is, once it is known to be one."""
        return well_at(self.letter, self.digits) or ""

    @property
    def well(self) -> str:
        """Empty if it does not look like one. Past row P, only a column of two digits does."""
        is_written_as_one = len(self.digits) == 2 or (len(self.digits) == 1 and self.letter <= "P")
        return self.row_and_column if is_written_as_one else ""

    @property
    def is_plain(self) -> bool:
        """A well whose letter is not used to count anything."""
        return bool(self.well) and self.letter not in COUNTERS | _EITHER


def wells_in_names(names: Iterable[str]) -> dict[str, str]:
    """The well of each name, or "". A name is a path without its extension, and its last part is searched.

    >>> list(wells_in_names(["B2_T01", "scan_A01", "scan_T01", "movie_T01", "movie_T02", "B/3/R10"]).values())
    ['B02', 'A01', 'T01', '', '', 'B03']
    """
    tokens = {name: _tokens(name) for name in names}
    # Names of one form differ only in numbers and rows. Neighbours need only share a folder and a number of tokens.
    same_form, neighbours = defaultdict(list), defaultdict(list)
    for name, its in tokens.items():
        same_form[re.sub(r"\d+", "0", _TOKEN.sub("#", name)), len(its)].append(name)
        neighbours[name.rpartition("/")[0], len(its)].append(name)
    beside_wells: set[str] = set()
    for group in neighbours.values():
        for place in _places([tokens[name] for name in group]):
            if len({token.letter for token in place if token.is_plain}) > 1:
                beside_wells.update(group)
    wells = {}
    for group in same_form.values():
        places = _places([tokens[name] for name in group])
        rows = _place_of_rows(places)
        counting = {index for index, place in enumerate(places) if _counts(place)}
        for name in group:
            in_place = "" if rows is None else tokens[name][rows].row_and_column
            wells[name] = _stated(name) or in_place or _chosen(name, tokens[name], counting, name in beside_wells)
    return {name: wells[name] for name in tokens}


def well_in_name(name: str) -> str | None:
    """The well of a name that stands alone."""
    return wells_in_names([name])[name] or None


def wells_of_positions(names: list[str]) -> list[str | None]:
    """Of the positions inside one file. Any part of a name such as `Scan/B3/Region 1` may give the well."""
    flat = [_ROW_AND_COLUMN.sub(r"well \1\2", name).replace("/", " ") for name in names]
    wells = wells_in_names(flat)
    return [wells[name] or None for name in flat]


def could_name(name: str, well: str) -> bool:
    return well in (_stated(name), *(token.well for token in _tokens(name)))


def region_in_name(name: str) -> str:
    """The `10` of Leica's `B/3/R10`, or ""."""
    found = _LEICA.search(name)
    return str(int(found[3])) if found else ""


def _tokens(name: str) -> list[_Token]:
    last = _SPLIT_CHANNEL.sub("", name.rpartition("/")[2])
    return [_Token(*found) for found in _TOKEN.findall(last)]


def _stated(name: str) -> str:
    """A well that is called one, or that is given as Leica's row and column."""
    found = _LABELLED.search(name.rpartition("/")[2]) or _LEICA.search(name)
    return (well_at(found[1], found[2]) or "") if found else ""


def _places(names: list[list[_Token]]) -> list[tuple[_Token, ...]]:
    """All the names' first tokens, then all their second ones, and so on."""
    return list(zip(*names, strict=True))


def _place_of_rows(places: list[tuple[_Token, ...]]) -> int | None:
    """A counter keeps its letter from name to name, and a row does not."""
    letters = [{token.letter for token in place if token.well} for place in places]
    # Counters of several kinds may share a place, as in `B2_T01` and `B2_Z01`.
    has_plain_well = any(token.is_plain for place in places for token in place)
    varying = [index for index, its in enumerate(letters) if len(its) > 1 and (its - COUNTERS or not has_plain_well)]
    padded = [index for index in varying if all(len(token.digits) == 2 for token in places[index])]
    common = [index for index in varying if letters[index] - COUNTERS - _EITHER]
    return next((likely[0] for likely in (varying, common, padded) if len(likely) == 1), None)


def _counts(place: tuple[_Token, ...]) -> bool:
    """Whether these tokens number something other than columns, as `T04`, `T05` or `F1`, `F2` do."""
    letters, numbers = {token.letter for token in place}, {int(token.digits) for token in place}
    if len(letters) > 1 or len(numbers) < 2:
        return False
    if letters <= COUNTERS:
        return True
    return min(numbers) <= 1 and (letters <= set("FMP") or (letters == {"C"} and max(numbers) <= _MOST_CHANNELS))


def _chosen(name: str, tokens: list[_Token], counting: set[int], is_beside_wells: bool) -> str:
    """Of one name's tokens, the one that can only be its well."""
    is_of_a_plate = is_beside_wells or bool(_OF_A_PLATE.search(name.rpartition("/")[2]))
    candidates: list[_Token] = []
    follows_counter = False
    for index, token in enumerate(tokens):
        is_plate = token.letter == "P" and any(later.well for later in tokens[index + 1 :])
        is_counter = index in counting and (token.letter in COUNTERS or not is_of_a_plate)
        if token.is_plain or (token.well and not (is_plate or is_counter or follows_counter)):
            candidates.append(token)
        follows_counter |= token.letter in ("T", "Z") and len(token.digits) > 1  # As in `T01_Z05_C01`.
    common = [token for token in candidates if token.letter not in COUNTERS]
    if not common:
        return candidates[0].well if len(candidates) == 1 and is_of_a_plate else ""
    plain = [token for token in common if token.is_plain]
    padded = [token for token in common if len(token.digits) == 2]
    # `B03` outranks the `H2` of `H2_B03` and the `C01` of `B03_C01`. In `B2_C01` neither outranks the other.
    best = [token for token in padded if token.is_plain] or {*plain, *padded, *common[:1]}
    wells = {token.well for token in best}
    return wells.pop() if len(wells) == 1 else ""
