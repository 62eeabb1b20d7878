"""An assay in a package of its own: how many of each image's objects are bright."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from annotated_types import Gt

from phenostream import stages
from phenostream.assays import Assay, ModelOption, Option, Run, Settings, Step
from phenostream.data.results import Part, Rows, Summary, Table
from phenostream.data.schemas import Schema, fields_schema

FIELDS = fields_schema({"bright": "int64"})
OBJECTS = Schema("objects.parquet", {"field": "string", "object": "int32", "area": "float32", "mean": "float32"})


@dataclass(frozen=True, kw_only=True)
class BrightnessSettings(Settings):
    least_area: Annotated[int, Gt(0), Option("Smaller objects are left out.", "PIXELS")] = 1
    level: Annotated[float, Option("A bright object's mean is above this.", "COUNTS", analysis_only=True)] = 1000


def measure(given, recipe):
    objects = stages.segment(given.field, recipe.models["model"])
    objects = stages.measure_features(objects[objects["area"] >= recipe.settings.least_area], given.field)
    if len(objects):
        objects = objects.with_columns(mean=objects[f"Nuclei_Intensity_MeanIntensity_{given.field.channel_names[0]}"])
    return given.with_objects(objects)


class Brightness(Assay[BrightnessSettings, None]):
    """Count each image's bright objects."""

    name = "brightness"
    settings = BrightnessSettings
    models = (ModelOption("model", "The detector.", required=True),)

    def route(self):
        return (Step("detection", measure, models=("model",)),)

    def tables(self):
        return FIELDS, OBJECTS

    def analyse(self, run: Run[BrightnessSettings, None]) -> Iterator[Part]:
        bright = {}
        for record, result in run.measured():
            objects = result.objects
            yield Rows(OBJECTS, {"field": record.source.field, **OBJECTS.select(objects.to_columns())})
            bright[record.source.field] = int((objects["mean"] > run.settings.level).sum()) if len(objects) else 0
        fields = run.field_table()
        yield Table(FIELDS, fields.assign(bright=fields["field"].map(bright)))
        yield Summary({"bright": sum(bright.values())})
