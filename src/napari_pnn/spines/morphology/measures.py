"""The size and brightness of spines, and the reasons for which a value is not given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

import cv2
import numpy as np

from napari_pnn.spines.morphology.crops import Crop
from napari_pnn.spines.morphology.network import CROP
from napari_pnn.spines.morphology.outlines import (
    Finding,
    Outline,
    distances_from,
    filled,
    find_outlines,
)

FWHM_PER_SIGMA = 2.355
_LEAST_CONFIDENCE = 0.4
_LARGEST_HEAD_UM = 1.8
_MOST_OVER_SHAFT = 0.6
_CORE_UM = 0.15
_CLIPPED_SHARE = 0.1
_MARGIN = 6  # of a crop, left out of its picture
_CHANCE_SPREADS, _SHARE_OF_BRIGHTEST = 3, 0.25


class Flag(IntFlag):
    NO_CLEAR_HEAD = 1
    AT_THE_EDGE = 2
    TOO_LARGE_FOR_A_SPINE = 4
    NO_SHAFT_IN_VIEW = 8
    OVERLAPS_THE_SHAFT = 16
    NECK_NOT_RESOLVED = 32
    BELOW_THE_RESOLUTION = 64

    @property
    def words(self) -> list[str]:
        return [str(flag.name).lower().replace("_", " ") for flag in self]


NO_HEAD = Flag.NO_CLEAR_HEAD | Flag.AT_THE_EDGE | Flag.TOO_LARGE_FOR_A_SPINE
NO_LENGTH = NO_HEAD | Flag.NO_SHAFT_IN_VIEW | Flag.OVERLAPS_THE_SHAFT


class Correction(NamedTuple):
    """What a person set. Places are y, x in µm."""

    base: tuple[float, ...] | None = None
    tip: tuple[float, ...] | None = None
    head_diameter_um: float | None = None


class Light(NamedTuple):
    """In one channel, on the head's plane, in grey values above the local background."""

    head: float
    mean: float
    """Within the outline."""
    head_to_shaft: float
    integrated_to_shaft: float
    """All the spine's light over the shaft's brightness, in µm²."""
    background_spread: float
    """Among patches of about a head's size."""
    is_saturated: float


@dataclass(frozen=True)
class Shape:
    outline: Outline
    """Where none was found, a stand-in whose callipers a person can drag into place."""
    found_flags: Flag
    correction: Correction
    shaft_diameter_um: float
    psf_sigma_um: float
    channel: str
    """The one that was outlined."""
    lights: dict[str, Light]
    picture: np.ndarray
    """8-bit, of the planes around the head."""
    picture_frame: np.ndarray
    """The y and x of its middle, and its width, in µm."""

    @property
    def is_corrected(self) -> bool:
        return any(part is not None for part in self.correction)

    @property
    def is_outlined(self) -> bool:
        return self.is_corrected or Flag.NO_CLEAR_HEAD not in self.found_flags

    @property
    def second_channels(self) -> dict[str, Light]:
        return {name: light for name, light in self.lights.items() if name != self.channel}

    def flags(self, resolution_um: float = 0.0) -> Flag:
        """`resolution_um` is the PSF's FWHM, or 0 to use the network's estimate."""
        psf_sigma_um, outline = resolution_um / FWHM_PER_SIGMA or self.psf_sigma_um, self.outline
        flags = Flag(0) if self.has_length and self.has_head else self.found_flags
        is_fine = min(outline.neck_width_um, outline.neck_length_um) < psf_sigma_um
        if self.has_length and (is_fine or outline.is_steep):
            flags |= Flag.NECK_NOT_RESOLVED
        if self.has_head and outline.head_diameter_um < FWHM_PER_SIGMA * psf_sigma_um:
            flags |= Flag.BELOW_THE_RESOLUTION
        return flags

    @property
    def has_head(self) -> bool:
        return self.correction.head_diameter_um is not None or not self.found_flags & NO_HEAD

    @property
    def has_length(self) -> bool:
        """A person vouches for it by setting an end that was in doubt."""
        base, tip, _ = self.correction
        has_tip = tip is not None or not self.found_flags & NO_HEAD
        return has_tip and (base is not None or not self.found_flags & NO_LENGTH)

    def sizes(self, resolution_um: float = 0.0) -> dict[str, float]:
        """NaN where the image cannot support a value."""
        outline, is_whole = self.outline, self.has_head and self.has_length
        has_neck = not self.found_flags and Flag.NECK_NOT_RESOLVED not in self.flags(resolution_um)
        return {
            "head_diameter_um": outline.head_diameter_um if self.has_head else np.nan,
            "spine_length_um": outline.length_um if self.has_length else np.nan,
            "neck_length_um": outline.neck_length_um if is_whole else np.nan,
            "neck_width_um": outline.neck_width_um if has_neck else np.nan,
            "volume_um3": outline.volume_um3 if is_whole else np.nan,
            "shaft_diameter_um": self.shaft_diameter_um,
        }


