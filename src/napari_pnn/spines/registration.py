"""Where each place of one day's stack has gone in the next: a turn and a shift, then local fits."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve
from scipy.spatial.distance import cdist

from napari_pnn.errors import InputError
from napari_pnn.spines.volumes import Volume

_TURNS_DEGREES = np.arange(-15, 15.1, 2.5)
_PATCH_UM = 14.0  # several spines long, so that a patch cannot slide along its shaft
_SEARCH_UM = np.array([3.0, 5.0, 5.0])
_DETAIL_UM = 0.7
_SLAB_UM = 2.0
_SMOOTH_UM = 6.0
_LEAST_LIKENESS = 0.5
_WORST_MISFIT_UM = 2.0
_FEWEST_PATCHES = 3
_LEAST_SHARE_FOUND = 0.2


@dataclass(frozen=True)
class Warp:
    """A smooth map through pairs of places (n, 3) in µm. Far from all of them it is rigid."""

    sources: np.ndarray
    targets: np.ndarray

    def __call__(self, places_um: np.ndarray) -> np.ndarray:
        weights = np.exp(-0.5 * cdist(places_um[:, 1:], self.sources[:, 1:]) ** 2 / _SMOOTH_UM**2)
        weights /= weights.sum(axis=1, keepdims=True) + 0.01
        return self.rigid(places_um) + weights @ (self.targets - self.rigid(self.sources))

    def inverse(self) -> Self:
        return type(self)(self.targets, self.sources)

    def rigid(self, places_um: np.ndarray) -> np.ndarray:
        """Only the turn in the plane and the shift that fit best."""
        here, there = self.sources.mean(axis=0), self.targets.mean(axis=0)
        agreement = np.vdot(_complex(self.sources - here), _complex(self.targets - there))
        return there + _turned(places_um - here, np.angle(agreement))


def register(earlier: np.ndarray, later: np.ndarray, voxels_um: tuple[np.ndarray, ...]) -> Warp:
    """The map from the `earlier` stack to the `later`, each with its z, y, x voxel size."""
    one, other = (
        _evened(Volume.of(s, v)) for s, v in zip((earlier, later), voxels_um, strict=True)
    )
    other = _on_grid_of(one, other)
    centres = _patch_centres(one)
    one, other = _details(one), _details(other)
    rough = _rough_warp(one, other)
    fits = [_fit_patch(one, other, *pair) for pair in zip(centres, rough(centres), strict=True)]
    found = [(centre, fit) for centre, fit in zip(centres, fits, strict=True) if fit is not None]
    if len(found) >= _FEWEST_PATCHES:
        warp = _without_misfits(Warp(*map(np.array, zip(*found, strict=True))))
        if len(warp.sources) >= max(_FEWEST_PATCHES, _LEAST_SHARE_FOUND * len(centres)):
            return warp
    raise InputError("the two images have too little in common to be the same dendrite")


def _evened(volume: Volume) -> Volume:
    """Background removed and shafts dimmed, so that spines have a say."""
    floor = np.median(volume.values, axis=(1, 2), keepdims=True)
    above = np.maximum(volume.values - floor, 0)
    knee = np.float32(0.1 * np.percentile(above, 99.9) or 1)
    return Volume(np.log1p(above / knee), volume.voxel_um, volume.origin_um)


def _on_grid_of(model: Volume, volume: Volume) -> Volume:
    shape = np.maximum(np.rint(volume.values.shape * volume.voxel_um / model.voxel_um), 1)
    grid = np.moveaxis(np.indices(shape.astype(int), np.float32), 0, -1)
    values = volume.at(volume.origin_um + grid * model.voxel_um)
    return Volume(values, model.voxel_um, volume.origin_um)


def _rough_warp(one: Volume, other: Volume) -> Warp:
    """The turn comes from the projections, and then the shift from the whole volumes."""
    middle = (np.array(one.values.shape) - 1) / 2

    def turned(plane: np.ndarray, degrees: float) -> np.ndarray:
        matrix = cv2.getRotationMatrix2D((middle[2], middle[1]), degrees, 1)
        return cv2.warpAffine(plane, matrix, plane.shape[::-1])

    flat, other_flat = (f - f.mean() for f in (one.values.max(axis=0), other.values.max(axis=0)))
    degrees = max(_TURNS_DEGREES, key=lambda d: _best_shift(turned(flat, d), other_flat)[0])
    _, shift = _best_shift(np.array([turned(plane, degrees) for plane in one.values]), other.values)
    arms = np.array([[0, 1000.0, 0], [0, -1000.0, 0]])
    arrived = other.place(middle + shift) + _turned(arms, np.radians(degrees))
    return Warp(one.place(middle) + arms, arrived)


def _details(volume: Volume) -> Volume:
    """Only what is about the size of a spine."""
    blurred = gaussian_filter(volume.values, _DETAIL_UM / volume.voxel_um[2], axes=(1, 2))
    return Volume(volume.values - blurred, volume.voxel_um, volume.origin_um)


def _best_shift(one: np.ndarray, other: np.ndarray) -> tuple[float, np.ndarray]:
    overlap = fftconvolve(other, np.flip(one))
    peak = np.unravel_index(overlap.argmax(), overlap.shape)
    return float(overlap[peak]), np.subtract(peak, one.shape) + 1


def _patch_centres(volume: Volume) -> np.ndarray:
    """The brightest place of each block that holds more than background."""
    side = max(1, round(_PATCH_UM / 3 / volume.voxel_um[2]))
    bright = 0.5 * np.percentile(volume.values.max(axis=0), 99)
    centres = []
    for top, left in product(*(range(0, size, side) for size in volume.values.shape[1:])):
        block = volume.values[:, top : top + side, left : left + side]
        if block.max() > bright:
            centres.append(np.add(np.unravel_index(block.argmax(), block.shape), (0, top, left)))
    return volume.place(np.reshape(centres, (-1, 3)))


def _fit_patch(
    one: Volume, other: Volume, centre: np.ndarray, guess: np.ndarray
) -> np.ndarray | None:
    """Where near `guess` the patch around `centre` has gone, if it is found there."""
    half = round(_PATCH_UM / 2 / one.voxel_um[2])
    reach = np.rint(_SEARCH_UM / one.voxel_um).astype(int)
    start = np.rint((guess - other.origin_um) / other.voxel_um).astype(int)
    patch = _slab(one, one.index(centre), half)
    best, place = _LEAST_LIKENESS, None
    for z in range(max(start[0] - reach[0], 0), min(start[0] + reach[0] + 1, len(other.values))):
        around = _slab(other, np.array([z, *start[1:]]), half + reach[2])
        likeness = cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED)
        _, peak, _, (x, y) = cv2.minMaxLoc(likeness)
        if peak > best:
            best, place = peak, np.array([z, *(start[1:] + np.array([y, x]) - reach[2])])
    return None if place is None else other.place(place)


def _slab(volume: Volume, centre: np.ndarray, half: int) -> np.ndarray:
    """A square of the planes around `centre`, projected, and dark beyond the image."""
    depth = round(_SLAB_UM / volume.voxel_um[0])
    reach = np.array([depth, half, half])
    low, high = centre - reach, centre + reach + 1
    start, end = (np.clip(corner, 0, volume.values.shape) for corner in (low, high))
    square = np.zeros((2 * half + 1,) * 2, np.float32)
    if (end > start).all():
        inside = tuple(map(slice, (start - low)[1:], (end - low)[1:]))
        square[inside] = volume.values[tuple(map(slice, start, end))].mean(axis=0)
    return square


def _without_misfits(warp: Warp) -> Warp:
    """Drop the patches that moved unlike their neighbours."""
    shifts = warp.targets - warp.rigid(warp.sources)
    nearest = np.argsort(cdist(warp.sources, warp.sources), axis=1)[:, :9]
    misfit = np.linalg.norm((shifts - np.median(shifts[nearest], axis=1))[:, 1:], axis=1)
    return Warp(warp.sources[misfit <= _WORST_MISFIT_UM], warp.targets[misfit <= _WORST_MISFIT_UM])


def _complex(places: np.ndarray) -> np.ndarray:
    return places[:, 1] + 1j * places[:, 2]


def _turned(places: np.ndarray, radians: float) -> np.ndarray:
    turned = _complex(places) * np.exp(1j * radians)
    return np.column_stack([places[:, 0], turned.real, turned.imag])
