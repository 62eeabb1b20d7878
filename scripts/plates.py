"""Screening fields that are already measured, with no files, so that many plates can be made from a few of them."""

from phenostream import stages
from phenostream.assays import Recipe
from phenostream.assays.screen.basis import choose_basis
from phenostream.assays.screen.plate import group_plates
from phenostream.assays.screen.quality import describe_scoring, plate_quality
from phenostream.assays.screen.route import measure
from phenostream.assays.screen.scoring import score_plate
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.assays.screen.wells import baseline, scored_row, well_table
from phenostream.data.channels import Channel
from phenostream.data.field import Field
from phenostream.data.field_result import FieldResult
from phenostream.data.records import Record
from phenostream.data.sources import FieldSource
from phenostream.data.wells import well_name
from phenostream.files.sheets.platemap import Well


def measured(pixels, detector="nuclei", flat=None):
    """`pixels` is (DNA and perhaps GFP, y, x)."""
    field = Field(pixels, (Channel("DNA"), Channel("GFP"))[: len(pixels)])
    return measure(
        FieldResult.of(stages.survey_field(field, flat=flat)), Recipe("screen", ScreenSettings(detector=detector))
    )


def by_column(controls, samples, rows=8):
    """A layout in which the negative controls come first. Each sample is (treatment, field), or has a dose too."""
    entries = [("negative", "", None, field) for field in controls]
    entries += [("positive" * (name == "positive"), name, *(dose or [None]), field) for name, field, *dose in samples]
    return {well_name(index % rows, index // rows): entry for index, entry in enumerate(entries)}


def screen_layout(layout):
    """The table of wells, by name, and the plate's description. `layout` gives (control, treatment, dose, field)."""
    platemap = [Well("P", name, *entry[:3]) for name, entry in layout.items()]
    fields = {name: entry[3] for name, entry in layout.items()}
    records = [Record(FieldSource(name, (), "P", name), field.outcome, name) for name, field in fields.items()]
    (plate,) = group_plates(records, platemap)
    scored = score_plate(plate, choose_basis(plate, fields.get, ScreenSettings(), None), fields.get)
    baselines = {"P": found} if (found := baseline(scored)) else {}
    wells = well_table([scored_row(scored, well) for well in plate.wells], baselines, 0.05)
    description = describe_scoring(scored)
    return wells.set_index("Metadata_Well"), description | plate_quality(wells, description["note"])