def measure_spines(
    channels: Mapping[str, np.ndarray],
    own: str,
    voxel_um: np.ndarray,
    points: np.ndarray,
    corrections: Sequence[Correction] | None = None,
) -> Iterator[Shape]:
    """At `points`, in pixels. Outlines come from the channel `own`, which fills the cell."""
    stack, places_um = channels[own], np.reshape(points, (-1, 3)) * voxel_um
    corrections = corrections or [Correction()] * len(places_um)
    findings = find_outlines(stack, voxel_um, points)
    for place, found, correction in zip(places_um, findings, corrections, strict=True):
        flags = _flags(found, np.subtract(stack.shape[1:], 1) * voxel_um[1:])
        outline = (found.outline or _stand_in(place)).corrected(*correction)
        crops = {
            name: found.crop
            if name == own
            else Crop.around(one, voxel_um, place, found.crop.pixel_um)
            for name, one in channels.items()
        }
        has_head = correction.head_diameter_um is not None or not flags & NO_HEAD
        meter = _LightMeter(found, outline)
        yield Shape(
            outline,
            flags,
            correction,
            found.shaft.diameter_um if found.shaft else np.nan,
            found.psf_sigma_um,
            own,
            {name: meter.read(crop) for name, crop in crops.items() if has_head},
            _picture(found.crop, outline),
            np.append(found.crop.centre_um, (CROP - 2 * _MARGIN) * found.crop.pixel_um),
        )


def positive_threshold(lights: Sequence[Light]) -> float:
    """A mean brightness that neither the background's chance nor a neighbour's glow reaches."""
    chance = _CHANCE_SPREADS * np.median([light.background_spread for light in lights])
    glow = _SHARE_OF_BRIGHTEST * np.quantile([light.mean for light in lights], 0.9)
    return float(f"{max(chance, glow, 1e-6):.3g}")


def _flags(found: Finding, last_um: np.ndarray) -> Flag:
    outline = found.outline
    if outline is None or found.confidence < _LEAST_CONFIDENCE:
        return Flag.NO_CLEAR_HEAD
    is_level = abs(outline.axis[-1, 0] - outline.axis[0, 0]) < outline.head_diameter_um / 2
    holds = {
        Flag.AT_THE_EDGE: ((outline.polygon < 0) | (outline.polygon > last_um)).any(),
        Flag.TOO_LARGE_FOR_A_SPINE: outline.head_diameter_um > _LARGEST_HEAD_UM,
        Flag.NO_SHAFT_IN_VIEW: found.shaft is None,
        Flag.OVERLAPS_THE_SHAFT: found.over_shaft > _MOST_OVER_SHAFT and is_level,
    }
    return Flag(sum(flag for flag, is_so in holds.items() if is_so))


def _stand_in(place_um: np.ndarray) -> Outline:
    """A ball 0.5 µm across."""
    angles = np.linspace(0, np.pi, 17)
    half = np.column_stack([-np.cos(angles), np.sin(angles)]) / 4
    axis = place_um + np.outer(half[:, 0], (0, 1, 0))
    return Outline(place_um[1:] + np.vstack([half, -half[1:-1]]), axis, 2 * half[:, 1] + 0.01, 8)


def _picture(crop: Crop, outline: Outline) -> np.ndarray:
    plane = crop.views(outline.axis[outline.head, 0])[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN, 1]
    dark, bright = np.sort(plane, axis=None)[[plane.size // 10, -plane.size // 30]]
    return (255 * ((plane - dark) / (bright - dark or 1)).clip(0, 1) ** 0.7).astype(np.uint8)


class _LightMeter:
    """The parts of a crop in which light is read, in every channel alike."""

    def __init__(self, found: Finding, outline: Outline) -> None:
        crop, psf_sigma_px = found.crop, found.psf_sigma_um / found.crop.pixel_um
        self._found, self._head = found, outline.axis[outline.head]
        from_head = distances_from(crop.from_image(self._head[1:]))
        self._core = from_head <= max(_CORE_UM / crop.pixel_um, from_head.min())
        self._inside = filled(crop.from_image(outline.polygon), (CROP, CROP))
        self._inside |= from_head == from_head.min()
        away = cv2.distanceTransform((~self._inside).astype(np.uint8), cv2.DIST_L2, 3)
        self._lit = away <= 2 * psf_sigma_px + 0.5
        self._clear = ~self._lit
        if found.shaft:
            self._lit &= (found.shaft.thickness == 0) | self._inside
            glow = cv2.GaussianBlur(found.shaft.thickness, (0, 0), psf_sigma_px)
            self._glow = glow[self._lit].sum() / glow[found.shaft.ridge].mean()
            self._clear &= glow < 0.02
        if self._clear.sum() < CROP:
            self._clear[:] = True

    def read(self, crop: Crop) -> Light:
        plane, shaft = crop.plane_at(self._head[0]), self._found.shaft
        around = np.sort(cv2.blur(plane, (5, 5))[self._clear])
        # Neighbours and puncta only add light, so the darker half says what the background is.
        dark, background, middle = around[(np.array([0.07, 0.31, 0.5]) * len(around)).astype(int)]
        head, spread = plane[self._core].mean() - background, (middle - dark) / 1.5
        to_shaft = integrated = np.nan
        is_saturated = crop.clipped[self._core].mean() > _CLIPPED_SHARE
        if shaft:
            is_saturated |= crop.clipped[shaft.ridge].mean() > _CLIPPED_SHARE
            level = crop.plane_at(shaft.centre[0])[shaft.ridge].mean() - background
            # A marker of synapses may leave the shaft dark, and a ratio to noise means nothing.
            if level > 3 * spread and level > 0.02 * head:
                glow = self._glow * (plane[shaft.ridge].mean() - background)
                own = (plane[self._lit] - background).sum() - glow
                to_shaft, integrated = head / level, max(own, 0) / level * crop.pixel_um**2
        mean = plane[self._inside].mean() - background
        return Light(*map(float, (head, mean, to_shaft, integrated, spread, is_saturated)))
