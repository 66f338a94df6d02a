"""One-spine regression: a network is shown a window and says where its spine is."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import nn
from torch.nn import functional

from baselines.protocol import DEVICE, PIXEL_UM, as_model, batches, convolutions, fit, planes

WINDOW, STEP = 16, 4
MIDDLE = (WINDOW - 1) / 2


def train(images, steps):
    network = nn.Sequential(
        convolutions(32, 64), nn.Flatten(), nn.LazyLinear(100), nn.ReLU(), nn.Linear(100, 2)
    )

    def errors(crops, points):
        """In pixels, for the windows that hold exactly one spine."""
        alone = [n for n, each in enumerate(points) if len(each) == 1]
        return network(crops[alone]) + MIDDLE - torch.cat([points[n] for n in alone])

    fit(network, lambda *batch: errors(*batch).square().mean(), images, steps, 3e-3, WINDOW)
    with torch.no_grad():
        missed_by = torch.cat([errors(*batch) for batch in batches(planes("val"), 20, WINDOW)])
    rmse_um = missed_by.square().sum(1).mean().sqrt() * PIXEL_UM
    print(f"regression: RMSE {rmse_um:.2f} µm on dendritic2-val's one-spine windows")

    def find(plane):
        # It cannot say that there is no spine, so a place scores by how many windows agree on it.
        windows = functional.unfold(plane, WINDOW, stride=STEP)[0].T.reshape(-1, 1, WINDOW, WINDOW)
        starts = [torch.arange(0, side - WINDOW + 1, STEP) for side in plane.shape[2:]]
        votes = (network(windows.to(DEVICE)).cpu() + MIDDLE + torch.cartesian_prod(*starts)).numpy()
        agreeing = KDTree(votes).query_ball_point(votes, 1.5, return_length=True)
        return votes, np.clip((agreeing - 2) / (WINDOW / STEP) ** 2, 0, 1)

    return as_model("regression", find)
