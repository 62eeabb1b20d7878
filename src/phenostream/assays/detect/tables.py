"""The tables of `detect`."""

from phenostream.assays.counting.tables import FIELD_COLUMNS, OBJECTS
from phenostream.data.schemas import Columns, Schema, fields_schema, typed

_BY_CLASS: Columns = {"class": "string", "role": "string", "count": "int64", "share": "float64"}

FIELDS = fields_schema(FIELD_COLUMNS)
COUNTS = Schema("counts.csv", typed("string", "field sample") | _BY_CLASS)
SHARES = Schema("shares.csv", {**typed("string", "sample condition replicate"), "fields": "int64", **_BY_CLASS})
COMPARISONS = Schema(
    "comparisons.csv",
    {
        **typed("string", "class condition other"),
        **typed("int64", "replicates other_replicates"),
        **typed("float64", "share other_share p_value q_value"),
        "note": "string",
    },
)
TABLES = (FIELDS, OBJECTS, COUNTS, SHARES, COMPARISONS)
