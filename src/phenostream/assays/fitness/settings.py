"""What a user can choose about `fitness`."""

from dataclasses import dataclass
from typing import Annotated

from phenostream.assays.counting.settings import CountingSettings
from phenostream.assays.options import Option


@dataclass(frozen=True, kw_only=True)
class FitnessSettings(CountingSettings):
    focal: Annotated[str, Option("The class whose share is wanted.", "CLASS", analysis_only=True)]
