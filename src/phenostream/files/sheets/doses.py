"""A column of doses as people type them: decimal commas, thousands separators, and units."""

import math
import re

from phenostream.data.errors import InputError

_DOSE = re.compile(r"\+?(\d[\d.,'\u2019 \u00a0\u202f]*|[.,]\d+)([eE][-+]?\d+)?\s*([^\d\s.,\uff0e\uff0c-].*)?")
_NO_DOSE = {"", "-", "–", "na", "n/a", "#n/a", "nan", "none", "null"}
_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
_SCALED = re.compile(r"([fpnuµμm]?)(m|g/ml)", re.IGNORECASE)
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def parse_doses(cells: list[tuple[str, str, str]]) -> list[tuple[float | None, str]]:
    """From (where, text, the unit stated apart from it) to (dose, unit), with comparable units made the same."""
    parts = []
    for where, text, _ in cells:
        match = _DOSE.fullmatch(text)
        if not match and text.lower() not in _NO_DOSE:
            raise InputError(f"{where}: the dose {text!r} is not a number of zero or more")
        parts.append((re.sub(r"[^\d.,]", "", match[1]), match[2] or "", match[3] or "") if match else ("", "", ""))
    marks = {_decimal_mark(digits) for digits, _, _ in parts if not _EITHER.fullmatch(digits)} - {""}

    doses: list[tuple[float | None, str]] = []
    common: dict[str, tuple[float, str]] = {}
    for (where, text, stated), (digits, exponent, unit) in zip(cells, parts, strict=True):
        if not digits:
            doses.append((None, ""))
            continue
        dose, unit = _number(where, text, digits, exponent, marks), unit or stated
        if scaled := _SCALED.fullmatch(unit):
            scale = _PREFIXES[scaled[1].lower()]
            target, unit = common.setdefault(scaled[2].lower(), (scale, unit))
            dose = float(f"{dose * scale / target:.12g}")
        doses.append((dose, unit))
    return doses


def _decimal_mark(digits: str) -> str:
    marks = re.findall("[.,]", digits)
    if not marks:
        return ""
    return marks[-1] if marks.count(marks[-1]) == 1 else {".": ",", ",": "."}[marks[-1]]


def _number(where: str, text: str, digits: str, exponent: str, marks: set[str]) -> float:
    mark = _decimal_mark(digits)
    if _EITHER.fullmatch(digits) and not exponent:
        if len(marks) == 1:
            (mark,) = marks
        elif mark == "," or marks:
            plain = re.sub("[.,]", "", digits)
            raise InputError(f"{where}: the dose {text!r} may mean {plain} or {int(plain) / 1000}; write one of those")
    whole, _, fraction = digits.partition(mark or " ")
    if re.fullmatch(r"\d*|\d{1,3}([.,]\d{3})+", whole) and re.fullmatch(r"\d*", fraction):
        number = float(f"{re.sub('[.,]', '', whole)}.{fraction}{exponent}")
        if math.isfinite(number):
            return number
    raise InputError(f"{where}: the dose {text!r} is not a number")
