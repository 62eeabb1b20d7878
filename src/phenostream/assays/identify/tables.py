"""The tables of `identify`."""

from phenostream.data.schemas import CENTROID, Schema, fields_schema, typed

MEASURES = ("focus", "width", "height", "pixel_size_um")

FIELDS = fields_schema({**typed("float64", " ".join(MEASURES)), "specimen": "string"})
OBJECTS = Schema(
    "objects.parquet",
    {
        **typed("string", "field file specimen"),
        "object": "int32",
        **typed("string", "state class"),
        "confidence": "float32",
        **typed("int32", "x0 y0 x1 y1"),
        **CENTROID,
    },
)
CALLS = Schema(
    "calls.csv",
    {
        **typed("string", "specimen call best"),
        "confidence": "float64",
        "patches": "int64",
        "reason": "string",
        "pictures": "int64",
    },
)
TABLES = (FIELDS, OBJECTS, CALLS)
