"""Assays: options, a route through the stages for each field, and one analysis of the run.

These names are all that an assay is written with. They import nothing slow, since every command lists the assays.
"""

from phenostream.assays.assay import Assay, Message, Quality
from phenostream.assays.options import ModelOption, Option, Settings, SheetOption
from phenostream.assays.registry import assay_names, find_assay
from phenostream.assays.routes import Recipe, Step
from phenostream.assays.runs import Job, Progress, Run

__all__ = [
    "Assay",
    "Job",
    "Message",
    "ModelOption",
    "Option",
    "Progress",
    "Quality",
    "Recipe",
    "Run",
    "Settings",
    "SheetOption",
    "Step",
    "assay_names",
    "find_assay",
]
