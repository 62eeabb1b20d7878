"""A plate: its map, and its fields after quality control."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from phenostream.assays.screen.position import Layout
from phenostream.assays.screen.qc import check_plate
from phenostream.assays.screen.reference import FEWEST_CELLS_IN_A_WELL
from phenostream.data.records import Record
from phenostream.files.sheets.platemap import Well
from phenostream.files.sheets.plates import lay_out


@dataclass(frozen=True)
class Plate:
    """One plate of a screen. `wells` has the plate map's entry for each well, by name."""

    name: str
    wells: dict[str, Well]
    records: dict[str, list[Record]]
    """By well, after QC. Fields whose well is unknown are under the empty name."""

    @classmethod
    def of(cls, name: str, wells: dict[str, Well], records: list[Record]) -> "Plate":
        by_well = defaultdict(list)
        for record in records:
            by_well[record.source.well].append(record)
        return cls(name, wells, dict(by_well))

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.wells)

    @cached_property
    def nuclei(self) -> str:
        """The DNA channel's name."""
        return next((record.outcome.nuclei for well in self.wells for record in self.scorable(well)), "")

    def scorable(self, well: str) -> list[Record]:
        return [record for record in self.records.get(well, ()) if record.is_scorable]

    def cells(self, well: str) -> int:
        """The number of whole cells in the well's scorable fields."""
        return sum(record.outcome.whole_cells for record in self.scorable(well))

    def fields_seen(self, well: str) -> float:
        """The area in which its cells were counted, in fields. The part under an artefact does not count."""
        return sum(1 - (record.outcome.artefact or 0) for record in self.records.get(well, ()) if record.counts)

    @property
    def usable_controls(self) -> list[str]:
        """The negative control wells that have enough cells."""
        negatives = (name for name, well in self.wells.items() if well.control == "negative")
        return [well for well in negatives if self.cells(well) >= FEWEST_CELLS_IN_A_WELL]


def group_plates(records: list[Record], platemap: list[Well]) -> list[Plate]:
    """The plates in order, each with its fields in order and checked."""
    by_plate = defaultdict(list)
    for record in sorted(records, key=lambda record: record.source.field):
        by_plate[record.source.plate].append(record)
    layout = lay_out(platemap, {(record.source.plate, record.source.well) for record in records})
    return [Plate.of(name, layout.get(name, {}), check_plate(by_plate[name])) for name in layout | by_plate]
