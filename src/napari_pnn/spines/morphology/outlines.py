"""A spine's outline and axis, found from its point, and the sizes that follow. All in µm."""

import math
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
_FINEST_UM = 0.065  # any finer, and the crop would not reach the shaft
_WIDER_UM = 0.12  # for a second look at a spine that runs out of view
_SURE, _OFF_CENTRE_UM = 0.6, 0.25  # a point on the tip may deserve a second look, at the head
_FINE = 3
"""Samples a pixel, along and across the axis."""
_NODES = 33
_HEAD_FROM = 0.35
"""The share of the length beyond which the widest place is the head, and not a flared base."""
_EDGE_ODDS, _EDGE_STEEPNESS = 1.8, 1.5
"""Where it is unsure, the network draws too little. These make its widths right on simulations."""
_THINNEST_UM = 0.08
_UNSEEN_NECK_UM = 0.25  # for the volume and type of a spine whose head hides its neck
_DEPTH_ERROR = 0.4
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
    def is_steep(self) -> bool:
        """Whether most of its neck runs in depth, where no width can be seen."""
        rise, *level = self.axis[self.head] - self.axis[0]
        gained_um = np.linalg.norm([rise, *level]) - np.linalg.norm(level)
        return bool(gained_um > min(self.head_diameter_um, self.neck_length_um) / 2)

    @cached_property
    def volume_um3(self) -> float:
        return float(np.trapezoid(np.pi / 4 * self.widths**2, self.along_um))

    @cached_property
    def head_callipers(self) -> np.ndarray:
        """(2, 2) y, x: the ends of the head's diameter."""
        return self.axis[self.head, 1:] + np.outer(
            (-0.5, 0.5), self._head_frame[1] * self.widths[self.head]
        )

    def head_diameter_through(self, place: np.ndarray) -> float:
        """If one of the head's callipers were slid as near to this y, x as it can go."""
        return 2 * abs(float((place - self.axis[self.head, 1:]) @ self._head_frame[1]))

    def corrected(
        self,
        base: Sequence[float] | None = None,
        tip: Sequence[float] | None = None,
        head_diameter_um: float | None = None,
    ) -> Self:
        """With the base or the tip moved to a y, x, or the head widened. The outline follows."""
        outline = self
        if base is not None or tip is not None:
            ends = (
                self.axis[0, 1:] if base is None else base,
                self.axis[-1, 1:] if tip is None else tip,
            )
            outline = outline._stretched(*np.array(ends))
        return outline if head_diameter_um is None else outline._widened(head_diameter_um)

    def _stretched(self, base: np.ndarray, tip: np.ndarray) -> Self:
        """Turned and stretched between new ends. The head stays where it was, as far as it can."""
        old_base, head, old_tip = self.axis[[0, self.head, -1], 1:]
        old, new = _frame(old_tip - old_base), _frame(tip - base)
        old_um, new_um = (max(np.hypot(*v), 0.01) for v in (old_tip - old_base, tip - base))
        beyond_um = np.clip((old_tip - head) @ old[0], 0.05 * old_um, 0.95 * old_um)
        kept_um = min(np.clip((tip - head) @ new[0], beyond_um / 2, 1.5 * beyond_um), 0.7 * new_um)
        knots = (-9, 0, old_um - beyond_um, old_um, old_um + 9)
        moved = (-9, 0, new_um - kept_um, new_um, new_um + 9)

        def placed(points: np.ndarray) -> np.ndarray:
            along, aside = old @ (points - old_base).T
            return base + np.column_stack([np.interp(along, knots, moved), aside]) @ new

        axis = np.column_stack([self.axis[:, 0], placed(self.axis[:, 1:])])
        return replace(self, polygon=placed(self.polygon), axis=axis)

    def _widened(self, head_diameter_um: float) -> Self:
        neck_end = int(np.searchsorted(self.along_um, self.neck_length_um)) - 1
        ramp = neck_end, min(neck_end + 3, self.head)
        ratio = head_diameter_um / self.head_diameter_um
        factors = np.interp(range(len(self.axis)), ramp, (1, ratio))
        along, across = self._head_frame
        offsets = self.polygon[:, None] - self.axis[:, 1:]
        level = np.abs(offsets @ along).argmin(axis=1)
        aside = (self.polygon - self.axis[level, 1:]) @ across
        polygon = self.polygon + np.outer(aside * (factors[level] - 1), across)
        return replace(self, polygon=polygon, widths=self.widths * factors)

    @cached_property
    def _head_frame(self) -> np.ndarray:
        return _frame(self.axis[-1, 1:] - self.axis[max(self.head - 8, 0), 1:])

    def voxels(self, shape: Sequence[int], voxel_um: np.ndarray) -> tuple[np.ndarray, ...]:
        """The indices of the voxels within it, on the plane nearest to the axis at least."""
        low = np.maximum(np.floor(self.polygon.min(axis=0) / voxel_um[1:]), 0).astype(int)
        high = np.minimum(np.ceil(self.polygon.max(axis=0) / voxel_um[1:]) + 1, shape[1:])
        pixels = (
            np.argwhere(filled(self.polygon / voxel_um[1:] - low, (high - low).astype(int))) + low
        )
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
    psf_sigma_um: float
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
    pixel_um = float(np.clip(voxel_um[2], _FINEST_UM, PIXEL_UM))
    in_view_um = (CROP / 2 - 3) * pixel_um
    for start in range(0, len(places_um), _BATCH):
        batch = places_um[start : start + _BATCH]
        for place, found in zip(batch, look(batch, pixel_um), strict=True):
            if outline := found.outline:
                head = outline.axis[outline.head]
                if np.abs(outline.polygon - place[1:]).max() > in_view_um:
                    (wider,) = look(head[None], _WIDER_UM)
                    found = wider if wider.outline else found
                elif found.confidence < _SURE and math.dist(head[1:], place[1:]) > _OFF_CENTRE_UM:
                    found = max(found, *look(head[None], pixel_um), key=lambda one: one.confidence)
            yield found


