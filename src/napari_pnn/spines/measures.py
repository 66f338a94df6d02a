"""The size and brightness of spines, and the reasons to doubt them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntFlag
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_pnn.spines.centrelines import NO_DENDRITE, STEP_UM, Centreline, assign
from napari_pnn.spines.heads import find_head, patch_around

FWHM_PER_SIGMA = 2.355
# This and the thresholds below were set on simulated spines.
_WIDTH_IN_BLURS, _DIAMETER_IN_SIGMAS = (1.1, 1.5), (2.4, 3.2)
_USUAL_BLUR_UM, _BLUR_SPREAD = 0.21, 1.6
_RESOLVED_FROM_BLURS = 1.15
_LEAST_PROMINENCE = 6.0
_HIGHEST_VALLEY = 0.5
_CORE_UM = 0.15
_CLIPPED_SHARE = 0.1
_SHAFT_STRETCH_UM = 2.5
_SURROUNDINGS_UM = 4.0
_BACKGROUND_STEP_UM = 0.2
_ALONG_X = np.array([0.0, 1.0])
_ACROSS_UM = np.linspace(-2.5, 2.5, 101)


class Doubt(IntFlag):
    NO_CLEAR_HEAD = 1
    SMALLER_THAN_THE_BLUR = 2
    TOUCHES_A_NEIGHBOUR = 4
    OVERLAPS_THE_SHAFT = 8
    SATURATED = 16
    AT_THE_EDGE = 32

    @property
    def words(self) -> list[str]:
        return [str(doubt.name).lower().replace("_", " ") for doubt in self]


UNUSABLE_SIZE = ~(Doubt.SMALLER_THAN_THE_BLUR | Doubt.SATURATED)
"""Those two stay in averages, which would otherwise lose their smallest and largest heads."""


@dataclass(frozen=True)
class Measures:
    """A row for each point, and a column for each channel. What cannot be had is NaN."""

    head_diameter_um: np.ndarray
    shaft_distance_um: np.ndarray
    """From the middle of the head to the centreline."""
    head_brightness: np.ndarray
    """In grey values above the background."""
    head_to_shaft: np.ndarray
    saturated: np.ndarray
    """Whether the head, or the shaft beside it, is clipped in that channel."""
    doubts: np.ndarray


class _Shaft(NamedTuple):
    width_um: float
    edge_um: float
    """The sigma of the blur that would make a sharp step as steep as its edges."""


class _Light(NamedTuple):
    brightness: float
    to_shaft: float
    is_head_clipped: bool
    is_shaft_clipped: bool


def measure_spines(
    channels: Sequence[np.ndarray],
    own: int,
    voxel_um: np.ndarray,
    points: np.ndarray,
    centrelines: Sequence[Centreline],
    reach_um: float,
    resolution_um: float = 0.0,
) -> Measures:
    """Measure at `points`, in pixels. Shapes come from the channel `own`, which fills the cell.

    `resolution_um` is the focus's full width at half maximum in the plane, or 0 if unknown.
    """
    stack, ceilings = channels[own], list(map(_ceiling, channels))
    shafts = [_cross_section(stack, voxel_um, line) for line in centrelines]
    blur_um = _blur(shafts, voxel_um[2], resolution_um)
    where = assign(points * voxel_um, centrelines, reach_um)
    rows = []
    for point, number, foot in zip(points, where.dendrite, where.foot, strict=True):
        direction, stretch, shaft_um = _ALONG_X, np.empty((0, 3)), 0.0
        if number != NO_DENDRITE:
            line, span = centrelines[number], round(_SHAFT_STRETCH_UM / STEP_UM)
            direction, shaft_um = line.directions[foot, 1:], shafts[number].width_um
            stretch = line.points[max(foot - span, 0) : foot + span + 1]
        head = find_head(stack, voxel_um, point, direction)
        lights = [
            _light(channel, ceiling, voxel_um[2], head.centre, stretch / voxel_um)
            for channel, ceiling in zip(channels, ceilings, strict=True)
        ]
        away = head.centre * voxel_um - stretch
        to_edge = np.minimum(head.centre, np.subtract(stack.shape, 1) - head.centre) * voxel_um
        holds = {
            Doubt.NO_CLEAR_HEAD: head.prominence < _LEAST_PROMINENCE,
            Doubt.SMALLER_THAN_THE_BLUR: head.sigma_um < _RESOLVED_FROM_BLURS * blur_um,
            Doubt.TOUCHES_A_NEIGHBOUR: head.valley > _HIGHEST_VALLEY,
            Doubt.OVERLAPS_THE_SHAFT: (np.linalg.norm(away[:, 1:], axis=1) < shaft_um / 2).any(),
            Doubt.SATURATED: lights[own].is_head_clipped,
            Doubt.AT_THE_EDGE: to_edge[1:].min() < FWHM_PER_SIGMA * head.sigma_um,
        }
        doubts = Doubt(sum(doubt for doubt, is_so in holds.items() if is_so))
        rows.append(
            (
                _diameter(head.sigma_um, blur_um, doubts),
                min(np.linalg.norm(away, axis=1), default=np.nan),
                [light.brightness for light in lights],
                [light.to_shaft for light in lights],
                [light.is_head_clipped or light.is_shaft_clipped for light in lights],
                int(doubts),
            )
        )
    return Measures(*(np.array([row[n] for row in rows]) for n in range(len(fields(Measures)))))


def _blur(shafts: Sequence[_Shaft], pixel_um: float, resolution_um: float) -> float:
    """The sigma of the focus, a tenth wider for its glow, and no finer than the pixels."""
    # A shaft out of focus has soft edges too, so the sharpest says most about the microscope.
    edge_um = min((shaft.edge_um for shaft in shafts), default=_USUAL_BLUR_UM)
    # A shaft is round, so its edges vary less between microscopes than the focus does.
    judged_um = _USUAL_BLUR_UM * (edge_um / _USUAL_BLUR_UM) ** _BLUR_SPREAD
    return max(1.1 * resolution_um / FWHM_PER_SIGMA or judged_um, 2 * pixel_um / FWHM_PER_SIGMA)


def _diameter(sigma_um: float, blur_um: float, doubts: Doubt) -> float:
    """Of the ball that would look so wide.

    Taking the blur out in full would multiply the noise of small heads, so the factor only moves
    between two bounds. A head in doubt looks wider than it is, and gets the lower one.
    """
    if Doubt.NO_CLEAR_HEAD in doubts:
        return np.nan
    blurs = 0.0 if doubts else sigma_um / blur_um
    return sigma_um * float(np.interp(blurs, _WIDTH_IN_BLURS, _DIAMETER_IN_SIGMAS))


def _values_at(stack: np.ndarray, places: np.ndarray) -> np.ndarray:
    nearest = np.clip(np.rint(places).astype(int), 0, np.subtract(stack.shape, 1))
    return np.nan_to_num(stack[tuple(np.moveaxis(nearest, -1, 0))].astype(float))


def _cross_section(stack: np.ndarray, voxel_um: np.ndarray, line: Centreline) -> _Shaft:
    sideways = line.directions[:, [0, 2, 1]] * (0, 1, -1)
    places = line.points[:, None] + _ACROSS_UM[:, None] * sideways[:, None]
    # The middle half of the values is free of spines.
    values = np.sort(_values_at(stack, places / voxel_um), axis=0)
    profile = values[len(values) // 4 : len(values) * 3 // 4 + 1].mean(axis=0)
    profile = gaussian_filter1d(profile - profile.min(), 1)
    step_um = _ACROSS_UM[1] - _ACROSS_UM[0]
    steepest = np.abs(np.gradient(profile, step_um)).max()
    edge_um = profile.max() / steepest / np.sqrt(2 * np.pi) if steepest else np.inf
    return _Shaft(step_um * (profile > profile.max() / 2).sum(), edge_um)


def _light(
    stack: np.ndarray, ceiling: float, pixel_um: float, centre: np.ndarray, stretch: np.ndarray
) -> _Light:
    """In the middle of the head, and along the `stretch` of shaft beside it, all in pixels."""
    reach = int(_CORE_UM / pixel_um)
    around = np.mgrid[:1, -reach : reach + 1, -reach : reach + 1].reshape(3, -1).T
    core = _values_at(stack, centre + around[np.linalg.norm(around, axis=1) <= _CORE_UM / pixel_um])
    step_px, half = _BACKGROUND_STEP_UM / pixel_um, round(_SURROUNDINGS_UM / _BACKGROUND_STEP_UM)
    patch = patch_around(stack[round(centre[0])], centre[1:], _ALONG_X, step_px, half)
    darkest_first = np.sort(cv2.GaussianBlur(patch, (0, 0), 1.5), axis=None)
    dark, background = darkest_first[[patch.size // 10, patch.size // 4]]
    brightness, to_shaft = core.mean() - background, np.nan
    shaft = _values_at(stack, stretch)
    if len(shaft):
        above = np.median(gaussian_filter1d(shaft, 3)) - background
        # A marker of synapses may leave the shaft dark, and a ratio to noise means nothing.
        if above > 3 * (background - dark) + 2 * shaft.std() / np.sqrt(len(shaft)):
            to_shaft = brightness / above
    clipped = ((values >= ceiling).sum() > _CLIPPED_SHARE * len(values) for values in (core, shaft))
    return _Light(brightness, to_shaft, *clipped)


def _ceiling(stack: np.ndarray) -> float:
    """The grey value at which the detector clipped, if it did: a full scale, or a crowded top."""
    top = max(np.nanmax(plane) for plane in stack)
    if top >= 255 and np.log2(float(top) + 1).is_integer():  # a detector's full scale
        return top
    is_crowded = top > 0 and sum((plane == top).sum() for plane in stack) > 10
    return top if is_crowded else np.inf
