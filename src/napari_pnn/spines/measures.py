"""The size and brightness of spines, and the reasons to doubt them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_pnn.spines.centrelines import NO_DENDRITE, STEP_UM, Centreline, assign
from napari_pnn.spines.heads import find_head, patch_around

FWHM_PER_SIGMA = 2.355
# A ball looks narrower than it is at half its height. Both factors were set on simulation.
_DIAMETER_PER_SIGMA = 1.11 * FWHM_PER_SIGMA
_RESOLVED_FROM_BLURS = 1.05
_LEAST_PROMINENCE = 6.0
_HIGHEST_VALLEY = 0.5
_CORE_UM = 0.15
_CLIPPED_SHARE = 0.1
_SHAFT_STRETCH_UM = 2.5
_SURROUNDINGS_UM = 4.0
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


def measure_spines(
    channels: Sequence[np.ndarray],
    own: int,
    voxel_um: np.ndarray,
    points: np.ndarray,
    centrelines: Sequence[Centreline],
    reach_um: float,
) -> Measures:
    """Measure at `points`, in pixels. Shapes come from the channel `own`, which fills the cell."""
    stack, count = channels[own], len(points)
    diameter, distance = np.full((2, count), np.nan)
    brightness, ratio = np.full((2, count, len(channels)), np.nan)
    saturated, doubts = np.zeros(ratio.shape, bool), np.zeros(count, int)
    ceilings = [_ceiling(channel) for channel in channels]
    shafts = [_cross_section(stack, voxel_um, line) for line in centrelines]
    # Blur can only make an edge less steep, so the steepest shaft says most about it.
    blur_um = max(min((blur for _, blur in shafts), default=0), voxel_um[2] * 2 / FWHM_PER_SIGMA)
    where = assign(points * voxel_um, centrelines, reach_um)
    for n, (point, number, foot) in enumerate(zip(points, where.dendrite, where.foot, strict=True)):
        line = None if number == NO_DENDRITE else centrelines[number]
        head = find_head(
            stack, voxel_um, point, line.directions[foot, 1:] if line else np.eye(2)[1]
        )
        diameter[n], beside, is_over_shaft = _DIAMETER_PER_SIGMA * head.sigma_um, None, False
        if line:
            span = round(_SHAFT_STRETCH_UM / STEP_UM)
            stretch = line.points[max(foot - span, 0) : foot + span + 1]
            away = head.centre * voxel_um - stretch
            distance[n] = np.linalg.norm(away, axis=1).min()
            is_over_shaft = np.linalg.norm(away[:, 1:], axis=1).min() < shafts[number][0] / 2
            beside = stretch / voxel_um
        for c, (channel, ceiling) in enumerate(zip(channels, ceilings, strict=True)):
            core, background, noise = _head_light(channel, voxel_um[2], head.centre)
            shaft = background if beside is None else np.median(_values_at(channel, beside))
            brightness[n, c] = core.mean() - background
            if shaft - background > 3 * noise:
                ratio[n, c] = brightness[n, c] / (shaft - background)
            is_clipped = (core >= ceiling).mean() >= _CLIPPED_SHARE
            saturated[n, c] = is_clipped or shaft >= ceiling
            if c == own and is_clipped:
                doubts[n] = Doubt.SATURATED
        to_edge = np.minimum(head.centre, np.subtract(stack.shape, 1) - head.centre) * voxel_um
        holds = {
            Doubt.NO_CLEAR_HEAD: head.prominence < _LEAST_PROMINENCE,
            Doubt.SMALLER_THAN_THE_BLUR: head.sigma_um < _RESOLVED_FROM_BLURS * blur_um,
            Doubt.TOUCHES_A_NEIGHBOUR: head.valley > _HIGHEST_VALLEY,
            Doubt.OVERLAPS_THE_SHAFT: is_over_shaft,
            Doubt.AT_THE_EDGE: to_edge[1:].min() < diameter[n],
        }
        doubts[n] |= sum(doubt for doubt, is_so in holds.items() if is_so)
    diameter[doubts & Doubt.NO_CLEAR_HEAD > 0] = np.nan
    return Measures(diameter, distance, brightness, ratio, saturated, doubts)


def _values_at(stack: np.ndarray, places: np.ndarray) -> np.ndarray:
    nearest = np.clip(np.rint(places).astype(int), 0, np.subtract(stack.shape, 1))
    return np.nan_to_num(stack[tuple(np.moveaxis(nearest, -1, 0))].astype(float))


def _cross_section(
    stack: np.ndarray, voxel_um: np.ndarray, line: Centreline
) -> tuple[float, float]:
    """The shaft's width at half its height, and the blur (sigma) that its edges allow at most."""
    sideways = line.directions[:, [0, 2, 1]] * (0, 1, -1)
    places = line.points[:, None] + _ACROSS_UM[:, None] * sideways[:, None]
    # The middle half of the values is free of spines.
    values = np.sort(_values_at(stack, places / voxel_um), axis=0)
    profile = values[len(values) // 4 : len(values) * 3 // 4 + 1].mean(axis=0)
    profile = gaussian_filter1d(profile - profile.min(), 1)
    step_um = _ACROSS_UM[1] - _ACROSS_UM[0]
    steepest = np.abs(np.gradient(profile, step_um)).max()
    blur_um = profile.max() / steepest / np.sqrt(2 * np.pi) if steepest else np.inf
    return step_um * (profile > profile.max() / 2).sum(), blur_um


def _head_light(
    stack: np.ndarray, pixel_um: float, centre: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """The pixels in the middle of the head, the background around it, and that one's unevenness."""
    reach = int(_CORE_UM / pixel_um)
    around = np.mgrid[:1, -reach : reach + 1, -reach : reach + 1].reshape(3, -1).T
    core = _values_at(stack, centre + around[np.linalg.norm(around, axis=1) <= _CORE_UM / pixel_um])
    step_um = 0.2
    half = round(_SURROUNDINGS_UM / step_um)
    patch = patch_around(
        stack[round(centre[0])], centre[1:], np.eye(2)[1], step_um / pixel_um, half
    )
    darkest_first = np.sort(cv2.GaussianBlur(patch, (0, 0), 1.5), axis=None)
    dark, background = darkest_first[[patch.size // 10, patch.size // 4]]
    return core, background, background - dark


def _ceiling(stack: np.ndarray) -> float:
    """The grey value at which the detector clipped, if it did: a full scale, or a crowded top."""
    top = max(np.nanmax(plane) for plane in stack)
    is_full_scale = top >= 255 and np.log2(float(top) + 1).is_integer()
    return top if is_full_scale or sum((plane == top).sum() for plane in stack) > 10 else np.inf
