"""The pixels around one spine, resampled to the square that the network sees."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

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
        top, left = (at - low)[1:] - _MIDDLE * steps
        to_box = np.array([[steps[1], 0, left], [0, steps[0], top]])
        highest = (box == box.max()).any(axis=0)
        highest &= _CROWDED <= highest.sum() < highest.size
        clipped = resampled(highest.astype(np.float32), to_box, (CROP, CROP)) > 0.5
        if steps[1] > 1.2:
            box = np.array([cv2.GaussianBlur(plane, (0, 0), 0.3 * steps[1]) for plane in box])
        planes = np.array([resampled(plane, to_box, (CROP, CROP)) for plane in box])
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
        sigma, reach = _HEAD_UM / self.pixel_um, round(_HEAD_REACH_UM / self.pixel_um)
        inner, near = np.s_[14:-14, 14:-14], np.s_[18 - reach : 18 + reach, 18 - reach : 18 + reach]
        sharpness = [
            (cv2.GaussianBlur(one, (0, 0), sigma) - cv2.GaussianBlur(one, (0, 0), 2 * sigma))[near]
            for one in (plane[inner] for plane in self.planes)
        ]
        return self.summit(np.max(sharpness, axis=(1, 2)), start_um)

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


def resampled(
    values: np.ndarray,
    to_source: np.ndarray,
    shape: tuple[int, int],
    border: int = cv2.BORDER_REPLICATE,
) -> np.ndarray:
    """`to_source` is an affine map from the result's x, y to those of `values`."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_source, shape[::-1], flags=flags, borderMode=border)
