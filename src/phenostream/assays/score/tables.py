"""The tables of `score`."""

from phenostream.data.schemas import CENTROID, Schema, fields_schema, typed

MEASURES = ("width", "height", "pixel_size_um")

FIELDS = fields_schema({**typed("float64", " ".join(MEASURES)), "sample": "string"})
OBJECTS = Schema(
    "objects.parquet",
    {
        **typed("string", "field file sample Metadata_Plate Metadata_Well"),
        "object": "int32",
        "class": "string",
        **typed("float32", "confidence x0 y0 x1 y1"),
        "on_border": "bool",
        "score": "float32",
        "outlier": "bool",
        **CENTROID,
    },
)
COMPARISONS = Schema(
    "comparisons.csv",
    {
        **typed("string", "sample condition against"),
        **typed("int64", "images cells"),
        **typed("float64", "median_score outlier_fraction outlier_low outlier_high effect"),
        **typed("float64", "ks ks_p_value p_value q_value"),
        "note": "string",
    },
)
TABLES = (FIELDS, OBJECTS, COMPARISONS)
