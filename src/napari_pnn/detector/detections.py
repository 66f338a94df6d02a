"""What a model finds in a stack. This module does not import torch."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ShaftMap:
    """Where the shafts that carry the targets run, on a coarse grid over the whole stack."""

    scores: np.ndarray
    """(slabs, rows, columns): near 1 on a centreline, and 0 away from any."""
    radii_um: np.ndarray
    """The shaft's radius. It means nothing where the score is low."""
    voxel_um: np.ndarray
    origin_um: np.ndarray
    """Where in the stack the first cell's centre is."""


@dataclass(frozen=True)
class Detections:
    """Best score first."""

    zyx: np.ndarray
    """(n, 3) 0-based pixel centres, inside the image; z is a whole plane number."""
    scores: np.ndarray
    features: np.ndarray
    """(n, k) float16: the network's last hidden layer at each point, then the point's distance
    from the image's edge and its rise above the ridge that it sits on. k depends on the model."""
    over_shaft: np.ndarray
    """Whether the image cannot tell the point from its shaft. False if the model sees no shafts."""
    shafts: ShaftMap | None = None
    """None if the model sees no shafts."""
