"""What a channel's name says of its stain, and whether two names mean the same."""

import re
from dataclasses import dataclass
from functools import lru_cache

DNA, TRANSMITTED = "DNA", "transmitted light"
_SYNONYMS = {
    DNA: r"dapi|hoechst|draq|h2b|(?<![a-z])(dna|nuclei|nucleus|nuclear)(?![a-z])",
    TRANSMITTED: r"phase( ?contrast)?|bright ?field|t ?pmt"
    r"|(?<![a-z])(trans(mi[a-z]+)?|dic|ph(?!3)|bf|tl|td(?! ?tom))(?![a-z])",
    "CFP": r"e?cfp",
    "GFP": r"e?gfp|fitc|(alexa ?(fluor)?|af) ?488",
    "YFP": r"e?yfp",
    "RFP": r"(m ?)?(rfp|cherry)|ds ?red|td ?tomato|tritc|(texas|tx) ?red|cy ?3|(alexa ?(fluor)?|af) ?(546|555|568|594)",
    "Cy5": r"cy ?5|(alexa ?(fluor)?|af) ?647",
}
"""Each stain, with its other names and the dyes that are seen through the same filters."""
_FILLER = re.compile(
    r"(?<![a-z])(channel|chan|ch ?s?|[cdtw](?= ?\d)|orig|raw|image|img|default|unnamed|untitled|camera|mono|intensity"
    r"|confocal|widefield|fluorescence|light|nm|red|green|blue|cyan|magenta|yellow|white|gr[ae]ys?)(?![a-z]) ?\d*"
)
"""Words that number a channel or give its colour on screen, and say nothing of what was stained."""
_WAVELENGTH = re.compile(r"(?<=[a-z]{3})[3-7]\d\d$")


@dataclass(frozen=True)
class Stain:
    """`Tubulin-EGFP` has the dye `GFP` and the target `tubulin`. `Ch2` and `Green` have neither."""

    dyes: frozenset[str]
    target: str

    @property
    def is_named(self) -> bool:
        return bool(self.dyes or self.target)

    def is_like(self, other: "Stain") -> bool:
        """`GFP` is like `Tubulin-GFP`, and so is `Tubulin`; `Actin-GFP` is not."""
        shared = self.dyes & other.dyes
        if self.target and other.target and not shared & {DNA, TRANSMITTED}:
            return self.target == other.target
        return bool(shared)


@lru_cache(maxsize=1024)
def stain_of(name: str) -> Stain:
    """Case and punctuation do not matter. Letters and digits may be run together, as in `OrigDNA`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+", " ", name[:200]).casefold()
    dyes = frozenset(dye for dye, synonyms in _SYNONYMS.items() if re.search(synonyms, words))
    for dye in sorted(dyes):
        words = re.sub(rf"({_SYNONYMS[dye]}) ?\d*", " ", words)
    # A number on its own is a position or a wavelength. In `CD4` it is part of the name.
    target = [word for word in _FILLER.sub(" ", words).split() if not word.isdecimal()]
    return Stain(dyes, _WAVELENGTH.sub("", "".join(target)))