def filled(polygon: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """The pixels whose centres lie within a polygon of y, x."""
    return polygon2mask(tuple(np.maximum(shape, 0)), polygon)


def _unit(vector: np.ndarray) -> np.ndarray:
    size = np.linalg.norm(vector)
    return vector / size if size > 1e-9 else np.eye(len(vector))[-1]


def _frame(along: np.ndarray) -> np.ndarray:
    """Unit vectors of y, x: along this one, and across it."""
    down, right = _unit(along)
    return np.array([(down, right), (right, -down)])


def _to_edge(pixel: np.ndarray) -> float:
    return np.minimum(pixel, CROP - 1 - pixel).min()


def distances_from(pixel: np.ndarray) -> np.ndarray:
    """Of each of a crop's pixels."""
    return cv2.magnitude(*(_GRID - pixel[:, None, None].astype(np.float32)))


def _centroid(weights: np.ndarray) -> np.ndarray:
    return _GRID.reshape(2, -1) @ weights.ravel() / weights.sum()


def _read_maps(crop: Crop, depth_um: float, maps: Maps) -> Finding:
    psf_sigma_um = maps.psf_sigma_um * crop.pixel_um / PIXEL_UM
    if (maps.spine > 0.5).sum() < 2:
        return Finding(crop, None, None, 0.0, psf_sigma_um, 0.0)
    likeliest = np.array(np.unravel_index(maps.base.argmax(), maps.base.shape))
    base = _centroid(maps.base * (distances_from(likeliest) < 4))
    spine = _one_body(maps.spine, base)
    odds = (_EDGE_ODDS * spine / (1.001 - spine)) ** _EDGE_STEEPNESS
    outline = outline_of(odds / (1 + odds), base, crop.pixel_um)
    outline = replace(
        outline,
        polygon=crop.to_image(outline.polygon / crop.pixel_um),
        axis=np.insert(crop.to_image(outline.axis[:, 1:] / crop.pixel_um), 0, depth_um, axis=1),
    )
    shaft = _shaft(crop, maps.shaft, base, depth_um)
    if shaft is not None and len(crop.planes) > 1:
        outline = _tilted(outline, shaft, crop.depths_um[1] - crop.depths_um[0])
    inside = spine > 0.5
    confidence = spine[inside].sum() / (inside.sum() + spine[~inside].sum())
    return Finding(crop, outline, shaft, confidence, psf_sigma_um, float(maps.shaft[inside].mean()))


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
    frame = _frame(spine[tuple(pixels.T)] @ (pixels - base)) / _FINE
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
    path = np.column_stack(
        [nodes * (last + 0.5) / last, np.interp(nodes, range(last + 1), middles)]
    )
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
    inside = (shaft > 1 / (1 + _EDGE_ODDS)).astype(np.uint8)
    if inside.all():
        return None
    inward = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    from_base = distances_from(base)
    centre = np.array(np.unravel_index((inward - 0.5 * from_base).argmax(), inward.shape))
    radius = inward[tuple(centre)]
    if not radius or (from_base[tuple(centre)] - radius) * crop.pixel_um > _WIDEST_GAP_UM:
        return None
    from_centre = distances_from(centre)
    near = from_centre < 1 / crop.pixel_um
    ridge = near & (inward > 0.6 * radius) & (inward > cv2.dilate(inward, np.ones((3, 3))) - 0.5)
    ridge[tuple(centre)] = True
    is_whole = _to_edge(centre) >= radius - 1
    if not is_whole:  # with one side out of view, the middle is where it is brightest
        light = cv2.blur(crop.planes.max(axis=0), (5, 5))
        light = (light - light.min()) * (from_centre < radius)
        ridge = (light >= 0.96 * light.max()) & (from_centre < radius)
        centre, radius = _centroid(ridge), inward[ridge].mean()
        is_whole = _to_edge(centre) >= 3
    diameter_um = 2 * inward[ridge].mean() * crop.pixel_um if is_whole else np.nan
    share = np.minimum(inward / radius, 1)
    depth_um = crop.summit(crop.planes[:, ridge].mean(axis=1), depth_um)
    place = np.insert(crop.to_image(centre), 0, depth_um)
    return Shaft(place, float(diameter_um), ridge, np.sqrt(share * (2 - share)))


def _tilted(outline: Outline, shaft: Shaft, z_um: float) -> Outline:
    """A spine that rises or dips leaves the shaft where the view from above does not show it."""
    head = outline.axis[outline.head]
    # Depths are uncertain by a share of the z step, and that error would only ever add length.
    height_um = head[0] - shaft.centre[0]
    height_um = np.sign(height_um) * np.sqrt(max(height_um**2 - (_DEPTH_ERROR * z_um) ** 2, 0))
    aside = outline.axis[0, 1:] - shaft.centre[1:]
    outward, aside_um = _unit(aside), np.hypot(*aside)
    radius_um = np.fmax(shaft.diameter_um / 2, aside_um)
    up, out = _unit(np.array([height_um, abs((head - shaft.centre)[1:] @ outward)]))
    sunk_um = min(radius_um * up, height_um, key=abs) - height_um
    move = np.insert(outward * min(radius_um * out - aside_um, 0), 0, sunk_um)
    shares = np.interp(range(_NODES), (0, outline.head), (1, 0))
    tilted = replace(outline, axis=outline.axis + np.outer(shares, move))

    # The head is as round as before: all the length that is gained is neck.
    hidden_um = max(tilted.length_um - outline.length_um, 0)
    seen_um = np.minimum(tilted.along_um, outline.neck_length_um)
    seen_um = np.maximum(seen_um, tilted.along_um - hidden_um)
    widths = np.interp(seen_um, outline.along_um, outline.widths)
    if hidden_um > outline.head_diameter_um / 2:
        is_neck = tilted.along_um < tilted.neck_length_um
        widths[is_neck] = np.minimum(widths[is_neck], _UNSEEN_NECK_UM)
    widths[outline.head :] = outline.widths[outline.head :]
    return replace(tilted, widths=widths)
