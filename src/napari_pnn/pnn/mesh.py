"""A net's structure: its wall where the plane cuts it, and its holes where it is seen face on.

Every threshold is a share of the net's own brightness above its background, so gain and offset
change nothing. Noise and saturation only decide whether there is a value at all.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage import segmentation

from napari_pnn.pnn import crops
from napari_pnn.pnn.tissue import mask_within

SHORTEST_GAP_UM = 0.5
HOLE_AREAS_UM2 = (0.3, 8.0)
COARSEST_FOR_HOLES_UM = 0.2
"""With larger pixels, small holes merge with their neighbours."""

_GRID_UM = crops.WORKING_PIXEL_UM  # The lengths below that name no unit are in its pixels.
_WIDEST_NET_UM = 80.0
_MARGIN_UM = 7.0
_SMOOTHING = 0.16 / _GRID_UM
_FEWEST_BACKGROUND_PIXELS = 200
_MOST_SATURATED_SHARE = 0.2

_SEARCHED = np.arange(-4.0, 2.5, _GRID_UM) / _GRID_UM  # outwards from the outline
_SEARCH_STEP = 3.0
_BENDING_COST = 0.04
_NOTHING_TO_FOLLOW = 0.1  # of the brightest strands
_ACROSS = np.arange(-24, 25)
_CREST = np.abs(_ACROSS) <= 2
_LEAST_SEEN_SHARE = 0.25
_WALL_OVER_NOISE = 5.0
_CORE = np.linspace(0.1, 0.6, 6)  # shares of the way from the middle to the wall
_BRIGHTEST_CENTRE = 0.3  # of the wall
_FEWEST_PIXELS_ACROSS = 2

_HOLE_DEPTH, _RIM_HEIGHT = 0.04, 0.06  # of the brightest strands
_WIDEST_HOLE = 24
_CLEAR_OF_STRANDS = 0.2 / _GRID_UM
_STRANDS_OVER_GRAIN = 20.0
_LEAST_SOLIDITY = 0.85
_FEWEST_HOLES = 3


@dataclass(frozen=True)
class Mesh:
    """What cannot be measured is NaN, and `notes` say why. Places are y, x in the plane."""

    wall_thickness_um: float = math.nan
    """The full width at half maximum of the wall's median cross-section."""
    wall_covered_percent: float = math.nan
    gaps: float = math.nan
    gap_length_um: float = math.nan
    holes: float = math.nan
    hole_area_um2: float = math.nan
    """Up to the middle of the strands around it, which blur does not move."""
    hole_circularity: float = math.nan
    notes: tuple[str, ...] = ()
    wall_edges: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 2)))
    """Segments along both sides of the covered wall."""
    gap_lines: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 2)))
    hole_edges: np.ndarray = field(default_factory=lambda: np.empty((0, 2, 2)))
    """A little inside each hole, to leave its strands in sight."""


class _View(NamedTuple):
    """A net on the grid, less its background."""

    sharp: np.ndarray
    smooth: np.ndarray
    is_saturated: np.ndarray
    outline: np.ndarray
    inside: np.ndarray
    brightest: float
    mottle: float  # the SD of the smooth background
    grain: float  # the same on the scale of a hole


def measure_mesh(
    plane: np.ndarray, outline: np.ndarray, pixel_um: float, full_scale: float, aspect: float = 1.0
) -> Mesh:
    """Of the net in an `outline` (n, 2), which need only be within about 2 µm of its wall.

    `aspect` is a pixel's height over its width, which is `pixel_um`.
    """
    if crops.too_coarse(pixel_um):
        return Mesh(notes=("pixels too coarse",))
    first, last = outline.min(axis=0), outline.max(axis=0)
    if (width_um := (last - first).max() * pixel_um) > _WIDEST_NET_UM:
        return Mesh(notes=("outline too large",))
    y, x = np.clip((first + last) / 2, 0, np.subtract(plane.shape, 1))
    side_um = width_um + 2 * _MARGIN_UM
    crop = crops.crop_net(plane, (y, x), pixel_um, full_scale, crop_um=side_um, aspect=aspect)
    view = _view(crop.pixels, (outline - crop.origin_yx + 0.5) / crop.step_yx - 0.5)
    if view is None:
        return Mesh(notes=("no background",))
    if view.brightest <= _WALL_OVER_NOISE * view.mottle:
        return Mesh(notes=("too faint",))
    line = _trace_wall(view)
    mesh = _wall(view, line, pixel_um)
    if len(mesh.wall_edges):  # What lies beyond the wall is neuropil.
        view = view._replace(inside=_enclosed(line, view.sharp))
    mesh = _with_holes(mesh, view, pixel_um)
    if (first <= 0).any() or (last >= np.subtract(plane.shape, 1)).any():
        mesh = replace(mesh, gaps=math.nan, holes=math.nan, notes=(*mesh.notes, "cut by the edge"))
    return replace(
        mesh,
        wall_edges=crop.to_image(mesh.wall_edges),
        gap_lines=crop.to_image(mesh.gap_lines),
        hole_edges=crop.to_image(mesh.hole_edges),
    )


