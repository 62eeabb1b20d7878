"""The tables that `detect` and `fitness` share."""

from phenostream.data.schemas import CENTROID, Schema, typed

MEASURES = ("saturation", "width", "height", "z_planes", "pixel_size_um")
FIELD_COLUMNS = typed("float64", " ".join(MEASURES)) | typed("string", "sample")
OBJECTS = Schema(
    "objects.parquet",
    {
        **typed("string", "field file sample"),
        "object": "int32",
        "class": "string",
        **typed("float32", "confidence class_confidence x0 y0 x1 y1 area area_um2 width_um height_um"),
        "on_border": "bool",
        "part_of": "int32",
        "mask_rle": "string",
        **CENTROID,
    },
)
