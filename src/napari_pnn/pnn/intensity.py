"""A net's brightness: the mean inside its outline, less that of a patch of background beside it.

Polygons are (n, 2) arrays of y, x in pixels. Neither automatic polygon depends on gain or offset.
"""

import math

import cv2
import numpy as np
from scipy import ndimage
from skimage.measure import grid_points_in_poly

_RAYS = 24
_WALL_RADII_UM = np.arange(3.0, 15.0, 0.25)
_SMOOTHING_UM = 0.7
_BEYOND_WALL_UM = 1.5
_PATCHES = 12
_PATCH_SIDE_UM = 8.0
_PATCH_DISTANCE_UM = 22.0
_SQUARE = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) / 2


def find_outline(plane: np.ndarray, centre_yx: tuple[float, float], pixel_um: float) -> np.ndarray:
    """A polygon just outside the bright wall around the soma, without the dendrites."""
    reach = (_WALL_RADII_UM[-1] + 3 * _SMOOTHING_UM) / pixel_um
    window = _bounds(centre_yx + 2 * reach * _SQUARE, plane.shape)
    smooth = cv2.GaussianBlur(_finite(plane[window]), (0, 0), _SMOOTHING_UM / pixel_um)
    directions = _directions(_RAYS)
    middle = np.subtract(centre_yx, [side.start for side in window])
    rays = middle + directions[:, None] * _WALL_RADII_UM[:, None] / pixel_um
    profiles = ndimage.map_coordinates(smooth, np.moveaxis(rays, -1, 0), order=1, mode="nearest")
    # Neighbouring rays carry the outline across gaps in the wall and past the dendrites.
    profiles = ndimage.uniform_filter1d(profiles, 3, axis=0, mode="wrap")
    wall_um = ndimage.median_filter(_WALL_RADII_UM[profiles.argmax(axis=1)], 7, mode="wrap")
    radii_um = ndimage.uniform_filter1d(wall_um, 3, mode="wrap") + _BEYOND_WALL_UM
    radii = np.maximum(radii_um / pixel_um, 1)
    return _within(centre_yx + directions * radii[:, None], plane.shape)


def find_background(
    plane: np.ndarray, centre_yx: tuple[float, float], pixel_um: float
) -> np.ndarray:
    """A typical one of the squares in a ring around the net.

    The brightest ones lie on dendrites and other nets, and the darkest on vessels and bare cells.
    """
    side = max(_PATCH_SIDE_UM / pixel_um, 3)
    ring = centre_yx + _directions(_PATCHES) * _PATCH_DISTANCE_UM / pixel_um
    middles = np.clip(ring, side / 2, np.subtract(plane.shape, 1 + side / 2))
    # The image's edge pushes some squares towards the net.
    away = np.hypot(*(middles - centre_yx).T)
    clear = middles[away >= 0.8 * min(away.max(), _PATCH_DISTANCE_UM / pixel_um)]
    squares = [_within(middle + side * _SQUARE, plane.shape) for middle in clear]
    squares.sort(key=lambda square: _finite(plane[_bounds(square, plane.shape)]).mean())
    return squares[len(squares) // 3]


def mean_inside(plane: np.ndarray, polygon: np.ndarray) -> float:
    pixels, inside = _cut(plane, polygon)
    return float(pixels[inside].mean(dtype=float))


def noise_inside(plane: np.ndarray, polygon: np.ndarray) -> float:
    """The standard deviation of one pixel. It is taken from neighbours, to ignore slopes."""
    pixels, inside = _cut(plane, polygon)
    steps = np.diff(pixels, axis=0)[inside[1:] & inside[:-1]]
    return float(steps.std(dtype=float) / math.sqrt(2)) if steps.size else math.nan


def holds_pixels(polygon: np.ndarray, shape: tuple[int, ...]) -> bool:
    return bool(_inside(polygon, _bounds(polygon, shape)).any())


def _cut(plane: np.ndarray, polygon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels around a polygon, and which of them have their centres in it."""
    window = _bounds(polygon, plane.shape)
    return _finite(plane[window]), _inside(polygon, window)


def _inside(polygon: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
    shape = [side.stop - side.start for side in window]
    return grid_points_in_poly(shape, polygon - [side.start for side in window])


def _bounds(polygon: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, ...]:
    first = np.clip(np.floor(polygon.min(axis=0)), 0, shape).astype(int)
    stop = np.clip(np.ceil(polygon.max(axis=0)) + 1, 0, shape).astype(int)
    return tuple(map(slice, first, stop))


def _within(polygon: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Rounded as drawn shapes are, so that storing a polygon changes no measurement."""
    return np.clip(polygon, -0.5, np.subtract(shape, 0.5)).round(2)


def _directions(count: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _finite(pixels: np.ndarray) -> np.ndarray:
    return np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
