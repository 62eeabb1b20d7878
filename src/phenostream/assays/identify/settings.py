"""What a user can choose about `identify`."""

from dataclasses import dataclass
from typing import Annotated, Literal

from phenostream.assays.options import Option, Settings


@dataclass(frozen=True, kw_only=True)
class IdentifySettings(Settings):
    specimen: Annotated[
        Literal["image", "folder"], Option("What gets one call.", "image|folder", "image or folder", analysis_only=True)
    ] = "image"
    all_patches: Annotated[bool, Option("Read on after the verdict is settled.")] = False
