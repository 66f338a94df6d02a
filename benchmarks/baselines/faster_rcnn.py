"""torchvision's Faster R-CNN on a ResNet-18 FPN. Each label becomes a box 1.6 µm wide."""

import torch
from torch.nn import functional
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

from baselines.protocol import CROP, as_model, fit

ZOOM = 2  # The backbone's first layers shrink by 4, which a spine would not survive.
HALF_BOX = 8


def train(images, steps):
    backbone = resnet_fpn_backbone(
        backbone_name="resnet18",
        weights=None,
        norm_layer=torch.nn.BatchNorm2d,
        trainable_layers=5,
        returned_layers=[1, 2],
    )
    network = FasterRCNN(
        backbone,
        num_classes=2,
        rpn_anchor_generator=AnchorGenerator(((16,), (32,), (64,)), ((1.0,),) * 3),
        max_size=10_000,
        image_mean=[0] * 3,
        image_std=[1] * 3,
        rpn_post_nms_top_n_train=128,
        box_batch_size_per_image=64,
        box_score_thresh=0.02,
        box_nms_thresh=0.3,
        box_detections_per_img=500,
        min_size=ZOOM * CROP,
    )

    def pictures(crops):
        larger = functional.interpolate(crops, scale_factor=ZOOM, mode="bilinear")
        return list(larger.expand(-1, 3, -1, -1))

    def boxes(yx):
        xy = (yx.flip(1) + 0.5) * ZOOM
        classes = torch.ones(len(xy), dtype=torch.long, device=xy.device)
        return {"boxes": torch.cat([xy - HALF_BOX, xy + HALF_BOX], 1), "labels": classes}

    def cost(crops, points):
        return sum(network(pictures(crops), [boxes(yx) for yx in points]).values())

    fit(network, cost, images, steps, 1e-3)

    def find(plane):
        network.transform.min_size = (ZOOM * min(plane.shape[2:]),)  # So that it resizes nothing.
        (found,) = network(pictures(plane))
        xy = found["boxes"].view(-1, 2, 2).mean(1) / ZOOM - 0.5
        return xy.flip(1).cpu(), found["scores"].cpu()

    return as_model("faster_rcnn", find)
