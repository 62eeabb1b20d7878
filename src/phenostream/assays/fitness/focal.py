"""The class whose share is wanted."""

from phenostream.data.errors import InputError
from phenostream.data.objects import class_key
from phenostream.stages.detection.spec import DetectorSpec


def focal_class(spec: DetectorSpec, wanted: str) -> int:
    """Its index among the model's classes, however it is spelt. Raises `InputError` if it is not a class of cell."""
    if len(spec.cells) < 2:
        raise InputError("`fitness` needs a model with at least two classes")
    for name in spec.cells:
        if class_key(name) == class_key(wanted):
            return spec.classes.index(name)
    raise InputError(f"--focal {wanted} is not one of the model's classes: {', '.join(spec.cells)}")
