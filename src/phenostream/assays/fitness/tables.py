"""The tables of `fitness`."""

from phenostream.assays.counting.tables import FIELD_COLUMNS, OBJECTS
from phenostream.data.schemas import Schema, fields_schema, typed

_ESTIMATE = typed("int64", "focal total") | typed("float64", "proportion low high raw_proportion")

FIELDS = fields_schema({**FIELD_COLUMNS, "flag": "string"})
PICTURES = Schema(
    "pictures.csv", {**typed("string", "field sample"), **_ESTIMATE, "cut_by_border": "int64", "flag": "string"}
)
POPULATIONS = Schema(
    "populations.csv",
    {
        "sample": "string",
        **_ESTIMATE,
        **typed("int64", "pictures flagged"),
        "condition": "string",
        **typed("float64", "start fitness fitness_low fitness_high"),
    },
)
TABLES = (FIELDS, OBJECTS, POPULATIONS, PICTURES)
