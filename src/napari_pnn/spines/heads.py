"""Finding a spine's head near its point, and the width of that head as the microscope shows it.

The work is done in a patch whose rows run parallel to the shaft. The shaft and the background
are then the same all along each row, and can be taken away.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

_HALF_PATCH_UM = 3.0
_FINEST_STEP_UM = 0.05
_FOCUS_REACH_UM = 1.2
_HEAD_REACH_UM = 0.7  # some labs mark the tip
_FINDING_BLUR_UM = 0.12
_SIGMAS_UM = np.geomspace(0.06, 0.9, 120)
_SHIFTS_UM = np.linspace(-0.1, 0.1, 7)
_BAND_UM = 0.17
_WIDEST_UM = 2.4
_FOOT = 0.3


@dataclass(frozen=True)
class Head:
    centre: np.ndarray
    """z, y, x in pixels."""
    sigma_um: float
    """Of the Gaussian that fits its profile along the shaft."""
    prominence: float
    """Its height, in units of the profile's noise."""
    valley: float
    """The share of its height that is left, on the worse side, where the head ends."""


def patch_around(
    plane: np.ndarray, centre: np.ndarray, direction: np.ndarray, step_px: float, half: int
) -> np.ndarray:
    """A square of 2 × `half` + 1 samples whose rows run along `direction` (y, x)."""
    reach = int(1.5 * half * step_px) + 2
    low = np.maximum(np.rint(centre).astype(int) - reach, 0)
    source: np.ndarray = np.array(plane[tuple(map(slice, low, low + 2 * reach + 1))], np.float32)
    cv2.patchNaNs(source, 0)
    if step_px > 1:
        source = cv2.GaussianBlur(source, (0, 0), 0.4 * step_px)
    axes = _axes(direction)[::-1, ::-1] * step_px
    corner = (centre - low)[::-1] - axes @ (half, half)
    return cv2.warpAffine(
        source,
        np.column_stack([axes, corner]),
        (2 * half + 1,) * 2,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )


def find_head(
    stack: np.ndarray, voxel_um: np.ndarray, point: np.ndarray, direction: np.ndarray
) -> Head:
    """`point` is z, y, x in pixels, and `direction` the shaft's as y, x."""
    z_um, pixel_um, _ = voxel_um
    step_um = float(np.clip(pixel_um, _FINEST_STEP_UM, 2 * _FINEST_STEP_UM))
    half = round(_HALF_PATCH_UM / step_um)
    own = int(np.clip(round(point[0]), 0, len(stack) - 1))
    reach = max(1, round(_FOCUS_REACH_UM / z_um))
    planes = range(max(own - reach, 0), min(own + reach + 1, len(stack)))
    patches = np.array(
        [patch_around(stack[z], point[1:], direction, step_um / pixel_um, half) for z in planes]
    )
    # Closely spaced planes show the same head, and together with less noise.
    together = np.abs(np.subtract.outer(planes, planes)) * z_um <= 0.35
    patches = np.tensordot(together / together.sum(axis=1, keepdims=True), patches, 1)
    smooth = np.array([cv2.GaussianBlur(p, (0, 0), _FINDING_BLUR_UM / step_um) for p in patches])
    smooth -= np.sort(smooth)[..., half // 2, None]
    plane, row, column = _climb(smooth, (planes.index(own), half, half), _HEAD_REACH_UM / step_um)
    band = round(_BAND_UM / step_um)
    profile = patches[plane, row - band : row + band + 1].mean(axis=0)
    along_um = (np.arange(len(profile)) - column) * step_um
    moved = _axes(direction) @ (row - half, column - half) * step_um / pixel_um
    centre = np.clip([planes[plane], *(point[1:] + moved)], 0, np.subtract(stack.shape, 1))
    return Head(centre, *_fit(along_um, profile, max(step_um, pixel_um)))


def _axes(direction: np.ndarray) -> np.ndarray:
    """The columns are the steps in y, x to a patch's next row and to its next column."""
    down, right = direction
    return np.array([[right, down], [-down, right]])


def _climb(values: np.ndarray, start: tuple[int, ...], reach: float) -> tuple[int, ...]:
    """Uphill from the start to the nearest summit, or as far as the reach in the plane allows."""
    rows, columns = np.ogrid[: values.shape[1], : values.shape[2]]
    values = np.where(np.hypot(rows - start[1], columns - start[2]) <= reach, values, -np.inf)
    here = start
    while True:
        low = np.maximum(np.subtract(here, 1), 0)
        around = values[tuple(map(slice, low, np.add(here, 2)))]
        if around.max() <= values[here]:
            return here
        here = tuple(low + np.unravel_index(around.argmax(), around.shape))


def _fit(along_um: np.ndarray, profile: np.ndarray, pixel_um: float) -> tuple[float, ...]:
    """Sigma, prominence and valley, by least squares over a grid of widths and centres."""
    step_um, middle = along_um[1] - along_um[0], int(np.abs(along_um).argmin())
    smooth = gaussian_filter1d(profile, 0.08 / step_um)
    darkness = np.sort(smooth)[len(smooth) // 5]
    sides = smooth[middle::-1], smooth[middle:]
    slopes = [_slope(side[: round(_WIDEST_UM / 2 / step_um)] - darkness) for side in sides]
    # A neighbour only ever widens a side, so the narrower one says how much of the profile is head.
    half = max(min(int(slope.argmin()) for slope in slopes), round(2 * pixel_um / step_um))
    inside = slice(max(middle - half, 0), middle + half + 1)
    seen = profile[inside] - np.mean([side[: 2 * half + 1].min() for side in sides])
    offsets = along_um[inside] - _SHIFTS_UM[:, None]
    models = np.exp(-0.5 * (offsets / _SIGMAS_UM[:, None, None]) ** 2)
    explained = models @ seen / np.linalg.norm(models, axis=2)
    sigma = _SIGMAS_UM[explained.max(axis=1).argmax()]
    noise = np.std(profile - smooth) + 1e-9
    return sigma, seen.max() / noise, max(slope.min() for slope in slopes)


def _slope(side: np.ndarray) -> np.ndarray:
    """Shares of the summit, down to where the light has all but gone or rises to a neighbour."""
    share = side / side[0] if side[0] > 0 else np.ones_like(side)
    is_past = (share > np.minimum.accumulate(share) + 0.1) | (share < _FOOT)
    return share[: np.argmax([*is_past, True]) + 1]
