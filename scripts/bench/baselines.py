"""The papers' networks as their users run them: eager, in float32. The weights are random, which costs the same."""

import time

import torch
from torchvision.models import vgg16
from torchvision.models.detection import FCOS, MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops.feature_pyramid_network import LastLevelP6P7


def _pyramid(**options):
    return resnet_fpn_backbone(backbone_name="resnet101", weights=None, trainable_layers=5, **options)


def eager_fcos():
    return FCOS(_pyramid(returned_layers=[2, 3, 4], extra_blocks=LastLevelP6P7(256, 256)), 15, 800, 800).eval()


def _seconds(network, given):
    torch.set_num_threads(1)
    times = []
    with torch.inference_mode():
        for _ in range(2):
            start = time.process_time()
            network(given)
            times.append(time.process_time() - start)
    return min(times)


def fcos_seconds():
    return _seconds(eager_fcos(), [torch.rand(3, 800, 800)])


def mask_rcnn_seconds():
    return _seconds(MaskRCNN(_pyramid(), 3, 819, 1024, box_detections_per_img=20).eval(), [torch.rand(3, 819, 1024)])


def vgg_seconds():
    """For 66 patches, timed on 11."""
    return 6 * _seconds(vgg16().eval(), torch.rand(11, 3, 224, 224))
