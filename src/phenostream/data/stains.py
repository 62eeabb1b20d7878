"""What a channel's name says of its stain, and whether two names mean the same."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

DNA, TRANSMITTED = "DNA", "transmitted light"
_VARIANT = r"((?<![a-z])(m|sf|ac|em|tag|turbo) ?)?e?"
"""Of a fluorescent protein, as in `mEGFP`."""
_SYNONYMS = {
    DNA: r"dapi|hoechst|draq|h2b|(?<![a-z])(dna|nuclei|nucleus|nuclear)(?![a-z])",
    TRANSMITTED: r"phase( ?contrast)?|bright ?field|t ?pmt"
    r"|(?<![a-z])(trans(mi[a-z]+)?|dic|ph(?!3)|bf|tl|td(?! ?tom))(?![a-z])",
    # These come before the shorter names that they contain.
    "Cy3.5": r"cy ?3 ?5(?!\d)",
    "Cy5.5": r"cy ?5 ?5(?!\d)",
    "iRFP": r"(?<![a-z])m?i ?rfp",
    "CFP": rf"{_VARIANT}cfp",
    "GFP": rf"{_VARIANT}gfp|fitc",
    "YFP": rf"{_VARIANT}yfp",
    "RFP": rf"{_VARIANT}rfp|m ?rfp|(m ?)?cherry|ds ?red|td ?tomato|tritc|(texas|tx) ?red|cy ?3",
    "Cy5": r"cy ?5",
    "Cy7": r"cy ?7",
}
"""Each stain, with its other names and the dyes that are seen through the same filters."""
_NUMBERED_DYE = re.compile(r"(?:alexa ?(?:fluor)?(?: ?plus)?|af|^a|atto|opal|dy ?light) ?([3-8]\d\d)(?:n(?![a-z]))?")
_NUMBERED_LIKE = {"GFP": range(488, 489), "RFP": range(546, 595), "Cy5": range(633, 648)}
"""The numbers of the dyes, such as Alexa 568, that are seen through each stain's filters."""
_BANDS_NM = {
    "CFP": range(400, 510),
    "GFP": range(440, 550),
    "YFP": range(480, 580),
    "RFP": range(520, 660),
    "Cy5": range(590, 750),
}
"""From the shortest light that excites it to the longest at which it is usually seen. A name may give either."""
_SAME_DYE_NM = 15
_SAME_LIGHT_NM = 25
"""Alexa 555 stands in for Alexa 568, but not Opal 520 for Opal 540. Lamps and lasers for one dye differ by more."""

_ACRONYM = re.compile(r"[CGRY]FP|DAPI|FITC|TRITC")
"""Its last letter does not start the next word, as in `GFPtubulin`."""
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")
_COLOUR = re.compile(r"(?<![a-z])((?:far|deep) ?red|red|orange|green|blue)(?![a-z])")
_FILLER = re.compile(
    r"(?<![a-z])(channel|chan|ch ?s?|[cdtw](?= ?\d)|orig|raw|default|camera|mono|intensity|anti|confocal|widefield"
    r"|fluorescence|light|laser|led|ex|em|nm|cyan|magenta|yellow|white|gr[ae]ys?)(?![a-z])( ?\d\d?(?!\d))?"
    r"|(?<![a-z])(image|img|unnamed|untitled)(?![a-z]) ?\d*"
    r"|^0?\d(?!\d)"
)
"""Words that number a channel or give its colour on screen, and say nothing of what was stained."""
_WAVELENGTH = re.compile(r"(?<!cd)(?<!cd )(?:3[5-9]\d|[4-7]\d\d|8[0-4]\d)(?=(?:[4-7]\d\d)?(?!\d))")
"""It may be run together with another number, as in `Ki67488`. `CD366` is an antigen."""


