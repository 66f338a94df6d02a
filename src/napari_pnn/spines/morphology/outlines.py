"""A spine's outline and axis, found from its point, and the sizes that follow. All in µm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from skimage.draw import polygon2mask

from napari_pnn.spines.centrelines import distances_along
from napari_pnn.spines.morphology.crops import Crop, resampled
from napari_pnn.spines.morphology.network import CROP, PIXEL_UM, SHIPPED_OUTLINER, Maps, predict

_BATCH = 4  # more would not stay in the processor's cache
_IN_VIEW_UM = (CROP / 2 - 3) * PIXEL_UM
_WIDER = 1.6  # for a second look at a spine that runs out of view
_FINE = 3
"""Samples a pixel, along and across the axis."""
_NODES = 33
_HEAD_FROM = 0.35
"""The share of the length beyond which the widest place is the head, and not a flared base."""
_THINNEST_UM = 0.08
_WIDEST_GAP_UM = 0.6  # between a base and its shaft
_GRID = np.indices((CROP, CROP), np.float32)


@dataclass(frozen=True)
class Outline:
    polygon: np.ndarray
    """(n, 2) y, x: the spine seen from above."""
    axis: np.ndarray
    """(m, 3) z, y, x from the base, on the shaft's surface, to the tip."""
    widths: np.ndarray
    """Across the axis at each of its nodes. In depth, a spine is taken to be as thick as wide."""
    head: int
    """The node at the middle of the head."""

    @cached_property
    def along_um(self) -> np.ndarray:
        return distances_along(self.axis)

    @cached_property
    def length_um(self) -> float:
        return float(self.along_um[-1])

    @cached_property
    def head_diameter_um(self) -> float:
        return float(self.widths[self.head])

    @cached_property
    def neck_length_um(self) -> float:
        return max(float(self.along_um[self.head]) - self.head_diameter_um / 2, 0.0)

    @cached_property
    def neck_width_um(self) -> float:
        """The narrowest place below the head. Without a neck, that is the head's own width."""
        return float(self.widths[: self.head + 1].min())

    @cached_property
    def volume_um3(self) -> float:
        return float(np.trapezoid(np.pi / 4 * self.widths**2, self.along_um))

    @cached_property
    def head_callipers(self) -> np.ndarray:
        """(2, 2) y, x: the ends of the head's diameter."""
        down, right = _unit(self.axis[-1, 1:] - self.axis[max(self.head - 8, 0), 1:])
        return self.axis[self.head, 1:] + np.outer((-1, 1), (right, -down)) * self.widths[self.head] / 2

    def corrected(
        self,
        base: Sequence[float] | None = None,
        tip: Sequence[float] | None = None,
        head_diameter_um: float | None = None,
    ) -> Self:
        """With the base or the tip moved to a y, x, or the head widened. The outline follows."""
        if base is None and tip is None and head_diameter_um is None:
            return self
        nodes, widths = np.arange(len(self.axis)), self.widths
        nearest = np.linalg.norm(self.polygon[:, None] - self.axis[:, 1:], axis=2).argmin(axis=1)
        moves = np.zeros((len(nodes), 2))
        if base is not None:
            moves += np.outer(np.interp(nodes, (0, self.head), (1, 0)), base - self.axis[0, 1:])
        if tip is not None:  # the head goes with its tip
            moves += np.outer(np.interp(nodes, (0, self.head), (0, 1)), tip - self.axis[-1, 1:])
        polygon = self.polygon + moves[nearest]
        axis = self.axis + np.insert(moves, 0, 0, axis=1)
        if head_diameter_um is not None:
            neck_end = np.searchsorted(self.along_um, self.neck_length_um)
            ramp = min(neck_end, self.head - 1), min(neck_end + 3, self.head)
            factors = np.interp(nodes, ramp, (1, head_diameter_um / self.head_diameter_um))
            across = _unit(np.diff(self.head_callipers, axis=0)[0])
            aside = (polygon - axis[nearest, 1:]) @ across
            polygon = polygon + np.outer(aside * (factors[nearest] - 1), across)
            widths = widths * factors
        return replace(self, polygon=polygon, axis=axis, widths=widths)

    def voxels(self, shape: Sequence[int], voxel_um: np.ndarray) -> tuple[np.ndarray, ...]:
        """The indices of the voxels within it. The plane nearest to the axis is always among them."""
        low = np.maximum(np.floor(self.polygon.min(axis=0) / voxel_um[1:]), 0).astype(int)
        high = np.minimum(np.ceil(self.polygon.max(axis=0) / voxel_um[1:]) + 1, shape[1:])
        pixels = np.argwhere(filled(self.polygon / voxel_um[1:] - low, (high - low).astype(int))) + low
        apart = np.linalg.norm((pixels * voxel_um[1:])[:, None] - self.axis[:, 1:], axis=2)
        nearest = apart.argmin(axis=1)
        half_um = np.sqrt(np.maximum(self.widths[nearest] ** 2 / 4 - apart.min(axis=1) ** 2, 0))
        depth = np.clip(self.axis[nearest, 0], 0, (shape[0] - 1) * voxel_um[0])
        off_um = np.abs(np.arange(shape[0])[:, None] * voxel_um[0] - depth)
        planes, within = np.nonzero(off_um <= np.maximum(half_um, voxel_um[0] / 2))
        return planes, *pixels[within].T


