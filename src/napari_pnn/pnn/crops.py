"""Bring every net of a study to one size of pixel and one scale of brightness, and flag doubts."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from napari_pnn.errors import InputError

WORKING_PIXEL_UM = 0.124
"""The pixel size of the method's own images, estimated from their optics."""

CROP_UM = 49.6
"""The side of a crop: 400 working pixels."""

MOST_PIXELS = 25_000_000
"""The largest image searched for keypoints, whose blurred copies then take about 2 GB."""

FEWEST_KEYPOINTS = 10
"""With fewer, one keypoint more or less changes much of the descriptor."""

MOST_SATURATED_SHARE = 0.001
"""Of the crop, and so about 1% of the net, which covers roughly a tenth of it."""

COARSEST_PIXEL_UM = 0.3
"""The holes of the mesh are about 1 µm across, and it takes three pixels to show one."""

_SAME_PIXEL_TOLERANCE = 0.01
_COMMON_BIT_DEPTHS = (8, 12, 14, 16)
_FEWEST_STRAYS, _STRAY_SHARE = 20, 1e-4
_FEWEST_TO_OUTVOTE = 4


@dataclass(frozen=True)
class Crop:
    """One net, ready for `find_keypoints`."""

    pixels: np.ndarray
    """float32 on the 0-255 scale, at the working pixel size."""
    origin_yx: tuple[int, int]
    """The first pixel of the source plane that the crop covers."""
    step_yx: tuple[float, float]
    """Source pixels to one pixel of the crop."""
    runs_off_field: bool
    saturated_share: float
    """The share of the covered source pixels that are at full scale."""

    def to_image(self, points_yx: np.ndarray) -> np.ndarray:
        """Where points (n, 2) of the crop lie in the source plane."""
        # Resampling keeps the outer edges of the pixels in place, not their centres.
        return (np.asarray(points_yx) + 0.5) * self.step_yx - 0.5 + self.origin_yx


def usual_peak(planes: Iterable[np.ndarray]) -> tuple[float, float]:
    """The largest magnitude of a stack: without a few hot pixels, and with them."""
    largest = [np.zeros(1)]
    for plane in planes:
        stray = min(_FEWEST_STRAYS + int(_STRAY_SHARE * plane.size), plane.size // 100)
        sizes = plane if plane.dtype.kind == "u" else np.abs(plane[np.isfinite(plane)], dtype=float)
        sizes = sizes.ravel()
        if len(sizes) > stray:
            largest.append(np.partition(sizes, -stray - 1)[-stray - 1 :].copy())
    return float(max(top[0] for top in largest)), float(max(top.max() for top in largest))


def full_scale(peaks: Sequence[float], is_float: bool) -> float:
    """The grey value that maps to 255, from the usual peak of each image of a study.

    This is for files that do not declare their depth: 12-bit data usually sits in 16-bit files.
    Among several images, a single one that is deeper than all others does not decide.
    """
    peak = sorted(peaks)[-2 if len(peaks) >= _FEWEST_TO_OUTVOTE else -1]
    if is_float and peak <= 1:
        return 1.0
    needed = math.ceil(peak).bit_length()
    bits = next((depth for depth in _COMMON_BIT_DEPTHS if depth >= needed), needed)
    return float(2**bits - 1)


def crop_net(
    plane: np.ndarray,
    centre_yx: tuple[float, float] | None,
    pixel_um: float,
    full_scale: float,
    *,
    working_um: float = WORKING_PIXEL_UM,
    crop_um: float = CROP_UM,
    aspect: float = 1.0,
    adjust: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Crop:
    """Cut the net at `centre_yx` out of a plane, or take the whole plane if that is None.

    A crop that runs off the field is smaller, because the edge of any padding could add keypoints.
    `aspect` is a pixel's height over its width, which is `pixel_um`.
    `adjust` is given the pixels on the 0–255 scale, before they are resampled.
    """
    if len(plane.shape) != 2 or 0 in plane.shape:
        raise InputError(f"A net is cut from one plane, not from an image of shape {plane.shape}.")
    for name, value in [
        ("pixel size", pixel_um),
        ("working pixel size", working_um),
        ("crop size", crop_um),
        ("full-scale grey value", full_scale),
    ]:
        if not 0 < value < math.inf:
            raise InputError(f"The {name} must be a positive number, not {value:g}.")

    zoom = pixel_um / working_um
    if abs(zoom - 1) <= _SAME_PIXEL_TOLERANCE:
        zoom = 1.0
    if centre_yx is None:
        source, origin, runs_off_field = plane[:, :], (0, 0), False
    else:
        side = max(1, round(crop_um / working_um / zoom))
        source, origin = _window(plane, centre_yx, side)
        runs_off_field = source.shape != (side, side)

    values = np.nan_to_num(source.astype(np.float32), posinf=full_scale, neginf=0)
    if source.dtype.kind != "u":  # Keypoints ignore an offset, but not a background cut off at 0.
        values -= min(float(np.quantile(values, 0.001, method="higher")), 0)
    in_range = np.clip(values, 0, full_scale) * np.float32(255 / full_scale)
    pixels = _resample(adjust(in_range.astype(np.float32)), (zoom * aspect, zoom))
    return Crop(
        pixels=pixels,
        origin_yx=origin,
        step_yx=(source.shape[0] / pixels.shape[0], source.shape[1] / pixels.shape[1]),
        runs_off_field=runs_off_field,
        saturated_share=float(np.mean(source >= full_scale)),
    )


def too_few_keypoints(count: int) -> bool:
    """Whether the descriptor rests on too few keypoints to be trusted."""
    return count < FEWEST_KEYPOINTS


def saturated(share: float) -> bool:
    """Whether so much of a crop is at full scale that part of the mesh is lost."""
    return share > MOST_SATURATED_SHARE


def too_coarse(pixel_um: float) -> bool:
    """Whether pixels of this size cannot resolve the mesh."""
    return pixel_um > COARSEST_PIXEL_UM


def overlapping(centres_um: np.ndarray, crop_um: float = CROP_UM) -> np.ndarray:
    """For each net (n, 2) of one field, whether the centre of another lies inside its crop."""
    centres = np.asarray(centres_um, dtype=float).reshape(len(centres_um), 2)
    distances, _ = KDTree(centres).query(centres, k=2, p=np.inf)
    return distances[:, 1] < crop_um / 2


def _window(
    plane: np.ndarray, centre_yx: tuple[float, float], side: int
) -> tuple[np.ndarray, tuple[int, int]]:
    """The part of a square around the centre that lies in the plane, and its first pixel."""
    y, x = centre_yx
    height, width = plane.shape
    if not (-0.5 <= y < height - 0.5 and -0.5 <= x < width - 0.5):
        raise InputError(f"The net at y {y:g}, x {x:g} is outside the {height} × {width} image.")
    top, left = (math.floor(centre - side / 2 + 1) for centre in centre_yx)
    origin = (max(top, 0), max(left, 0))
    return plane[origin[0] : top + side, origin[1] : left + side], origin


def _resample(pixels: np.ndarray, zooms: tuple[float, float]) -> np.ndarray:
    height, width = (max(1, round(n * zoom)) for n, zoom in zip(pixels.shape, zooms, strict=True))
    if height * width > MOST_PIXELS:
        raise InputError(
            f"At the working pixel size this net would be {height} × {width} pixels. "
            "Check the pixel size, and that the image shows one net and not a whole field."
        )
    # Neither method overshoots: ringing around a bright strand would be taken for keypoints.
    method = cv2.INTER_AREA if max(zooms) <= 1 else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)
