"""What the detector is trained to lower."""

import torch
from torch import Tensor
from torch.nn import functional

from phenostream.models.maps import CLASSES, LAYERS, OBJECT, QUALITY, REACH, SIDES, STRIDE


def detection_loss(output: Tensor, cover: Tensor, weight: Tensor, boxes: Tensor, classes: Tensor) -> Tensor:
    """`output` is the network's, and the rest are batches of `Target`'s arrays."""
    maps = output.float().unflatten(1, (LAYERS, -1))
    presence = maps[:, :, OBJECT]
    errors = functional.binary_cross_entropy_with_logits(presence, cover.clamp(min=0), reduction="none")
    loss = (errors * (cover >= 0)).sum() / (cover.clamp(min=0).sum() + 0.02 * cover[:, 0].numel())

    image, layer, y, x = at = torch.nonzero(weight, as_tuple=True)
    if not len(image):
        return loss
    cells = maps[image, layer, :, y, x]
    weights = torch.where(weight[at] > 0, weight[at], -weight[at] * torch.sigmoid(cells[:, OBJECT]).detach() ** 2)
    centres = (torch.stack([x, y], 1) + 0.5) * STRIDE
    reach = REACH * torch.exp(cells[:, SIDES].clamp(-4, 6))
    predicted = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], 1)

    # Where two objects overlap, either may come first.
    other = (image, 1 - layer, y, x)
    own_fit, other_fit = _fit(predicted, boxes[at]), _fit(predicted, boxes[other])
    with torch.no_grad():
        gain = torch.zeros_like(weight)
        gain[at] = (other_fit[1] - own_fit[1]) * (weight[other] != 0)
        swap = gain[at] + gain[other] > 0
    iou, giou = (torch.where(swap, theirs, ours) for ours, theirs in zip(own_fit, other_fit, strict=True))
    errors = (
        2 * (1 - giou)
        + 0.5 * functional.binary_cross_entropy_with_logits(cells[:, QUALITY], iou.detach(), reduction="none")
        + functional.cross_entropy(cells[:, CLASSES], torch.where(swap, classes[other], classes[at]), reduction="none")
    )
    return loss + (errors * weights).sum() / weights.sum().clamp(min=1)


def _fit(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU (Rezatofighi et al. 2019), pair by pair."""
    shared = (torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])).clamp(min=0)
    hull = torch.maximum(first[:, 2:], second[:, 2:]) - torch.minimum(first[:, :2], second[:, :2])
    overlap, whole = shared[:, 0] * shared[:, 1], hull[:, 0] * hull[:, 1]
    union = sum((each[:, 2] - each[:, 0]) * (each[:, 3] - each[:, 1]) for each in (first, second)) - overlap
    return overlap / union, overlap / union - 1 + union / whole
