"""Labelled images: COCO, Pascal VOC, YOLO, VIA, Labelbox and label images, in any mixture."""

from phenostream.files.annotations.dataset import Dataset, Example, read_dataset

__all__ = ["Dataset", "Example", "read_dataset"]
