"""A coarse, smooth copy of part of a stack, in which shafts stand out and spines fade."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, map_coordinates

from napari_pnn.detector.slabs import finite

_FINEST_UM = np.array([0.7, 0.3, 0.3])
_BLUR_UM = 0.35


@dataclass(frozen=True)
class Volume:
    values: np.ndarray
    voxel_um: np.ndarray
    origin_um: np.ndarray
    """Where in the stack the first voxel's centre is."""

    @classmethod
    def of(
        cls,
        stack: np.ndarray,
        voxel_um: np.ndarray,
        low_um: np.ndarray | float = 0.0,
        high_um: np.ndarray | float = np.inf,
        most_voxels: int = 2_500_000,
    ) -> Self:
        """The box between two corners. A very large one is made coarser, to stay quick."""
        last = np.subtract(stack.shape, 1)
        start = np.floor(np.clip(low_um / voxel_um, 0, last)).astype(int)
        size = np.ceil(np.clip(high_um / voxel_um, 0, last)).astype(int) + 1 - start
        finest = _FINEST_UM
        while (shape := np.ceil(size * np.minimum(voxel_um / finest, 1))).prod() > most_voxels:
            finest = finest * 1.15
        planes, height, width = shape.astype(int)
        coarse_um = voxel_um * size / shape
        rows, columns = map(slice, start[1:], (start + size)[1:])
        depths = range(start[0], start[0] + size[0])
        values = np.array([_shrink(stack[z, rows, columns], height, width) for z in depths])
        if planes < len(values):
            by_plane = values.reshape(len(values), -1)
            values = _shrink(by_plane, planes, height * width).reshape(planes, height, width)
        for plane in values:
            cv2.GaussianBlur(plane, (0, 0), _BLUR_UM / coarse_um[2], plane)
        values = gaussian_filter1d(values, 0.5, axis=0, mode="nearest")
        return cls(values, coarse_um, (start - 0.5) * voxel_um + coarse_um / 2)

    def index(self, place_um: np.ndarray) -> np.ndarray:
        nearest = np.rint((place_um - self.origin_um) / self.voxel_um).astype(int)
        return np.clip(nearest, 0, np.subtract(self.values.shape, 1))

    def place(self, index: np.ndarray) -> np.ndarray:
        return self.origin_um + index * self.voxel_um

    def at(self, places_um: np.ndarray) -> np.ndarray:
        indices = np.moveaxis((places_um - self.origin_um) / self.voxel_um, -1, 0)
        return map_coordinates(self.values, indices, order=1, mode="nearest")


def _shrink(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    values = finite(np.asarray(plane)).astype(np.float32)
    return cv2.resize(values, (width, height), interpolation=cv2.INTER_AREA)
