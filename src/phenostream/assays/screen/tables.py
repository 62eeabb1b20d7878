"""The tables of `screen`."""

from phenostream.data.schemas import CENTROID, PLACE, Schema, fields_schema, typed

MEASURES = ("focus", "saturation", "nucleus_diameter", "width", "height", "z_planes", "pixel_size_um")

FIELDS = fields_schema({**typed("float64", " ".join(MEASURES)), "qc": "string", "artefact": "float64"})
OBJECTS = Schema(
    "objects.parquet",
    {
        **typed("string", "field file"),
        **PLACE,
        "object": "int32",
        "class": "string",
        "confidence": "float32",
        **typed("int32", "x0 y0 x1 y1"),
        **typed("bool", "on_border in_artefact"),
        "score": "float32",
        "outlier": "bool",
        **CENTROID,
        **typed("string", "Metadata_Control Metadata_Treatment"),
        "Metadata_Dose": "float64",
        "Metadata_Unit": "string",
    },
    optional=typed("float32", "Nuclei_… Cytoplasm_… Cells_… class_confidence"),
)
WELLS = Schema(
    "wells.csv",
    {
        **typed("string", "Metadata_Plate Metadata_Well control treatment"),
        "dose": "float64",
        **typed("string", "unit status"),
        **typed("int64", "fields cells"),
        **typed("float64", "cell_loss outlier_fraction outlier_low outlier_high effect distance p_value q_value"),
        "hit": "bool",
        "rank": "int64",
        **typed("string", "features reason"),
        "toxic": "bool",
        "evidence": "string",
        "left_out": "bool",
        "artefact": "float64",
    },
    optional={**typed("float64", "fold_… fraction_…"), "Metadata_…": "string"},
)
TREATMENTS = Schema(
    "treatments.csv",
    {
        **typed("string", "control treatment"),
        "dose": "float64",
        "unit": "string",
        **typed("int64", "plates wells cells"),
        **typed("float64", "cell_loss outlier_fraction effect effect_sd q_value"),
        **typed("int64", "hit_wells toxic_wells"),
        "evidence": "string",
        **typed("bool", "hit toxic"),
        "rank": "int64",
    },
)
CURVES = Schema(
    "curves.csv",
    {
        **typed("string", "treatment unit"),
        **typed("int64", "doses wells"),
        **typed("float64", "bottom top hill ec50 ec50_low ec50_high"),
        **typed("string", "note response"),
        "toxic_from": "float64",
    },
)
CLUSTERS = Schema("clusters.csv", typed("int64", "cluster cells in_controls") | typed("string", "top_wells features"))
OUTLIERS = Schema(
    "outliers.parquet", {"field": "large_string", **typed("int64", "object cluster"), "likeness": "float32"}
)
TABLES = (FIELDS, OBJECTS, WELLS, TREATMENTS, CURVES, CLUSTERS, OUTLIERS)
