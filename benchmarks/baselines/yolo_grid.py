"""A YOLO-style grid: each 1.6 µm cell says whether it holds a spine, and where."""

import torch
from torch import nn
from torch.nn import functional

from baselines.protocol import as_model, convolutions, fit

CELL = 8


def train(images, steps):
    network = nn.Sequential(
        convolutions(16, 32, 64),
        nn.Conv2d(64, 128, 3, padding=1),
        nn.BatchNorm2d(128),
        nn.LeakyReLU(0.1),
        nn.Conv2d(128, 3, 1),
    )

    def cost(crops, points):
        output = network(crops).permute(0, 2, 3, 1)
        wanted = torch.zeros_like(output)
        for cells, yx in zip(wanted, points, strict=True):
            cells[*(yx // CELL).long().T] = functional.pad(yx / CELL % 1, (1, 0), value=1)
        full = wanted[..., 0] > 0
        presence = functional.binary_cross_entropy_with_logits(
            output[..., 0], wanted[..., 0], reduction="sum"
        )
        position = (output[full][:, 1:].sigmoid() - wanted[full][:, 1:]).square().sum()
        return (presence + 5 * position) / (full.sum() + 1)

    fit(network, cost, images, steps, 3e-3)

    def find(plane):
        output = network(plane)[0].sigmoid().cpu()
        cells = torch.cartesian_prod(*map(torch.arange, output.shape[1:]))
        return (cells + output[1:].flatten(1).T) * CELL, output[0].flatten()

    return as_model("yolo_grid", find)
