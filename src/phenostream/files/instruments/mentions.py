"""The well that a name mentions, where no instrument's naming says which part of it is the well.

A name's only word that looks like a well is its well. Where it has several, as `B2_T01` has, their letters and the
words in the same place of the other names tell which is the well; where they do not, there is no well.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from phenostream.data.wells import COLUMNS, well_at

COUNTERS = frozenset("RSTWXZ")
"""Region, site, time, wavelength, magnification and depth. Only the largest plates have these rows."""
_EITHER = frozenset("CDFLMP")
"""Channel, day, field, line, mosaic and plate or position, which are also rows of common plates."""
_MOST_CHANNELS = 6
_WORD = re.compile(r"[A-Za-z0-9]+")
_TOKEN = re.compile(r"(?:[Ww]ell)?(A[A-F]|[A-Z])(\d{1,3})")
_PLATE_SIZE = re.compile(r"(?<![a-z0-9])(6|12|24|48|96|384|1536)[ _-]?well", re.IGNORECASE)
_LABELLED = re.compile(r"(?<![a-z])well[ _-]?(a[a-f]|[a-z])(\d{1,2})(?![a-z0-9])", re.IGNORECASE)
_LEICA = re.compile(r"(?<![A-Za-z0-9])(A[A-F]|[A-Z])[/ _](\d{1,2})[/ _]R(\d+)(?![A-Za-z0-9])")
"""Row, column and region."""
_LEICA_EXPORT = re.compile(r"TileScan|_Merged|_ch\d\d(?!\d)")
_REGION = re.compile(r"/R\d+(?![A-Za-z0-9])")
_ROW_AND_COLUMN = re.compile(r"(?<![A-Za-z0-9])(A[A-F]|[A-Z])/(\d{1,2})(?![A-Za-z0-9])")
_SPLIT_CHANNEL = re.compile(r"(?:(?:MAX|AVG|SUM)_)?(C\d)-")
"""How ImageJ begins the name of one channel of an image."""


@dataclass
class _Place:
    """What stands at one word's position, over all the names."""

    letters: set[str] = field(default_factory=set)
    numbers: set[int] = field(default_factory=set)
    count: int = 0

    @property
    def holds_rows(self) -> bool:
        """A counter keeps its letter from name to name, and a row does not. `T01` and `Z01` may both count."""
        return len(self.letters) > 1 and not self.letters <= COUNTERS

    @property
    def holds_far_rows(self) -> bool:
        """Whether it holds the rows past P of a 1,536-well plate."""
        return self.holds_rows and sum(letter > "P" for letter in self.letters) > 1

    @property
    def is_constant(self) -> bool:
        """As the cell line is in `B16_A1` and `B16_B2`."""
        return self.count > 1 and len(self.letters) == len(self.numbers) == 1

    @property
    def leaves_the_plate(self) -> bool:
        """Whether it counts from 0, or on past the last column of any plate."""
        is_off_plate = {0, 1} <= self.numbers or {COLUMNS, COLUMNS + 1} <= self.numbers
        return is_off_plate and len(self.letters) == 1 and self.letters <= COUNTERS | _EITHER

    @property
    def may_count(self) -> bool:
        """Whether it runs as fields and channels do: `F01`, `F02` and so on."""
        is_channel = self.letters == {"C"} and max(self.numbers) <= _MOST_CHANNELS
        return {1, 2} <= self.numbers and (is_channel or self.letters in ({"F"}, {"M"}, {"P"}))


@dataclass(frozen=True, eq=False)
class _Token:
    """A word such as `B03`."""

    letter: str
    digits: str
    start: int
    """Where it starts in the last part of its name."""
    place: _Place

    @property
    def well(self) -> str:
        return (well_at(self.letter, self.digits) or "") if len(self.digits) <= 2 else ""

    @property
    def is_padded(self) -> bool:
        return len(self.digits) == 2

    @property
    def is_plain(self) -> bool:
        """Whether its letter is not used to count anything."""
        return self.letter not in COUNTERS | _EITHER

    @property
    def is_among_wells(self) -> bool:
        return self.place.holds_far_rows if self.letter in COUNTERS else self.place.holds_rows

    @property
    def may_be_well(self) -> bool:
        """Past row P, a column of one digit is a well only among the wells of so large a plate."""
        is_written_as_one = self.is_padded or self.letter <= "P" or self.place.holds_far_rows
        return bool(self.well) and is_written_as_one and not self.place.leaves_the_plate


def wells_in_names(names: Iterable[str]) -> dict[str, str]:
    """The well of each name, or "". A name is a path without its extension, and its last part is searched.

    >>> list(wells_in_names(["B2_T01", "a_b_F01", "B/3/R10", "A01_to_H12"]).values())
    ['B02', 'F01', 'B03', '']
    """
    return {name: _well(name, tokens) for name, tokens in _tokens(names).items()}


def well_in_name(name: str) -> str | None:
    """The well of a name that stands alone."""
    return wells_in_names([name])[name] or None


