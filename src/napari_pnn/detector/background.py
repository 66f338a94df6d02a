"""Where an image plainly holds no target, so that it is background even without labels."""

import cv2
import numpy as np
import torch

from napari_pnn.detector.normalisation import normalise

_BLOB_PIXELS = 1.5
_FAINTEST_BLOB = 0.01
_AROUND = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def plain_background(slab: np.ndarray) -> np.ndarray:
    """The pixels of a working-scale slab that are near no bright blob, however faint.

    A blob curves down in every direction. Flat regions, slopes and even ridges do not.
    """
    if min(slab.shape) < 8:
        return np.zeros(slab.shape, bool)
    even = normalise(torch.from_numpy(slab)[None, None])[0, 0].numpy()
    smooth = cv2.GaussianBlur(even, (0, 0), _BLOB_PIXELS)
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order, scale=0.25) for order in ((2, 0), (0, 2), (1, 1)))
    least_curvature = -(xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
    return cv2.dilate(least_curvature, _AROUND) < _FAINTEST_BLOB
