"""The options that every assay takes: where and how it runs, which changes no result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from annotated_types import Ge

from phenostream.assays.options import Option, Validated

_PATTERN_HELP = (
    "For file names that fit no known instrument. Named groups: plate, well (or row and column), site, channel, z, "
    "time."
)


@dataclass(frozen=True, kw_only=True)
class RunOptions(Validated):
    __pydantic_config__: ClassVar = {"extra": "forbid"}  # `idle` may be infinite.

    out: Annotated[Path | None, Option("Where the results go.", "DIR", "a folder's path")] = Path("results")
    pattern: Annotated[str | None, Option(_PATTERN_HELP, "REGEX")] = None
    threads: Annotated[int | None, Ge(1), Option("Default: every usable core.", "N", "1 or more")] = None
    device: Annotated[str, Option("Where models run.", "cpu|cuda")] = "cpu"
    watch: Annotated[bool, Option("Follow the folder as it fills. Ctrl-C ends the run.")] = False
    idle: Annotated[float, Option("With --watch, end after this long with no new file.", "SECONDS")] = 600
    server: Annotated[str | None, Option("Run on this server, with the token in PHENOSTREAM_TOKEN.", "ADDRESS")] = None