@dataclass(frozen=True)
class Shaft:
    """Where a spine joins it."""

    centre: np.ndarray
    """z, y, x."""
    diameter_um: float
    """NaN if its far side lies outside the crop."""
    ridge: np.ndarray
    """The crop's pixels along its middle."""
    thickness: np.ndarray
    """At each of the crop's pixels, as a share of the diameter."""


@dataclass(frozen=True)
class Finding:
    """What the network made of one point."""

    crop: Crop
    outline: Outline | None
    shaft: Shaft | None
    confidence: float
    """The overlap with the true outline that the network's own probabilities let one expect."""
    blur_um: float
    over_shaft: float
    """The share of the outline that the shaft covers, seen from above."""


def find_outlines(
    stack: np.ndarray, voxel_um: np.ndarray, points: np.ndarray, weights: Path = SHIPPED_OUTLINER
) -> Iterator[Finding]:
    """At `points`, z, y, x in pixels, of a stack in which spines are bright."""

    def look(places_um: np.ndarray, pixel_um: float) -> list[Finding]:
        crops = [Crop.around(stack, voxel_um, place, pixel_um) for place in places_um]
        depths = [crop.head_depth(z) for crop, z in zip(crops, places_um[:, 0], strict=True)]
        maps = predict(np.array(list(map(Crop.views, crops, depths))), weights)
        return list(map(_read_maps, crops, depths, maps))

    places_um = np.reshape(points, (-1, 3)) * voxel_um
    for start in range(0, len(places_um), _BATCH):
        batch = places_um[start : start + _BATCH]
        for place, found in zip(batch, look(batch, PIXEL_UM), strict=True):
            if found.outline and np.abs(found.outline.polygon - place[1:]).max() > _IN_VIEW_UM:
                (wider,) = look(place[None], _WIDER * PIXEL_UM)
                found = wider if wider.outline else found
            yield found