def wells_of_positions(names: list[str]) -> list[str | None]:
    """Of the positions inside one file. Any part of a name such as `Scan/B3/R10` may give the well, but its region."""
    flat = [_ROW_AND_COLUMN.sub(r"well \1\2", _REGION.sub("", name)).replace("/", " ") for name in names]
    wells = wells_in_names(flat)
    return [wells[name] or None for name in flat]


def possible_wells(name: str) -> set[str]:
    """Every well that a name could be read as."""
    return {_labelled(name), *(token.well for token in _tokens([name])[name] if token.may_be_well)} - {""}


def region_in_name(name: str, well: str) -> str:
    """The `10` of Leica's `B/3/R10`, if that is where the name's `well` comes from. Otherwise ""."""
    found = _LEICA.search(name)
    return str(int(found[3])) if found and _is_leicas(found) and well_at(found[1], found[2]) == well else ""


def _tokens(names: Iterable[str]) -> dict[str, list[_Token]]:
    places: dict[tuple[int, int], _Place] = defaultdict(_Place)
    tokens: dict[str, list[_Token]] = {name: [] for name in names}
    for name, its in tokens.items():
        words = list(_WORD.finditer(name.rpartition("/")[2]))
        for index, word in enumerate(words):
            if found := _TOKEN.fullmatch(word[0]):
                place = places[_position(index, len(words))]
                token = _Token(found[1], found[2], word.start(), place)
                its.append(token)
                place.numbers.add(int(token.digits))
                place.count += 1
                if token.well:
                    place.letters.add(token.letter)
    return tokens


def _position(index: int, words: int) -> tuple[int, int]:
    """How many words come before and after. The first and last words line up however long a treatment's name is."""
    before, after = index, words - 1 - index
    return (before, after) if before and after else (min(before, 1), min(after, 1))


def _labelled(name: str) -> str:
    """The well of `Well B3`, but not of `96-well_P1`."""
    found = _LABELLED.search(_PLATE_SIZE.sub("", name.rpartition("/")[2]))
    return (well_at(found[1], found[2]) or "") if found else ""


def _well(name: str, tokens: list[_Token]) -> str:
    if well := _labelled(name):
        return well
    candidates = [token for token in tokens if token.may_be_well]
    leica = _LEICA.search(name)
    if leica and all(token.letter in COUNTERS and not token.is_among_wells for token in candidates):
        if _is_leicas(leica):
            return well_at(leica[1], leica[2]) or ""
        # `Donor_A_1_R10` is no well, whether its `R10` is a region or a replicate.
        candidates = [token for token in candidates if (token.letter, token.digits) != ("R", leica[3])]
    return _chosen(name, candidates) if candidates else ""


def _is_leicas(found: re.Match[str]) -> bool:
    """People write `A_1_R2` too, so without slashes the name needs another sign of Leica's software."""
    return found[0].count("/") == 2 or bool(_LEICA_EXPORT.search(found.string))


def _chosen(name: str, candidates: list[_Token]) -> str:
    """Of one name's words that may be wells, the one that is."""
    evident = [
        token
        for token in candidates
        if token.is_among_wells or (token.is_plain and token.is_padded and not token.place.is_constant)
    ]
    if evident:
        return _only(_prefer(evident, lambda token: token.is_padded))
    left = _without_counters(name, candidates)
    first = left[0]
    if _follows_counter(first, candidates):
        return ""
    # Counters follow the well, so `B2_C1` is B02 and `C03_F1` is C03. In `B2_C01` and `D3_C1` neither is likelier.
    if first.is_padded:
        return _only([token for token in left if token.is_padded])
    if first.is_plain:
        return _only([token for token in left if token.is_padded or token.is_plain])
    return _only(left)


def _without_counters(name: str, candidates: list[_Token]) -> list[_Token]:
    """Sets aside what may count something else, the surest signs first, for as long as a word is left."""
    split = _SPLIT_CHANNEL.match(name.rpartition("/")[2])
    starts_as_plate = candidates[0].letter == "P" and not candidates[0].is_padded  # `P1_C03` is on plate 1.
    left = _prefer(candidates, lambda token: not (starts_as_plate and token is candidates[0]))
    left = _prefer(left, lambda token: token.letter not in COUNTERS)
    left = _prefer(left, lambda token: not _follows_counter(token, candidates))
    left = _prefer(left, lambda token: len(token.place.letters) > 1)
    left = _prefer(left, lambda token: not (split and token.start == split.start(1)))
    if left[0].is_plain and len(left[0].place.numbers) > 1:  # Wells of one row, as `B2_F01` and `B3_F02` are.
        left = _prefer(left, lambda token: not token.place.may_count)
    return _prefer(left, lambda token: token.is_plain and token.is_padded)


def _follows_counter(token: _Token, candidates: list[_Token]) -> bool:
    """As the `C01` of `T01_Z05_C01` does, which may be three counters."""
    return token.letter in _EITHER and any(
        other.letter in COUNTERS and other.start < token.start for other in candidates
    )


def _prefer(tokens: list[_Token], is_likely: Callable[[_Token], bool]) -> list[_Token]:
    """Never rules them all out."""
    return list(filter(is_likely, tokens)) or tokens


def _only(tokens: list[_Token]) -> str:
    wells = {token.well for token in tokens}
    return wells.pop() if len(wells) == 1 else ""
