"""Pretrained weights, from the Hugging Face hub through timm."""

from typing import Any

from phenostream.data.errors import InputError

RESNET = "resnet18.tv_in1k"
DINO = "vit_small_patch14_dinov2.lvd142m"
VGG = "vgg16.tv_in1k"


def backbone(name: str, pretrained: bool, **options: int) -> Any:
    """A timm model, with random weights unless `pretrained`. Its attributes differ with the architecture."""
    import timm

    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # The hub's client raises many kinds.
        raise InputError(f"cannot fetch the backbone timm/{name} from Hugging Face ({error})") from error
