"""A dendrite laid out straight, and the way between that strip and the stack.

A *position* is z, y, x in the stack's pixels. A *place* is along, across in µm: along from the
dendrite's first point, and across from its axis, positive below it in the strip. The strip is
the image turned and bent, never mirrored.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from napari_pnn.spines.centrelines import (
    STEP_UM,
    WEIGHTS_APART,
    directions,
    distances_along,
    resample,
)

HALF_WIDTH_UM = 4.4
DEPTH_UM = 2.5
"""How far above and below the centreline a strip looks."""
MARGIN_UM = 1.5
"""How far a strip runs on past each end."""

_STEPS_UM = (0.05, 0.1)
# An axis that followed every bend would stretch the spines outside it and fold those inside.
_STIFFNESS_UM = 2.0
_BLUR_UM = 0.11
_FADE_UM = 1.0
_HEAD_UM = 0.9
_SNAP_UM = 0.45
_SHAFT_SAMPLE_UM = 3.0


@dataclass(frozen=True)
class Strip:
    """A projection of the few µm above and below a centreline, smoothed for the eye."""

    pixels: np.ndarray
    step_um: float
    start_um: float
    """Where along the dendrite the middle of the first column lies. The middle row is the axis."""
    length_um: float
    """Of the axis, in the plane. The dendrite's own length is its `Centreline`'s."""

    @property
    def end_um(self) -> float:
        return self.start_um + (self.pixels.shape[1] - 1) * self.step_um

    @property
    def half_width_um(self) -> float:
        return len(self.pixels) // 2 * self.step_um


class Straightening:
    """`centreline_um` is a `Centreline`'s points. Reverse them to turn the strip round."""

    def __init__(
        self, centreline_um: np.ndarray, voxel_um: np.ndarray, half_width_um: float = HALF_WIDTH_UM
    ) -> None:
        self.voxel_um = np.asarray(voxel_um, float)
        self.step_um = float(np.clip(self.voxel_um[2], *_STEPS_UM))
        half = round(half_width_um / self.step_um)
        self._across = np.arange(-half, half + 1) * self.step_um
        self._axis = _stiffened(centreline_um)
        self._along = distances_along(self._axis[:, 1:])
        self.length_um = float(self._along[-1])
        self._forward = directions(self._axis)
        self._tree = KDTree(self._axis * WEIGHTS_APART)

    def to_stack(self, places: np.ndarray) -> np.ndarray:
        """Positions, at the depth of the centreline."""
        along, across = np.reshape(places, (-1, 2)).T
        feet, forward = self._at(along)
        return (feet + across[:, None] * _sideways(forward)) / self.voxel_um

    def to_strip(self, positions: np.ndarray) -> np.ndarray:
        """Places. Depth only settles which stretch is meant where the dendrite crosses itself."""
        points = np.reshape(positions, (-1, 3)) * self.voxel_um
        along = self._along[self._tree.query(points * WEIGHTS_APART)[1]]
        for _ in range(12):  # slide each foot until its point lies straight beside it
            feet, forward = self._at(along)
            along = along + 0.7 * ((points - feet) * forward).sum(axis=1)
        feet, forward = self._at(along)
        return np.column_stack([along, ((points - feet) * _sideways(forward)).sum(axis=1)])

    def project(self, stack: np.ndarray, spines: np.ndarray | None = None) -> Strip:
        """The strip. It also looks at the depth of each of `spines`, so that none is left out."""
        along = np.arange(-MARGIN_UM, self.length_um + MARGIN_UM, self.step_um)
        depths = self._at(along)[0][:, 0]
        spines = np.empty((0, 3)) if spines is None else np.reshape(spines, (-1, 3))
        spine_places, spine_planes = self.to_strip(spines), _planes_of(stack, spines[:, 0])
        grid = self._grid(along)
        pixels = np.full(grid.shape[:2], -np.inf, np.float32)
        for z in np.union1d(self._planes_near(stack, depths), spine_planes).tolist():
            # Planes fade in and out, or each change of depth would leave a seam.
            weights = np.tile(self._nearness(stack, z, depths), (len(self._across), 1))
            for at, side in spine_places[spine_planes == z]:
                apart = np.hypot(along - at, self._across[:, None] - side)
                weights = np.maximum(weights, _fading(apart - _HEAD_UM, _FADE_UM / 2))
            if len(used := np.flatnonzero(weights.any(axis=0))):
                part = np.s_[:, used[0] : used[-1] + 1]
                plane = self._sample(stack, z, grid[part])
                faded = plane.min() + (plane - plane.min()) * weights[part]
                pixels[part] = np.maximum(pixels[part], faded)
        return Strip(pixels, self.step_um, -MARGIN_UM, self.length_um)

    def head_near(self, stack: np.ndarray, place: tuple[float, float]) -> np.ndarray:
        """The position of the head that a click on the strip means, on its brightest plane.

        Where no summit is near, as on a filopodium, the click keeps its place and gains a depth.
        """
        along = place[0] + np.arange(-_SHAFT_SAMPLE_UM, _SHAFT_SAMPLE_UM, self.step_um)
        planes = self._planes_near(stack, self._at(np.array(place[:1]))[0][:, 0])
        grid = self._grid(along)
        light = np.array([self._sample(stack, z, grid, 2 * _BLUR_UM) for z in planes.tolist()])
        # The shaft is the same all along a row, and would pull the point off the head.
        light -= np.quantile(light, 0.25, axis=2, keepdims=True)
        top = light.max(axis=0)
        apart = np.hypot(along - place[0], self._across[:, None] - place[1])
        summits = (top == cv2.dilate(top, np.ones((3, 3)))) & (apart <= _SNAP_UM)
        best = np.where(summits, top, -np.inf).argmax() if summits.any() else apart.argmin()
        row, column = np.unravel_index(best, top.shape)
        x, y = grid[row, column]
        return np.array([planes[light[:, row, column].argmax()], y, x], float)

    def block_around(
        self, stack: np.ndarray, position: np.ndarray, half_um: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The planes near a position, and a square of each: turned as the strip, but not bent."""
        forward = self._at(self.to_strip(position)[:, 0])[1]
        half = round(half_um / self.step_um)
        steps = np.arange(-half, half + 1)[:, None] * self.step_um
        points = position * self.voxel_um + steps * forward + steps[:, None] * _sideways(forward)
        grid = (points / self.voxel_um)[..., :0:-1]
        planes = self._planes_near(stack, position[:1] * self.voxel_um[0])
        return planes, np.array([self._sample(stack, z, grid) for z in planes.tolist()])

    def _at(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points of the axis, which runs straight on past its ends, and its direction there."""
        feet, forward = (
            np.column_stack([np.interp(along, self._along, axis) for axis in values.T])
            for values in (self._axis, self._forward)
        )
        beyond = along - np.clip(along, 0, self.length_um)
        return feet + beyond[:, None] * forward, forward

    def _grid(self, along: np.ndarray) -> np.ndarray:
        """x, y in the stack of each of the strip's pixels."""
        feet, forward = self._at(along)
        points = feet + self._across[:, None, None] * _sideways(forward)
        return (points / self.voxel_um)[..., :0:-1].astype(np.float32)

    def _nearness(self, stack: np.ndarray, z: int, depths_um: np.ndarray) -> np.ndarray:
        z_um = self.voxel_um[0]
        apart = np.abs(z * z_um - np.clip(depths_um, 0, (len(stack) - 1) * z_um))
        return _fading(apart - max(DEPTH_UM, z_um / 2), _FADE_UM)

    def _planes_near(self, stack: np.ndarray, depths_um: np.ndarray) -> np.ndarray:
        return np.flatnonzero(
            [self._nearness(stack, z, depths_um).max() >= 0.5 for z in range(len(stack))]
        )

    def _sample(
        self, stack: np.ndarray, z: int, grid: np.ndarray, blur_um: float = _BLUR_UM
    ) -> np.ndarray:
        """Only the part under the grid is read. Outside the image there is its darkest value."""
        sigma = blur_um / self.voxel_um[2]
        last = np.subtract(stack.shape[:0:-1], 1)
        low = np.clip(grid.min(axis=(0, 1)) - 3 * sigma - 1, 0, last).astype(int)
        high = np.clip(grid.max(axis=(0, 1)) + 3 * sigma + 1, 0, last).astype(int) + 1
        part: np.ndarray = np.array(stack[z, low[1] : high[1], low[0] : high[0]], np.float32)
        np.nan_to_num(part, copy=False, posinf=0, neginf=0)
        part = cv2.GaussianBlur(part, (0, 0), sigma)
        inside = (grid - low).astype(np.float32)
        return cv2.remap(
            part, inside[..., 0], inside[..., 1], cv2.INTER_LINEAR, borderValue=float(part.min())
        )


def _stiffened(centreline_um: np.ndarray) -> np.ndarray:
    flat = np.array([1e-3, 1, 1])  # depth counts only so that a path straight down has a length
    even = resample(centreline_um, STEP_UM, flat)
    margin = round(4 * _STIFFNESS_UM / STEP_UM)
    padded = np.pad(even, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    even[:, 1:] = gaussian_filter1d(padded[:, 1:], _STIFFNESS_UM / STEP_UM, axis=0)[margin:-margin]
    return resample(even, STEP_UM, flat)


def _sideways(forward: np.ndarray) -> np.ndarray:
    return forward[:, [0, 2, 1]] * (0, 1, -1)


def _fading(beyond_um: np.ndarray, over_um: float) -> np.ndarray:
    return np.clip(1 - beyond_um / over_um, 0, 1)


def _planes_of(stack: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(z), 0, len(stack) - 1).astype(int)