def _view(pixels: np.ndarray, outline: np.ndarray) -> _View | None:
    inside = _enclosed(outline, pixels)
    outside = cv2.distanceTransform((~inside).astype(np.uint8), cv2.DIST_L2, 3) > 1.5 / _GRID_UM
    if outside.sum() < _FEWEST_BACKGROUND_PIXELS or not inside.any():
        return None
    smooth = cv2.GaussianBlur(pixels, (0, 0), _SMOOTHING)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 0.4 / _GRID_UM)
    background, mottle = _level_and_spread(smooth[outside][::7])
    _, grain = _level_and_spread(detail[outside][::7])
    brightest = float(np.quantile(smooth[inside], 0.97)) - background
    net = pixels - background, smooth - background, (pixels > 254.5).astype(np.float32)
    return _View(*net, outline, inside, brightest, mottle, grain)


def _level_and_spread(values: np.ndarray) -> tuple[float, float]:
    """From the darker half, which dendrites and other nets do not reach."""
    low, middle = np.quantile(values, [0.16, 0.5]).tolist()
    return middle, max(middle - low, 1e-3)


def _wall(view: _View, line: np.ndarray, pixel_um: float) -> Mesh:
    line, step = _evenly(line, 1.0)
    sections = _sections(line, _ACROSS)
    is_seen = _is_in_view(line, view)
    if is_seen.mean() < _LEAST_SEEN_SHARE:
        return Mesh(notes=("no wall in view",))
    crest = np.where(is_seen, _sample(view.smooth, sections[:, _CREST]).max(axis=1), np.nan)
    height, middle = _wall_height(crest[is_seen]), line.mean(axis=0)
    core = _sample(view.smooth, middle + np.multiply.outer(_CORE, line - middle))
    if height <= _WALL_OVER_NOISE * view.mottle:
        return Mesh(notes=("too faint for the wall",))
    if core.mean() > _BRIGHTEST_CENTRE * height:
        return Mesh(notes=("seen face on",))
    is_bright, is_dark = crest >= height / 2, crest < height / 2
    saturation = _sample(view.is_saturated, sections[is_bright][:, _CREST]).max(axis=1)
    if np.mean(saturation > 0.5) > _MOST_SATURATED_SHARE:
        return Mesh(notes=("saturated",))

    gaps = [run for run in _runs(is_dark) if len(run) * step * _GRID_UM >= SHORTEST_GAP_UM]
    in_gap = np.isin(np.arange(len(line)), [place for run in gaps for place in run])
    profile = np.median(_sample(view.sharp, sections[is_bright]) / crest[is_bright, None], axis=0)
    inner, outer = _half_maxima(profile)
    thickness_um = (outer - inner) * _GRID_UM
    is_resolved = thickness_um >= _FEWEST_PIXELS_ACROSS * pixel_um
    sides = _sections(line, np.array([inner, outer])).swapaxes(0, 1)
    return Mesh(
        wall_thickness_um=thickness_um if is_resolved else math.nan,
        wall_covered_percent=100 * (1 - in_gap.sum() / is_seen.sum()),
        gaps=len(gaps),
        gap_length_um=in_gap.sum() * step * _GRID_UM / len(gaps) if gaps else math.nan,
        notes=() if is_resolved else ("wall thinner than 2 pixels",),
        wall_edges=np.concatenate([_segments(side)[is_seen & ~in_gap] for side in sides]),
        gap_lines=_segments(line)[in_gap],
    )


