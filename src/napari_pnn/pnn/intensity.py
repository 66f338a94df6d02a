"""The brightness of a net or a cell: the mean of its stained pixels, and the background around it.

Polygons are (n, 2) arrays of y, x in pixels. Nothing that is found here depends on gain or offset.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from napari_pnn.pnn.tissue import mask_within

RING_UM = (18.0, 45.0)
"""The background's distance from the centre."""
NEIGHBOUR_UM = 13.0
"""No background lies this close to the centre of another net."""

_GRID_UM = 0.7
_RAYS = 24
_RADII_UM = np.arange(3.0, 16.0, 0.5, dtype=np.float32)
_BEYOND_EDGE_UM = 0.5
_ROUNDNESS = 0.3  # how far a soma's radius usually strays from its mean
_RECENTRINGS = 8
_SETTLED_UM = 0.1
_FURTHEST_MOVE_UM = 5.0
_STAIN_SMOOTHING_UM = 0.5
_RING_SAMPLES = 600
_OUTLIER_SDS = 2.5
_HOT_PIXEL_SHARE = 0.002

_ANGLES = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)]).astype(np.float32)
_RAY_POINTS_UM = np.ascontiguousarray(_DIRECTIONS.T[..., np.newaxis] * _RADII_UM)
_EDGES_UM = _RADII_UM[1:-1]
# A fall counts for less the further out it is, where it may be a neighbour's.
_NEARNESS = _EDGES_UM**-0.5
# Row i mixes ray i with its neighbours, which carry the outline across gaps and past dendrites.
_AMONG_RAYS = np.exp(8 * (np.cos(_ANGLES - _ANGLES[:, np.newaxis]) - 1)).astype(np.float32)
_AMONG_RAYS /= _AMONG_RAYS.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Brightness:
    """In the plane's own grey values."""

    outline: np.ndarray
    stained: float
    """The mean of the pixels in the outline that rise at least half as high as the brightest."""
    background: float
    noise: float
    """The standard deviation of one pixel of the background."""
    saturated_share: float
    """Of the stained pixels."""
    channel_means: list[float]
    """Of all pixels in the outline."""


def measure_brightness(
    plane: np.ndarray,
    centre_yx: Sequence[float],
    pixel_um: float,
    full_scale: float = math.inf,
    *,
    neighbours: np.ndarray | None = None,
    glass: shapely.Geometry | None = None,
    outline: np.ndarray | None = None,
    background: np.ndarray | None = None,
    channels: Sequence[np.ndarray] = (),
) -> Brightness:
    """Find the outline near `centre_yx`, and the background in a wide ring around it.

    The ring leaves out the `neighbours` (n, 2) and the `glass`. An `outline` or a
    `background` that is given takes the place of the automatic one.
    """
    view = _Surroundings(plane, np.asarray(centre_yx, float), pixel_um, full_scale)
    centre, found = view.find_outline()
    outline = found if outline is None else outline
    if background is None:
        level, noise = view.ring(centre, outline, neighbours, glass)
    else:
        level, noise = mean_inside(plane, background), noise_inside(plane, background)
    window, inside = _cut(outline, plane.shape)
    pixels = _usable(plane[window], full_scale)
    smooth = cv2.GaussianBlur(pixels, (0, 0), max(_STAIN_SMOOTHING_UM / pixel_um, 0.6))[inside]
    peak = _quantile(smooth, 0.95)
    stained = pixels[inside]
    if peak > level:
        stained = stained[smooth >= (level + peak) / 2]
    saturated = np.count_nonzero(stained >= full_scale) / len(stained)
    means = [float(_usable(each[window])[inside].mean(dtype=float)) for each in channels]
    return Brightness(outline, float(stained.mean(dtype=float)), level, noise, saturated, means)


def mean_inside(plane: np.ndarray, polygon: np.ndarray) -> float:
    window, inside = _cut(polygon, plane.shape)
    pixels = _usable(plane[window])
    return float(pixels[inside].mean(dtype=float))


