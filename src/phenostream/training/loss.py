"""The detector's loss."""

import torch
from torch import Tensor
from torch.nn import functional

from phenostream.models.maps import CLASSES, LAYERS, OBJECT, QUALITY, REACH, SIDES, STRIDE

_BOX_WEIGHT = 2
_QUALITY_WEIGHT = 0.5


def detection_loss(output: Tensor, cover: Tensor, weight: Tensor, boxes: Tensor, classes: Tensor) -> Tensor:
    """A scalar: the loss on where objects are, plus that on the box, its quality and the class inside them.

    `output` is the network's (batch, layer × channel, y, x), and the rest are batches of `Target`'s arrays.
    """
    maps = output.float().unflatten(1, (LAYERS, -1))
    presence_loss = _presence_loss(maps[:, :, OBJECT], cover)

    own = torch.nonzero(weight, as_tuple=True)
    image, layer, y, x = own
    if not len(image):
        return presence_loss
    cells = maps[image, layer, :, y, x]
    # Where only a box is known, a cell counts as far as the network takes it for part of the object.
    presence = torch.sigmoid(cells[:, OBJECT]).detach()
    cell_weights = torch.where(weight[own] > 0, weight[own], -weight[own] * presence**2)
    predicted = _decode_boxes(cells, x, y)

    # Where two objects overlap, either may come first, so the layers' targets are swapped if that fits better.
    other = (image, 1 - layer, y, x)
    own_iou, own_giou = _iou_and_giou(predicted, boxes[own])
    other_iou, other_giou = _iou_and_giou(predicted, boxes[other])
    with torch.no_grad():
        gain = torch.zeros_like(weight)
        gain[own] = (other_giou - own_giou) * (weight[other] != 0)
        swap = gain[own] + gain[other] > 0
    iou = torch.where(swap, other_iou, own_iou)
    giou = torch.where(swap, other_giou, own_giou)
    true_classes = torch.where(swap, classes[other], classes[own])

    box_errors = 1 - giou
    quality_errors = functional.binary_cross_entropy_with_logits(cells[:, QUALITY], iou.detach(), reduction="none")
    class_errors = functional.cross_entropy(cells[:, CLASSES], true_classes, reduction="none")
    errors = _BOX_WEIGHT * box_errors + _QUALITY_WEIGHT * quality_errors + class_errors
    return presence_loss + (errors * cell_weights).sum() / cell_weights.sum().clamp(min=1)


def _presence_loss(logits: Tensor, cover: Tensor) -> Tensor:
    """Cross-entropy over the cells whose cover is known, relative to the objects' area."""
    is_known = cover >= 0
    known_cover = cover.clamp(min=0)
    errors = functional.binary_cross_entropy_with_logits(logits, known_cover, reduction="none")
    area_floor = 0.02 * cover[:, 0].numel()
    return (errors * is_known).sum() / (known_cover.sum() + area_floor)


def _decode_boxes(cells: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """The boxes (n, 4) in pixels that the cells (n, channel) at `x`, `y` predict."""
    centres = (torch.stack([x, y], 1) + 0.5) * STRIDE
    to_sides = REACH * torch.exp(cells[:, SIDES].clamp(-4, 6))
    return torch.cat([centres - to_sides[:, :2], centres + to_sides[:, 2:]], 1)


def _iou_and_giou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU (Rezatofighi et al. 2019) of two sets of boxes (n, 4), pair by pair."""
    shared_sides = torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])
    shared_sides = shared_sides.clamp(min=0)
    hull_sides = torch.maximum(first[:, 2:], second[:, 2:]) - torch.minimum(first[:, :2], second[:, :2])
    intersection = shared_sides[:, 0] * shared_sides[:, 1]
    hull = hull_sides[:, 0] * hull_sides[:, 1]
    union = _areas(first) + _areas(second) - intersection
    iou = intersection / union
    giou = intersection / union - 1 + union / hull
    return iou, giou


def _areas(boxes: Tensor) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
