"""Run as a script: builds Candescence's architecture in real MMDetection, and saves its weights and its detections."""

import sys
import types

import torch
import torchvision


class Absent(types.ModuleType):
    """mmcv-lite has no compiled operators. Of them FCOS needs only NMS, which torchvision has."""

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda boxes, scores, iou_threshold, offset: torchvision.ops.nms(boxes, scores, iou_threshold)


sys.modules["mmcv._ext"] = Absent("mmcv._ext")

from mmcv.transforms import Compose  # noqa: E402
from mmdet.registry import MODELS  # noqa: E402
from mmdet.utils import register_all_modules  # noqa: E402
from mmengine import Config  # noqa: E402
from mmengine.logging import HistoryBuffer  # noqa: E402

image, checkpoint, detections = sys.argv[1:]
register_all_modules()
torch.manual_seed(0)
config = Config(
    {
        "model": {
            "type": "FCOS",
            "data_preprocessor": {
                "type": "DetDataPreprocessor",
                "mean": [102.9801, 115.9465, 122.7717],
                "std": [1.0, 1.0, 1.0],
                "bgr_to_rgb": False,
                "pad_size_divisor": 32,
            },
            "backbone": {"type": "ResNet", "depth": 101, "style": "caffe"},
            "neck": {
                "type": "FPN",
                "in_channels": [256, 512, 1024, 2048],
                "out_channels": 256,
                "start_level": 1,
                "add_extra_convs": "on_output",
                "num_outs": 5,
                "relu_before_extra_convs": True,
            },
            "bbox_head": {
                "type": "FCOSHead",
                "num_classes": 15,
                "in_channels": 256,
                "stacked_convs": 4,
                "strides": [8, 16, 32, 64, 128],
            },
            "test_cfg": {
                "nms_pre": 1000,
                "min_bbox_size": 0,
                "score_thr": 0.05,
                "nms": {"type": "nms", "iou_threshold": 0.5},
                "max_per_img": 100,
            },
        },
        "pipeline": [
            {"type": "LoadImageFromFile"},
            {"type": "mmdet.Resize", "scale": (800, 800), "keep_ratio": True},
            {"type": "mmdet.PackDetInputs"},
        ],
    }
)
model = MODELS.build(config.model).eval()
head = model.bbox_head
with torch.no_grad():
    torch.nn.init.normal_(head.conv_cls.weight, std=0.025)
    head.conv_cls.bias.fill_(-4.0)
    head.conv_reg.bias.fill_(3.0)
    for index, scale in enumerate(head.scales):
        scale.scale.fill_(1 + index / 10)
    sample = Compose(config.pipeline)({"img_path": image})
    (found,) = model.test_step({name: [value] for name, value in sample.items()})
instances = found.pred_instances
torch.save(torch.cat([instances.bboxes, instances.scores[:, None], instances.labels[:, None]], 1), detections)
names = [*(f"form {number}" for number in range(12)), "Hyphae", "H-Start", "Unknown "]
meta = {"cfg": config.pretty_text, "dataset_meta": {"classes": names}}
torch.save(
    {"state_dict": model.state_dict(), "meta": meta, "message_hub": {"loss": HistoryBuffer([1.0], [1])}}, checkpoint
)