def noise_inside(plane: np.ndarray, polygon: np.ndarray) -> float:
    """The standard deviation of one pixel. It is taken from neighbours, to ignore slopes."""
    window, inside = _cut(polygon, plane.shape)
    pixels = _usable(plane[window])
    steps = np.diff(pixels, axis=0)[inside[1:] & inside[:-1]]
    return float(steps.std(dtype=float) / math.sqrt(2)) if steps.size else math.nan


def holds_pixels(polygon: np.ndarray, shape: tuple[int, ...]) -> bool:
    return bool(_inside(polygon, _bounds(polygon, shape)).any())


class _Surroundings:
    """The pixels around a point, and a smooth copy on a grid that does not move with the point."""

    def __init__(
        self, plane: np.ndarray, start: np.ndarray, pixel_um: float, full_scale: float
    ) -> None:
        self._start, self._pixel_um, self._shape = start, pixel_um, plane.shape
        self._block = block = min(max(1, round(_GRID_UM / pixel_um)), *plane.shape)
        reach = (RING_UM[1] + _FURTHEST_MOVE_UM) / pixel_um + block
        self._corner = np.maximum((start - reach) // block, 0).astype(int) * block
        (top, left), (bottom, right) = self._corner, np.ceil(start + reach).astype(int) + 1
        self._pixels = pixels = _usable(plane[top:bottom, left:right], full_scale)
        if block > 1:
            rows, columns = (side // block for side in pixels.shape)
            whole = pixels[: rows * block, : columns * block]
            pixels = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
        self._smooth = cv2.GaussianBlur(pixels, (0, 0), max(_GRID_UM / (block * pixel_um), 0.5))

    def find_outline(self) -> tuple[np.ndarray, np.ndarray]:
        """The soma's centre and its outer edge, where brightness falls most steeply.

        The centre is found anew from the edge, so that the place of a click does not matter.
        """
        moved_um = np.zeros(2)
        for _ in range(_RECENTRINGS):
            centre = self._start + moved_um / self._pixel_um
            radii_um = self._edge_um(centre)
            step_um = 2 * radii_um @ _DIRECTIONS / _RAYS
            if math.hypot(*step_um) < _SETTLED_UM:
                break
            moved_um += step_um
            moved_um *= _FURTHEST_MOVE_UM / max(math.hypot(*moved_um), _FURTHEST_MOVE_UM)
        radii = np.maximum((radii_um + _BEYOND_EDGE_UM) / self._pixel_um, 1)
        outline = np.clip(
            centre + _DIRECTIONS * radii[:, None], -0.5, np.subtract(self._shape, 0.5)
        )
        # Rounded as drawn shapes are, so that storing the polygon changes no measurement.
        return centre, outline.round(2)

    def ring(
        self,
        centre: np.ndarray,
        outline: np.ndarray,
        neighbours: np.ndarray | None,
        glass: shapely.Geometry | None,
    ) -> tuple[float, float]:
        """The ring's robust mean and noise. Dendrites and vessels go as outliers."""
        y, x = _RING_POINTS_UM / self._pixel_um + centre[:, np.newaxis]
        rows, columns = np.rint([y - self._corner[0], x - self._corner[1]]).astype(int)
        height, width = self._pixels.shape
        is_seen = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        if np.count_nonzero(is_seen) < _RING_SAMPLES / 50:
            return self._rest(outline)
        is_clear = is_seen.copy()
        if neighbours is not None and len(neighbours):
            squares = np.square(neighbours[:, :1] - y) + np.square(neighbours[:, 1:] - x)
            is_clear &= squares.min(axis=0) > (NEIGHBOUR_UM / self._pixel_um) ** 2
        if glass is not None:
            is_clear &= ~shapely.intersects_xy(glass, y, x)
        chosen = is_clear if np.count_nonzero(is_clear) > _RING_SAMPLES / 50 else is_seen
        values = self._sample(centre, _RING_POINTS_UM[:, np.newaxis])[0][chosen]
        middle = _quantile(values, 0.5)
        deviations = np.abs(values - middle)
        is_typical = deviations <= _OUTLIER_SDS * 1.4826 * _quantile(deviations, 0.5)
        rows, columns = rows[chosen][is_typical], columns[chosen][is_typical]
        steps = self._pixels[rows, columns] - self._pixels[np.abs(rows - 1), columns]
        return float(values[is_typical].mean(dtype=float)), float(steps.std() / math.sqrt(2))

    def _rest(self, outline: np.ndarray) -> tuple[float, float]:
        """In an image too small for the ring, all that lies outside the outline."""
        window = tuple(map(slice, self._corner, self._corner + self._pixels.shape))
        outside = ~_inside(outline, window)
        values = self._pixels[outside] if outside.any() else self._pixels
        steps = np.diff(self._pixels, axis=0)[outside[1:] & outside[:-1]]
        return float(np.median(values)), float(steps.std() / math.sqrt(2) if steps.size else np.nan)

    def _edge_um(self, centre: np.ndarray) -> np.ndarray:
        profiles = self._sample(centre, _RAY_POINTS_UM)
        falls = np.maximum(profiles[:, :-2] - profiles[:, 2:], 0)
        falls = _AMONG_RAYS @ (falls * _NEARNESS)
        falls /= falls.max() + 1e-30
        common = np.square(np.square(falls.sum(axis=0))) + 1e-9
        usual_um = float(common @ _EDGES_UM / common.sum())
        weights = (falls * falls * falls + 1e-9) * np.exp(
            np.square(_EDGES_UM / usual_um - 1) / (-2 * _ROUNDNESS**2)
        )
        return weights @ _EDGES_UM / weights.sum(axis=1)

    def _sample(self, centre: np.ndarray, offsets_um: np.ndarray) -> np.ndarray:
        """The smooth copy at (2, rows, columns) offsets from a place in the plane."""
        y, x = ((centre - self._corner + 0.5) / self._block - 0.5).tolist()
        down, right = offsets_um / (self._pixel_um * self._block)
        return cv2.remap(
            self._smooth, right + x, down + y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )


def _sunflower(count: int, inner: float, outer: float) -> np.ndarray:
    """y and x of points that cover a ring evenly."""
    radii = np.sqrt(np.linspace(inner**2, outer**2, count))
    angles = np.arange(count) * np.pi * (3 - math.sqrt(5))
    return np.array([radii * np.sin(angles), radii * np.cos(angles)], np.float32)


_RING_POINTS_UM = _sunflower(_RING_SAMPLES, *RING_UM)


def _quantile(values: np.ndarray, share: float) -> float:
    """Without interpolation, and so ten times as quick as NumPy's on small arrays."""
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _cut(polygon: np.ndarray, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], np.ndarray]:
    """The window around a polygon, and which of its pixels have their centres in it."""
    inside = _inside(polygon, window := _bounds(polygon, shape))
    return window, inside if inside.any() else ~inside


def _inside(polygon: np.ndarray, window: tuple[slice, ...]) -> np.ndarray:
    rows, columns = (np.arange(side.start, side.stop, dtype=float) for side in window)
    return mask_within([polygon], rows, columns)


def _bounds(polygon: np.ndarray, shape: tuple[int, ...]) -> tuple[slice, ...]:
    first, last = polygon.min(axis=0).tolist(), polygon.max(axis=0).tolist()
    return tuple(
        slice(min(max(math.floor(low), 0), side), min(max(math.ceil(high) + 1, 0), side))
        for low, high, side in zip(first, last, shape, strict=True)
    )


def _usable(pixels: np.ndarray, full_scale: float = math.inf) -> np.ndarray:
    """In float32, with the median for what is not a number, and a hot pixel cut to full scale."""
    usable = pixels.astype(np.float32)
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(usable)).all():
        usable[~finite] = np.median(usable[finite]) if finite.any() else 0
    if 0 < np.count_nonzero(is_over := usable > full_scale) <= 1 + _HOT_PIXEL_SHARE * usable.size:
        usable[is_over] = full_scale
    return usable
