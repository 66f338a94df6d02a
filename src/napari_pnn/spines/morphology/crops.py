"""The pixels around one spine, resampled to the square that the network sees."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.special import softmax

from napari_pnn.spines.morphology.network import CROP

_DEPTH_UM = 2.0
_SAME_FOCUS_UM = 0.3
_PROJECTED_UM = 1.5
_CROWDED = 5
_MIDDLE = (CROP - 1) / 2
_HEAD_UM, _HEAD_REACH_UM = 0.18, 0.5  # some labs mark the tip


@dataclass(frozen=True)
class Crop:
    planes: np.ndarray
    """(z, y, x). Closely spaced planes show the same head, so they are averaged."""
    depths_um: np.ndarray
    centre_um: np.ndarray
    """y, x in the image."""
    pixel_um: float
    clipped: np.ndarray
    """(y, x): where the detector gave its highest value, if many pixels did."""

    @classmethod
    def around(
        cls, stack: np.ndarray, voxel_um: np.ndarray, place_um: np.ndarray, pixel_um: float
    ) -> Self:
        """Beyond the image, its edge is repeated. Pixels that are not numbers count as 0."""
        steps = pixel_um / voxel_um[1:]
        at = np.clip(place_um / voxel_um, 0, np.subtract(stack.shape, 1))
        reach = np.array([max(_DEPTH_UM / voxel_um[0], 1), *(CROP / 2 * steps + 3)], int)
        low = np.maximum(np.rint(at).astype(int) - reach, 0)
        box = np.array(stack[tuple(map(slice, low, np.rint(at).astype(int) + reach + 1))], "f4")
        box[~np.isfinite(box)] = 0
        depths_um = (low[0] + np.arange(len(box))) * voxel_um[0]
        down, across = map(_interpolation, (at - low)[1:], steps, box.shape[1:])
        highest = (box == box.max()).any(axis=0)
        highest &= _CROWDED <= highest.sum() < highest.size
        clipped = down @ highest @ across.T > 0.5
        planes = down @ box @ across.T
        together = np.abs(np.subtract.outer(depths_um, depths_um)) <= _SAME_FOCUS_UM
        shares = (together / together.sum(axis=1, keepdims=True)).astype(np.float32)
        planes = (shares @ planes.reshape(len(planes), -1)).reshape(planes.shape)
        return cls(planes, depths_um, at[1:] * voxel_um[1:], pixel_um, clipped)

    def to_image(self, pixels: np.ndarray) -> np.ndarray:
        """From y, x in the crop to µm in the image."""
        return (pixels - _MIDDLE) * self.pixel_um + self.centre_um

    def from_image(self, places_um: np.ndarray) -> np.ndarray:
        return (places_um - self.centre_um) / self.pixel_um + _MIDDLE

    def plane_at(self, depth_um: float) -> np.ndarray:
        return self.planes[np.abs(self.depths_um - depth_um).argmin()]

    def head_depth(self, start_um: float) -> float:
        """Where the blob at the centre is sharpest, going uphill from the depth that was marked."""
        if len(self.planes) == 1:
            return float(self.depths_um[0])
        near_um = np.linspace(-_HEAD_REACH_UM, _HEAD_REACH_UM, 11)[:, None]
        apart_um = near_um - (np.arange(CROP) - _MIDDLE) * self.pixel_um
        fine, coarse = (
            softmax(-np.minimum((apart_um / sigma) ** 2, 40) / 2, axis=1).astype(np.float32)
            for sigma in (_HEAD_UM, 2 * _HEAD_UM)
        )
        sharpness = fine @ self.planes @ fine.T - coarse @ self.planes @ coarse.T
        return self.summit(sharpness.max(axis=(1, 2)), start_um)

    def summit(self, by_plane: np.ndarray, start_um: float) -> float:
        """The depth of the nearest maximum, between planes by a parabola."""
        padded = np.pad(by_plane.astype(float), 1, constant_values=-np.inf)
        here = int(np.abs(self.depths_um - start_um).argmin())
        while max(padded[here], padded[here + 2]) > padded[here + 1]:
            here += 1 if padded[here + 2] > padded[here] else -1
        before, top, after = padded[here : here + 3]
        bend = before - 2 * top + after
        shift = (before - after) / (2 * bend) if -np.inf < bend < 0 else 0
        return float(np.interp(here + shift, range(len(by_plane)), self.depths_um))

    def views(self, depth_um: float) -> np.ndarray:
        """(y, x, 2): the plane at that depth, and the projection of those around it."""
        apart_um = np.abs(self.depths_um - depth_um)
        around = self.planes[apart_um <= max(_PROJECTED_UM, apart_um.min())]
        return np.dstack([self.plane_at(depth_um), around.max(axis=0)])


def _interpolation(middle: float, step: float, size: int) -> np.ndarray:
    """The matrix from `size` pixels to the crop's. Pixels finer than its own are averaged."""
    places = np.clip(middle + (np.arange(CROP) - _MIDDLE) * step, 0, size - 1)
    weights = np.maximum(max(step, 1) - np.abs(places[:, None] - np.arange(size)), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def resampled(
    values: np.ndarray,
    to_source: np.ndarray,
    shape: tuple[int, int],
    border: int = cv2.BORDER_REPLICATE,
) -> np.ndarray:
    """`to_source` is an affine map from the result's x, y to those of `values`."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_source, shape[::-1], flags=flags, borderMode=border)
