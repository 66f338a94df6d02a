"""Bring a stack to the scale at which a network works.

Planes are resampled to the network's pixel size, and thin ones are averaged into slabs about a
micrometre thick. One network then serves every sampling, and fine sampling costs little.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np

from napari_pnn.calibration import plane_spacing
from napari_pnn.errors import InputError

_SLAB_PIXELS = 4.5  # of the working grid: 0.9 µm for spines
_MOST_PLANES = 100_000
_MOST_PIXELS = 2**30
_MOST_WORKING_PIXELS = 2**26
_LARGEST_VALUE = 1e20  # Sums over a plane must stay finite in float32.


class Stack(Protocol):
    """A (Z, Y, X) array, which may be on disk or lazy."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, plane: int, /) -> Any: ...


@dataclass(frozen=True)
class Grid:
    """How the working grid of (slab, row, column) lies on a stack."""

    shape: tuple[int, int, int]
    step: tuple[int, float, float]
    """Planes and pixels of the stack in one step along each axis."""
    slab_um: float

    def to_stack(self, zyx: np.ndarray) -> np.ndarray:
        return (zyx + 0.5) * self.step - 0.5

    def from_stack(self, zyx: np.ndarray) -> np.ndarray:
        return (zyx + 0.5) / self.step - 0.5


def working_grid(
    shape: tuple[int, ...], pixel_um: float, z_um: float | None, working_um: float
) -> Grid:
    """Lay out the grid, or refuse sizes that cannot be meant."""
    if len(shape) != 3:
        raise InputError(f"expected planes of rows and columns, not an array of shape {shape}")
    if not working_um / 100 <= pixel_um <= working_um * 8:
        raise InputError(
            f"a pixel size of {pixel_um:g} µm is outside the model's range, "
            f"{working_um / 100:g} to {working_um * 8:g} µm"
        )
    planes, height, width = shape
    z_um = plane_spacing(pixel_um, z_um if planes > 1 else None)
    if not 0.01 <= z_um <= 1000:
        raise InputError(f"a z step of {z_um:g} µm is outside the range 0.01 to 1000 µm")
    rows, columns = (max(1, round(side * pixel_um / working_um)) for side in (height, width))
    if (
        planes > _MOST_PLANES
        or height * width > _MOST_PIXELS
        or rows * columns > _MOST_WORKING_PIXELS
    ):
        raise InputError(
            f"{planes} × {height} × {width} pixels of {pixel_um:g} µm is too large; "
            "check the pixel size, or crop the image"
        )
    pooled = max(1, min(round(_SLAB_PIXELS * working_um / z_um), planes))
    slabs = math.ceil(planes / pooled) if height and width else 0
    return Grid((slabs, rows, columns), (pooled, height / rows, width / columns), pooled * z_um)


def read_slabs(stack: Stack, grid: Grid) -> Iterator[np.ndarray]:
    """Each slab in turn, in float32. Every plane is read once, and one at a time."""
    pooled = grid.step[0]
    for first in range(0, grid.shape[0] * pooled, pooled):
        planes = range(first, min(first + pooled, stack.shape[0]))
        yield resize(_sum_of(stack, planes), grid.shape[1:]) / len(planes)


def _sum_of(stack: Stack, planes: range) -> np.ndarray:
    """Apart from `read_slabs`, so that a whole section's sum is freed before the network runs."""
    total = np.zeros(stack.shape[1:], np.float32)
    for plane in planes:
        total += finite(np.asarray(stack[plane]))
    return total


def with_neighbours(slabs: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
    """Each slab between the one before and the one after. It stands in for any that is missing."""
    before = current = next(slabs, None)
    while before is not None and current is not None:
        after = next(slabs, None)
        yield np.stack([before, current, current if after is None else after])
        before, current = current, after


def resize(plane: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    shrinking = shape[0] * shape[1] < plane.size
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(plane, shape[::-1], interpolation=method)


def finite(plane: np.ndarray) -> np.ndarray:
    """The plane, with its background level where it holds no usable number."""
    if plane.dtype.kind in "biu":
        return plane
    if plane.dtype.kind != "f":
        raise InputError(f"pixels of type {plane.dtype} are not brightness values")
    usable = np.abs(plane) < np.float32(_LARGEST_VALUE)
    if usable.all():
        return plane
    return np.where(usable, plane, np.median(plane[usable]) if usable.any() else 0)
