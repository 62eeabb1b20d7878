"""The tables of `dynamics`."""

from phenostream.data.schemas import CENTROID, Schema, fields_schema, typed

MEASURES = ("width", "height", "pixel_size_um", "interval_s")
GRADIENTS = [f"gradient_{percentile}" for percentile in range(10, 81, 10)]
"""As `stages.tracking.roughness` gives them."""

FIELDS = fields_schema(typed("float64", " ".join(MEASURES)))
OBJECTS = Schema(
    "objects.parquet",
    {
        **typed("string", "field file sample class"),
        **typed("int32", "object track"),
        **typed("float32", "confidence x0 y0 x1 y1 score"),
        "outlier": "bool",
        **CENTROID,
    },
)
TRACKS = Schema(
    "tracks.parquet",
    {
        "sample": "large_string",
        **typed("int32", "track frame"),
        **typed("float64", "x y area speed"),
        "spreading": "bool",
        "time": "float64",
        **typed("bool", "clustered on_border"),
        "object": "int32",
        **typed("float64", " ".join(GRADIENTS)),
    },
)
MOVIES = Schema(
    "movies.csv",
    {
        **typed("string", "sample donor condition"),
        **typed("int64", "frames missing_frames tracks"),
        **typed("float64", "speed speed_spreading speed_not_spreading spreading"),
        **typed("string", "call reason"),
        "stability": "float64",
    },
)
FRAMES = Schema(
    "frames.csv", {"sample": "string", "frame": "int64", "time": "float64", "cells": "int64", "spreading": "float64"}
)
EPISODES = Schema(
    "episodes.csv",
    {"sample": "string", "track": "int64", **typed("float64", "seconds transitions spreading_time longest_spreading")},
)
VOTES = Schema(
    "votes.csv",
    {
        **typed("string", "sample by best"),
        "votes": "int64",
        **typed("float64", "share low high type_2_error"),
        "call": "string",
    },
)
COMPARISONS = Schema(
    "comparisons.csv",
    {
        **typed("string", "measure condition other"),
        "donors": "int64",
        **typed("float64", "quade_f quade_p_value p_value holm_p_value cles hedges_g hedges_low hedges_high"),
        "note": "string",
    },
)
SHIFTS = Schema(
    "shifts.csv",
    typed("string", "measure condition other") | typed("float64", "quantile first second difference low high p_value"),
)
TABLES = (FIELDS, OBJECTS, TRACKS, MOVIES, FRAMES, EPISODES, VOTES, COMPARISONS, SHIFTS)
