"""Where a field's pixels are."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    """A file. Parts with the same channel are the planes of a Z-stack."""

    file: str
    channel: str = ""
    """Empty if the file holds all the field's channels."""


@dataclass(frozen=True)
class FieldSource:
    field: str
    """Unique in a run, and the name of its mask."""
    parts: tuple[Part, ...]
    plate: str = ""
    well: str = ""
    site: str = ""
    time: str = ""
    series: int | None = None
    frame: int | None = None
    """`series` and `frame` pick one field out of files that hold several."""
    problem: str = ""
    """Why it is already known that the field cannot be read."""
    companions: tuple[str, ...] = ()
    """Further files that the first one's metadata draws on."""
    pixel_size_um: float | None = None
    """From the instrument's index, which outranks the files' own metadata."""

    @property
    def files(self) -> list[str]:
        return [*(part.file for part in self.parts), *self.companions]

    @property
    def file(self) -> str:
        return self.parts[0].file

    @property
    def place(self) -> dict[str, str]:
        """Its plate, well, site and time, under their columns' names."""
        return {f"Metadata_{part.title()}": getattr(self, part) for part in ("plate", "well", "site", "time")}

    @property
    def name(self) -> str:
        """What a person would call it: its file, unless that holds other fields too."""
        return self.file if self.series is None else self.field