@dataclass(frozen=True)
class Stain:
    """`Tubulin-EGFP` has the dye `GFP` and the target `tubulin`. `Ch2`, `488` and `Green` have neither.

    The rest tells like names apart, and counts only where both names have it.
    """

    dyes: frozenset[str]
    target: str
    number: str
    """The 3 of `Caspase-3`."""
    wavelengths_nm: frozenset[int]
    colour: str

    @property
    def is_named(self) -> bool:
        return bool(self.dyes or self.target)

    @property
    def is_only_light(self) -> bool:
        """Whether it gives a wavelength or a colour, and no stain."""
        return not self.is_named and bool(self.wavelengths_nm or self.colour)

    def is_like(self, other: "Stain") -> bool:
        """`GFP` is like `Tubulin-GFP`, and so is `Tubulin`; `Actin-GFP` and `Tubulin-RFP` are not."""
        if self.is_only_light and other.is_only_light:
            both_measured = bool(self.wavelengths_nm and other.wavelengths_nm)
            same_colour = self.colour != "" and self.colour == other.colour
            return (both_measured or same_colour) and not self.has_other_light(other)
        shared = self.dyes & other.dyes
        if self._fluorophores and other._fluorophores and self._fluorophores.isdisjoint(other._fluorophores):
            return False
        if shared & {DNA, TRANSMITTED}:
            return True
        if self.has_other_light(other):
            return False
        if self.target and other.target:
            return self.target == other.target and not _differ(self.number, other.number)
        # `H2B-GFP` has a target too, so it is not like `Tubulin-GFP`.
        either_stains_dna = DNA in self.dyes or DNA in other.dyes
        if either_stains_dna and (self.target or other.target):
            return False
        return bool(shared)

    def has_other_light(self, other: "Stain") -> bool:
        """Whether a wavelength or a colour in the names shows that they are different channels."""
        if self.wavelengths_nm and other.wavelengths_nm:
            nearest = min(abs(own - theirs) for own, theirs in product(self.wavelengths_nm, other.wavelengths_nm))
            tolerance = _SAME_DYE_NM if self.is_named and other.is_named else _SAME_LIGHT_NM
            return nearest > tolerance
        if self._is_out_of_band(other) or other._is_out_of_band(self):
            return True
        # Beside a dye, a colour may be the lamp's: `Blue - FITC`.
        return not (self.dyes or other.dyes) and _differ(self.colour, other.colour)

    @property
    def _fluorophores(self) -> frozenset[str]:
        return self.dyes - {DNA, TRANSMITTED}

    def _is_out_of_band(self, other: "Stain") -> bool:
        """Whether the other's dye neither takes up nor gives off light of these wavelengths."""
        known_dyes = other.dyes & _BANDS_NM.keys()
        fits = [wavelength in _BANDS_NM[dye] for wavelength, dye in product(self.wavelengths_nm, known_dyes)]
        return bool(fits) and not any(fits)


@lru_cache(maxsize=1024)
def stain_of(name: str) -> Stain:
    """What a channel's name says, whatever its case and punctuation. Words may be run together, as in `OrigDNA`.

    The dyes, the colour and the wavelengths are taken out of the name in turn, and the letters left are the target.
    """
    spaced = _ACRONYM.sub(r"\g<0> ", name[:200])
    words = _WORD_BREAK.sub(" ", spaced).casefold()

    dye_numbers = frozenset(map(int, _NUMBERED_DYE.findall(words)))
    dyes = set(map(_numbered_dye, dye_numbers))
    words = _NUMBERED_DYE.sub(" ", words)
    for dye, synonyms in _SYNONYMS.items():
        words, found = re.subn(rf"({synonyms}) ?\d*", " ", words)
        if found:
            dyes.add(dye)

    colour = "".join(_COLOUR.findall(words)).replace(" ", "").replace("deep", "far")
    words = _COLOUR.sub(" ", words)
    words = _FILLER.sub(" ", words)

    # Beside a dye, a wavelength tells only which laser or filter the microscope has.
    wavelengths = dye_numbers if dyes else frozenset(map(int, _WAVELENGTH.findall(words)))
    words = _WAVELENGTH.sub(" ", words)

    target = re.sub(r"[\d ]", "", words)
    number = re.sub(r"\D", "", words)
    return Stain(frozenset(dyes), target, number, wavelengths, colour)


def _numbered_dye(number: int) -> str:
    return next((dye for dye, numbers in _NUMBERED_LIKE.items() if number in numbers), f"dye {number}")


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one != other