def _trace_wall(view: _View) -> np.ndarray:
    """The brightest closed line near the outline that does not bend sharply."""
    line, _ = _evenly(view.outline, _SEARCH_STEP)
    sections = _sections(ndimage.gaussian_filter1d(line, 3, axis=0, mode="wrap"), _SEARCHED)
    # Blurred further, so that the line keeps to the middle of a thick wall.
    blurred = cv2.GaussianBlur(view.smooth, (0, 0), 0.25 / _GRID_UM)
    gains = np.sqrt(np.maximum(_sample(blurred, sections) / view.brightest, _NOTHING_TO_FOLLOW))
    count, choices = gains.shape
    places = np.arange(choices)
    costs = _BENDING_COST * np.square((places - places[:, None]) / _SEARCH_STEP)
    # Starting early and ending late brings the two ends of the line together.
    steps = np.arange(-count // 3, count + count // 3)
    totals, origins = np.zeros(choices), []
    for step in steps:
        reached = totals - costs
        origins.append(best := reached.argmax(axis=1))
        totals = reached[places, best] + gains[step % count]
    chosen, place = np.empty(count, int), totals.argmax()
    for step, origin in zip(steps[::-1], origins[::-1], strict=True):
        if 0 <= step < count:
            chosen[step] = place
        place = origin[place]
    return ndimage.gaussian_filter1d(sections[np.arange(count), chosen], 1.5, axis=0, mode="wrap")


def _is_in_view(line: np.ndarray, view: _View) -> np.ndarray:
    """An outline that the image cuts runs along its edge, where there is no wall to be missed."""
    outline, _ = _evenly(view.outline, _SEARCH_STEP)
    last = np.subtract(view.sharp.shape, 1)
    cut = outline[((outline <= 0) | (outline >= last)).any(axis=1)]
    is_clear = cdist(line, cut).min(axis=1, initial=np.inf) > _SEARCH_STEP - _SEARCHED[0]
    return is_clear & ((line >= 0) & (line <= last)).all(axis=1)


def _wall_height(crest: np.ndarray) -> float:
    """The median of those parts that reach half of it, however much of the wall is missing."""
    height = float(np.quantile(crest, 0.9))
    while height > 0 and (lower := float(np.median(crest[crest >= height / 2]))) < height:
        height = lower
    return height


def _half_maxima(profile: np.ndarray) -> tuple[float, float]:
    """Where a cross-section falls half way to each side's floor: a soma is darker than neuropil."""
    peak = int(np.where(_CREST, profile, -np.inf).argmax())
    reaches = []
    for side in (profile[peak::-1], profile[peak:]):
        falling = np.minimum.accumulate(side)
        reaches.append(np.interp(-(falling[0] + falling[-1]) / 2, -falling, np.arange(len(side))))
    return _ACROSS[peak] - reaches[0], _ACROSS[peak] + reaches[1]


def _runs(holds: np.ndarray) -> list[np.ndarray]:
    """The places of each unbroken stretch around a closed line."""
    order = np.roll(np.arange(len(holds)), -int(holds.argmin()))
    labels, _ = ndimage.label(holds[order])
    return [order[run] for (run,) in ndimage.find_objects(labels)]


def _with_holes(mesh: Mesh, view: _View, pixel_um: float) -> Mesh:
    if pixel_um > COARSEST_FOR_HOLES_UM:
        return replace(mesh, notes=(*mesh.notes, "pixels too coarse for holes"))
    if view.brightest < _STRANDS_OVER_GRAIN * view.grain:
        return replace(mesh, notes=(*mesh.notes, "too faint for holes"))
    is_stained = view.inside & (view.smooth > view.brightest / 2)
    if view.is_saturated[is_stained].sum() > _MOST_SATURATED_SHARE * is_stained.sum():
        return replace(mesh, notes=tuple(dict.fromkeys((*mesh.notes, "saturated"))))
    areas_um2, holes = _find_holes(view)
    if len(holes) >= _FEWEST_HOLES:
        circularities = 4 * math.pi * shapely.area(holes) / shapely.length(holes) ** 2
        mesh = replace(mesh, hole_area_um2=areas_um2.mean(), hole_circularity=circularities.mean())
    openings = shapely.simplify(shapely.buffer(holes, -_CLEAR_OF_STRANDS, join_style="bevel"), 0.2)
    edges = [_segments(shapely.get_coordinates(part)) for part in shapely.get_parts(openings)]
    return replace(mesh, holes=len(holes), hole_edges=np.concatenate([mesh.hole_edges, *edges]))


def _find_holes(view: _View) -> tuple[np.ndarray, np.ndarray]:
    """The areas in µm² and the polygons of the dark basins that strands enclose on all sides."""
    left, top, width, height = cv2.boundingRect(view.inside.astype(np.uint8))
    top, left = max(top - 4, 0), max(left - 4, 0)
    window = np.s_[top : top + height + 8, left : left + width + 8]
    relief, inside = view.smooth[window] / view.brightest, view.inside[window]
    basins = segmentation.watershed(relief, _deep_minima(relief))
    areas_um2 = np.bincount(basins.ravel()) * _GRID_UM**2
    areas_um2[np.concatenate([basins[0], basins[-1], basins[:, 0], basins[:, -1]])] = 0
    areas, polygons = [], []
    for label, box in enumerate(ndimage.find_objects(basins), start=1):
        if not HOLE_AREAS_UM2[0] <= areas_um2[label] <= HOLE_AREAS_UM2[1]:
            continue
        basin = basins[box] == label
        (contour, *_), _ = cv2.findContours(
            basin.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
        )
        rim = contour[:, 0, ::-1] + (box[0].start, box[1].start)
        # By its faintest quarter, or neuropil that only leans on the wall would pass.
        strands = _lower_quartile(relief[tuple(rim.T)])
        floor = max(_lower_quartile(relief[box][basin]), 0)
        if strands - floor < _RIM_HEIGHT or inside[box][basin].mean() < 0.5:
            continue
        # The pixels' steps would lengthen the rim.
        smooth_rim = ndimage.gaussian_filter1d(rim.astype(float), 0.8, axis=0, mode="wrap")
        polygon = shapely.Polygon(smooth_rim + np.array([top, left]))
        if polygon.area > _LEAST_SOLIDITY * polygon.convex_hull.area:
            areas.append(areas_um2[label])
            polygons.append(polygon)
    return np.array(areas), np.array(polygons, object)


def _lower_quartile(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 4])


