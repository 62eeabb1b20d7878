"""Checking, before any work, that a screen's images and plate map fit together."""

from collections import Counter
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from phenostream.assays import Recipe
from phenostream.assays.screen.reference import FEWEST_WELLS, saved_reference
from phenostream.assays.screen.route import check_channels, flat_field
from phenostream.assays.screen.settings import ScreenSettings
from phenostream.data.channels import nuclei_channel
from phenostream.data.errors import InputError
from phenostream.data.field import Field
from phenostream.data.sources import FieldSource
from phenostream.files.discovery import Inventory
from phenostream.files.fields import read_field
from phenostream.files.sheets.platemap import PlateMap
from phenostream.files.sheets.plates import check_no_well_is_lost, lay_out, match_plates
from phenostream.stages.anomaly.model import CellModelSpec
from phenostream.stages.classification.spec import ClassifierSpec
from phenostream.stages.detection.spec import DetectorSpec
from phenostream.stages.tiling.survey import check_flat_field

_WELLS_OF_ARRAYS = (
    "cannot tell the arrays' wells; give a dict such as {'A01': array}, or a DataFrame with a row and a `well` for each"
)
_PATTERN_HINT = r"give --pattern, such as '(?P<well>[A-P]\d+)_s(?P<site>\d+)_(?P<channel>\w+)'"


def check(recipe: Recipe[ScreenSettings], platemap: PlateMap) -> None:
    """That each model is of the right kind, and that the map has enough controls if there is no reference."""
    if "features" in recipe.models and CellModelSpec.of(recipe.models["features"]).task == "gan":
        raise InputError("--features takes a model from `train autoencoder` or `train novelty`")
    if "classifier" in recipe.models and not ClassifierSpec.of(recipe.models["classifier"]).crop:
        raise InputError("--classifier must be trained on crops of single cells")
    if own := recipe.models.get("detector"):
        spec = DetectorSpec.of(own)
        if not (spec.masks and spec.finds_its_scale and len(spec.channels) == 1):
            raise InputError("--detector must be a model of one class and one channel, trained with masks")
    if not saved_reference(recipe) and "reference" not in recipe.on_server:
        _check_controls(platemap)


def plan(inventory: Inventory, recipe: Recipe[ScreenSettings], platemap: PlateMap, is_whole: bool) -> Inventory:
    """The fields that have a well, under the map's names for their plates."""
    fields, unused = _place_fields(inventory, platemap, is_whole)
    if is_whole:
        if "reference" not in recipe.roles:
            _check_controls(platemap, fields)
        for sample in _sample_fields(inventory, fields, recipe):
            if (flat := flat_field(recipe)) is not None:
                check_flat_field(flat, sample.pixels)
    return replace(inventory, fields=fields, unused=unused)


def place(source: FieldSource, platemap: PlateMap) -> str:
    """The map's plate to which a field that reaches a server on its own belongs."""
    if not source.well:
        raise InputError(f"cannot tell the well from the name {source.file}; give it with the field")
    listed = {well.plate for well in platemap} - {""}
    if not listed or source.plate in listed:
        return source.plate or "plate"
    if len(listed) == 1 and not source.plate:
        return listed.pop()
    raise InputError(
        f"the plate {source.plate!r} is not in the plate map; give one of: {', '.join(sorted(listed)[:8])}"
    )


def _place_fields(inventory: Inventory, platemap: PlateMap, is_whole: bool) -> tuple[list[FieldSource], dict[str, str]]:
    """The fields that have a well, under the map's plate names, and the files that are not used."""
    placed = [field for field in inventory.fields if field.well]
    if not placed:
        first = inventory.fields[0]
        if not first.problem and not isinstance(inventory.root, Path):
            raise InputError(_WELLS_OF_ARRAYS)
        raise InputError(first.problem or f"cannot tell the well from a name like {first.file}; {_PATTERN_HINT}")
    names = match_plates({field.plate: inventory.aliases[field.plate] for field in placed}, platemap)
    if is_whole:
        check_no_well_is_lost(inventory.fields, names, platemap)
    lost = {part.file: "its name gives no well" for f in inventory.fields if not f.well for part in f.parts}
    return [replace(field, plate=names[field.plate]) for field in placed], inventory.unused | lost


def _check_controls(platemap: PlateMap, fields: list[FieldSource] | None = None) -> None:
    """Without `fields`, only that the map marks enough of them."""
    if not any(well.control == "negative" for well in platemap):
        raise InputError("the plate map marks no negative controls; add a `control` column that says `negative`")
    imaged = {(f.plate, f.well) for f in fields} if fields else {(well.plate, well.well) for well in platemap}
    layout = lay_out(platemap, imaged)
    counts = Counter(plate for plate, well in imaged if layout[plate][well].control == "negative")
    for plate in sorted({plate for plate, _ in imaged}):
        if counts[plate] < FEWEST_WELLS:
            raise InputError(
                f"{f'plate {plate}' if plate else 'the plate map'} has {counts[plate]} negative control wells"
                f"{' with images' if fields else ''} and needs {FEWEST_WELLS}; mark more, or give --reference"
            )


def _sample_fields(inventory: Inventory, fields: list[FieldSource], recipe: Recipe[ScreenSettings]) -> list[Field]:
    """Read a field of each plate, so that a wrong `--nuclei` or model, or a missing `--axes`, stops the run at once."""
    samples: list[Field] = []
    for _, group in groupby(sorted(fields, key=lambda field: field.plate), lambda field: field.plate):
        plate = list(group)
        sample = _first_readable(inventory, plate, recipe.settings)
        if sample is None:
            continue
        nuclei_channel(sample.channels, recipe.settings.nuclei)
        files = {(field.well, field.file) for field in plate}
        if not inventory.namings and len(sample.channels) == 1 and len(files) > len({well for well, _ in files}):
            raise InputError(
                f"a well has several files, like {plate[0].file}, that may be channels or sites; {_PATTERN_HINT}"
            )
        check_channels(sample, recipe)
        samples = samples or [sample]
    if not samples and all("--axes" in field.problem for field in fields):
        raise InputError(fields[0].problem)
    return samples


def _first_readable(inventory: Inventory, fields: list[FieldSource], settings: ScreenSettings) -> Field | None:
    """Of the first few, the one with the most channels: a blank colour picture reads as one grey channel."""
    readable = []
    for field in islice((field for field in fields if not field.problem), 8):
        try:
            readable.append(read_field(field, inventory.root, settings.axes))
        except InputError:
            continue
        if len(readable[-1].channels) > 1 or len(readable) == 3:
            break
    return max(readable, key=lambda field: len(field.channels), default=None)