def filled(polygon: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The pixels whose centres lie within a polygon of y, x."""
    return polygon2mask(tuple(np.maximum(shape, 0)), polygon)


def _unit(vector: np.ndarray) -> np.ndarray:
    size = np.linalg.norm(vector)
    return vector / size if size > 1e-9 else np.eye(len(vector))[-1]


def _centroid(weights: np.ndarray) -> np.ndarray:
    return (_GRID * weights).sum(axis=(1, 2)) / weights.sum()


def _read_maps(crop: Crop, depth_um: float, maps: Maps) -> Finding:
    blur_um = maps.blur_um * crop.pixel_um / PIXEL_UM
    if (maps.spine > 0.5).sum() < 2:
        return Finding(crop, None, None, 0.0, blur_um, 0.0)
    likeliest = np.reshape(np.unravel_index(maps.base.argmax(), maps.base.shape), (2, 1, 1))
    base = _centroid(maps.base * (np.abs(_GRID - likeliest).max(axis=0) <= 3))
    spine = _one_body(maps.spine, base)
    outline = outline_of(spine, base, crop.pixel_um)
    outline = replace(
        outline,
        polygon=crop.to_image(outline.polygon / crop.pixel_um),
        axis=np.insert(crop.to_image(outline.axis[:, 1:] / crop.pixel_um), 0, depth_um, axis=1),
    )
    shaft = _shaft(crop, maps.shaft, base, depth_um)
    if shaft is not None and len(crop.planes) > 1:
        outline = _tilted(outline, shaft)
    inside = spine > 0.5
    confidence = spine[inside].sum() / (inside.sum() + spine[~inside].sum())
    return Finding(crop, outline, shaft, confidence, blur_um, float(maps.shaft[inside].mean()))


def _one_body(spine: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Without what is joined neither to the surest part nor to its way to the base."""
    surest = cv2.minMaxLoc(cv2.blur(spine, (3, 3)) * (spine > 0.5))[3]
    joined = (spine > 0.15).astype(np.uint8)
    cv2.line(joined, surest, tuple(np.rint(base[::-1]).astype(int).tolist()), 1, 2)
    bodies = cv2.connectedComponents(joined)[1]
    return spine * cv2.dilate((bodies == bodies[surest[::-1]]).astype(np.uint8), np.ones((3, 3)))


def outline_of(spine: np.ndarray, base: np.ndarray, pixel_um: float) -> Outline:
    """From each pixel's share that is spine, and the base's y, x in pixels. It lies at depth 0.

    The map is turned until the spine stands upright. Each row then gives a width and a middle.
    """
    pixels = np.argwhere(spine > 0.15)
    along = _unit(np.average(pixels - base, axis=0, weights=spine[tuple(pixels.T)]))
    frame = np.array([along, (along[1], -along[0])]) / _FINE
    extent = (pixels - base) @ frame.T * _FINE**2
    low = np.floor(np.minimum(extent.min(axis=0), 0)) - 2 * _FINE
    shape = (np.maximum(extent.max(axis=0), 0) - low).astype(int) + 2 * _FINE
    to_map = np.column_stack([frame[::-1, ::-1].T, (base + low @ frame)[::-1]])
    upright = resampled(spine, to_map, tuple(shape), cv2.BORDER_CONSTANT)
    first, foot = (-low).astype(int)
    step_um = pixel_um / _FINE

    rows = upright[first:]
    peaks = rows.max(axis=1)
    last = max(np.flatnonzero(peaks >= min(0.5, peaks.max()))[-1], 2)
    rows = rows[: last + 1]
    sums = rows.sum(axis=1) + 1e-6
    heights = np.linspace(0, 1, len(rows))
    # A low curve through the rows' middles, so that a lumpy head adds nothing to the length.
    bends = int(np.clip(last / sums.max(), 1, 3))
    powers = heights[:, None] ** np.arange(1, bends + 1)
    trust = np.sqrt(peaks[: last + 1])
    middles = rows @ (np.arange(shape[1]) - foot) / sums
    middles = powers @ np.linalg.lstsq(powers * trust[:, None], middles * trust)[0]
    widths = sums / np.hypot(1, np.gradient(middles)) * step_um
    # Where the shaft's edge cuts the first rows at a slant, they are short and yet no neck.
    clear = min(_FINE, last // 2)
    widths[:clear] = widths[clear]
    widths = np.maximum(widths, _THINNEST_UM)

    nodes = np.linspace(0, last, _NODES)
    path = np.column_stack([nodes * (last + 0.5) / last, np.interp(nodes, range(last + 1), middles)])
    widths = np.interp(nodes, range(last + 1), widths)
    outer = round(_HEAD_FROM * _NODES)
    head = min(outer + int(widths[outer:].argmax()), _NODES - 2)

    mask = (upright > 0.5).astype(np.uint8)
    neck = np.rint(path[: head + 1, ::-1] + (foot, first)).astype(np.int32)
    cv2.polylines(mask, [neck], False, 1, 2)  # a neck too faint to see is still there
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    contour = max(contours, key=cv2.contourArea)[:, 0, ::-1].astype(float)
    # A contour runs through the last samples inside, half a sample short of the edge.
    ahead, behind = np.roll(contour, -2, axis=0), np.roll(contour, 2, axis=0)
    outward = (ahead - behind)[:, ::-1] * (1, -1)
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
    contour = ((ahead + behind) / 8 + 0.75 * contour + 0.55 * outward)[::2]
    axis = np.insert((base + path @ frame) * pixel_um, 0, 0, axis=1)
    return Outline((base + (contour + low) @ frame) * pixel_um, axis, widths, head)


def _shaft(crop: Crop, shaft: np.ndarray, base: np.ndarray, depth_um: float) -> Shaft | None:
    inside = (shaft > 0.5).astype(np.uint8)
    if inside.all():
        return None
    inward = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    from_base = np.hypot(*(_GRID - base[:, None, None].astype(np.float32)))
    centre = np.array(np.unravel_index((inward - 0.5 * from_base).argmax(), inward.shape))
    radius = inward[tuple(centre)]
    if not radius or (from_base[tuple(centre)] - radius) * crop.pixel_um > _WIDEST_GAP_UM:
        return None
    near = np.hypot(*(_GRID - centre[:, None, None].astype(np.float32))) < 1 / crop.pixel_um
    ridge = near & (inward > 0.6 * radius) & (inward > cv2.dilate(inward, np.ones((3, 3))) - 0.5)
    ridge[tuple(centre)] = True
    is_whole = np.minimum(centre, CROP - 1 - centre).min() >= radius - 1
    diameter_um = 2 * inward[ridge].mean() * crop.pixel_um if is_whole else np.nan
    share = np.minimum(inward / radius, 1)
    depth_um = crop.summit(crop.planes[:, ridge].mean(axis=1), depth_um)
    place = np.insert(crop.to_image(centre), 0, depth_um)
    return Shaft(place, float(diameter_um), ridge, np.sqrt(share * (2 - share)))


def _tilted(outline: Outline, shaft: Shaft) -> Outline:
    """A spine that rises or dips leaves the shaft where the view from above does not show it."""
    axis, head = outline.axis.copy(), outline.axis[outline.head]
    aside_um = float(np.linalg.norm(axis[0, 1:] - shaft.centre[1:]))
    radius_um = np.fmax(shaft.diameter_um / 2, aside_um)
    outward = _unit(axis[0, 1:] - shaft.centre[1:])
    rise = _unit(np.array([head[0] - shaft.centre[0], abs((head - shaft.centre)[1:] @ outward)]))
    base_um = shaft.centre[0] + np.clip(radius_um * rise[0], *sorted((0, head[0] - shaft.centre[0])))
    move = np.insert(outward * min(radius_um * rise[1] - aside_um, 0), 0, base_um - head[0])
    axis += np.outer(np.interp(range(len(axis)), (0, outline.head), (1, 0)), move)
    return replace(outline, axis=axis)