def _deep_minima(relief: np.ndarray) -> np.ndarray:
    """Labels for the minima from which nothing lower, within a hole's width, is easily reached.

    These are h-minima, but that the search is bounded, which is far quicker.
    """
    level = raised = relief + _HOLE_DEPTH
    for _ in range(_WIDEST_HOLE):
        level = np.maximum(cv2.erode(level, np.ones((3, 3), np.uint8)), relief)
    return cv2.connectedComponents((level == raised).astype(np.uint8))[1]


def _evenly(line: np.ndarray, step: float) -> tuple[np.ndarray, float]:
    """A closed line at equal steps of about this length, and their true length."""
    closed = np.vstack([line, line[0]])
    along = np.append(0, np.hypot(*np.diff(closed, axis=0).T).cumsum())
    at, step = np.linspace(0, along[-1], max(round(along[-1] / step), 8), False, retstep=True)
    return np.column_stack([np.interp(at, along, axis) for axis in closed.T]), float(step)


def _enclosed(line: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return mask_within([line], *(np.arange(side, dtype=float) for side in pixels.shape))


def _sections(line: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(places, offsets, 2): points across a closed line, with positive offsets outside it."""
    tangents = np.roll(line, -2, axis=0) - np.roll(line, 2, axis=0)
    normals = tangents[:, ::-1] * (1, -1) / np.maximum(np.hypot(*tangents.T), 1e-9)[:, None]
    if np.sum(normals * (line - line.mean(axis=0))) < 0:
        normals = -normals
    return line[:, None] + offsets[:, None] * normals[:, None]


def _sample(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Beyond the edge is background."""
    return cv2.remap(pixels, places[..., ::-1].astype(np.float32), None, cv2.INTER_LINEAR)


def _segments(closed: np.ndarray) -> np.ndarray:
    return np.stack([closed, np.roll(closed, -1, axis=0)], axis=1)
