"""A column of doses as people type them: decimal commas, thousands separators, and units."""

import math
import re
from typing import NamedTuple

from phenostream.data.errors import InputError

_DOSE = re.compile(r"\+?(\d[\d.,'\u2019 \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s*([^\d\s.,\uff0e\uff0c-].*)?")
_NO_DOSE = {"", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null"}
_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
_SCALED = re.compile(r"([fpnuµμm]?)(m|g/ml)", re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""In `1,250` the mark may be a decimal one or a thousands separator."""


class _Typed(NamedTuple):
    """The parts of a dose such as `1,5e-3 mM`. All are empty where a cell holds no dose."""

    digits: str = ""
    exponent: str = ""
    unit: str = ""


def parse_doses(cells: list[tuple[str, str, str]]) -> list[tuple[float | None, str]]:
    """From (where, text, the unit stated apart from it) to (dose, unit). A cell without a dose gives (None, "").

    Molar doses are converted to the first molar unit in the column, and masses in a millilitre likewise. The column as
    a whole decides whether the comma in `1,250` is a decimal mark.
    """
    parts = [_split(where, text) for where, text, _ in cells]
    column_marks = {_decimal_mark(typed.digits) for typed in parts if not _AMBIGUOUS.fullmatch(typed.digits)} - {""}

    doses: list[tuple[float | None, str]] = []
    first_units: dict[str, tuple[float, str]] = {}
    for (where, text, stated_unit), typed in zip(cells, parts, strict=True):
        if not typed.digits:
            doses.append((None, ""))
            continue
        dose = _number(where, text, typed, column_marks)
        unit = typed.unit or stated_unit
        scaled = _SCALED.fullmatch(unit)
        if scaled:
            prefix, base_unit = scaled.groups()
            scale = _PREFIXES[prefix.lower()]
            first_scale, unit = first_units.setdefault(base_unit.lower(), (scale, unit))
            # Rounded, so that 100 nM and 0.1 µM are the same dose.
            dose = float(f"{dose * scale / first_scale:.12g}")
        doses.append((dose, unit))
    return doses


def _split(where: str, text: str) -> _Typed:
    match = _DOSE.fullmatch(text)
    if match:
        number, exponent, unit = match.groups(default="")
        return _Typed(re.sub(r"[^\d.,]", "", number), exponent, unit)
    if text.lower() in _NO_DOSE:
        return _Typed()
    raise InputError(f"{where}: the dose {text!r} is not a number of zero or more")


def _decimal_mark(digits: str) -> str:
    """The last mark, unless it is repeated: it then separates thousands, and the decimal mark is the other one."""
    marks = re.findall("[.,]", digits)
    if not marks:
        return ""
    last = marks[-1]
    if marks.count(last) == 1:
        return last
    return "," if last == "." else "."


def _number(where: str, text: str, typed: _Typed, column_marks: set[str]) -> float:
    """`column_marks` are the decimal marks that the column's unambiguous doses use."""
    mark = _decimal_mark(typed.digits)
    if _AMBIGUOUS.fullmatch(typed.digits) and not typed.exponent:
        if len(column_marks) == 1:
            (mark,) = column_marks
        elif mark == "," or column_marks:
            plain = re.sub("[.,]", "", typed.digits)
            raise InputError(f"{where}: the dose {text!r} may mean {plain} or {int(plain) / 1000}; write one of those")
    whole, _, fraction = typed.digits.partition(mark or " ")
    if re.fullmatch(r"\d*|\d{1,3}([.,]\d{3})+", whole) and re.fullmatch(r"\d*", fraction):
        whole = re.sub("[.,]", "", whole)
        number = float(f"{whole}.{fraction}{typed.exponent}")
        if math.isfinite(number):
            return number
    raise InputError(f"{where}: the dose {text!r} is not a number")
