"""Where the tissue is, how deep a place lies in it, and which cell has which net.

Geometries have the coordinates y, x.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.ops import split
from skimage.measure import find_contours

PAIR_UM = 9.7
"""A cell and a net this close belong together (Lupori et al., 2023)."""
SMALLEST_HOLE_UM2 = 1000.0

_GRID_UM = 4.0
_MOST_GRID_SIDE = 2500
_WIDER_THAN_A_NET_UM = 44.0
_RIM_UM = (8.0, 28.0)
_SMALLEST_FIELD_UM = 150.0
_SMALLEST_ISLAND = 0.03  # of the largest piece of tissue


def field_of(shape: tuple[int, ...]) -> shapely.Geometry:
    return shapely.box(-0.5, -0.5, shape[0] - 0.5, shape[1] - 0.5)


def can_show_glass(shape: tuple[int, ...], pixel_um: float) -> bool:
    """In a close-up, glass cannot be told from the dark between two nets."""
    return min(shape) * pixel_um >= _SMALLEST_FIELD_UM


def find_glass(plane: np.ndarray, pixel_um: float) -> shapely.Geometry:
    """Bare glass and holes: what is as dark as anything in the image, and has a sharp edge.

    Tissue that is merely dim fades into its surroundings, and is kept. The result is in pixels.
    """
    if not can_show_glass(plane.shape, pixel_um):
        return shapely.Polygon()
    step = max(_GRID_UM / pixel_um, max(plane.shape) / _MOST_GRID_SIDE, 1)
    shape = tuple(round(side / step) for side in plane.shape)
    grid_um = step * pixel_um
    levels, zero = _levels(plane, shape, grid_um)
    is_glass = _dark_with_sharp_edge(levels, zero, grid_um)
    if not is_glass.any():
        return shapely.Polygon()
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((~is_glass).astype(np.uint8))
    areas = stats[:, cv2.CC_STAT_AREA]
    is_glass |= (areas < _SMALLEST_ISLAND * areas[1:].max())[pieces]  # dirt
    # The first border lets glass reach beyond the image's edge, and the second closes its outline.
    padded = np.pad(np.pad(is_glass, 1, "edge"), 1)
    scale = np.divide(plane.shape, shape)
    rings = [(ring - 1.5) * scale - 0.5 for ring in find_contours(padded, 0.5)]
    glass = shapely.build_area(shapely.MultiLineString(rings)).simplify(step / 2)
    return shapely.make_valid(glass).intersection(field_of(plane.shape))


def rings_of(area: shapely.Geometry) -> list[np.ndarray]:
    """The outer and inner borders of every polygon in a geometry."""
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(area)))
    return [shapely.get_coordinates(ring) for ring in rings]


def mask_within(rings: Sequence[np.ndarray], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(y, x): where a grid of ascending coordinates lies within an odd number of the rings."""
    start = np.concatenate([np.empty((0, 2)), *rings])
    end = np.concatenate([np.empty((0, 2)), *(part for r in rings for part in (r[1:], r[:1]))])
    row, edge = np.nonzero((start[:, 0] <= y[:, np.newaxis]) != (end[:, 0] <= y[:, np.newaxis]))
    (y0, x0), (y1, x1) = start[edge].T, end[edge].T
    column = np.searchsorted(x, x0 + (y[row] - y0) * (x1 - x0) / (y1 - y0))
    crossings = np.bincount(row * (len(x) + 1) + column, minlength=len(y) * (len(x) + 1))
    return crossings.reshape(len(y), len(x) + 1)[:, :-1].cumsum(axis=1) % 2 == 1


def side_below(
    surface: shapely.LineString, field: shapely.Geometry, glass: shapely.Geometry
) -> shapely.Geometry:
    """The field's side of the line that has more tissue. The line's ends go straight on."""
    corners, ends = shapely.get_coordinates(surface), []
    for end, share in ((corners[0], 0.1), (corners[-1], 0.9)):
        outward = end - shapely.get_coordinates(surface.interpolate(share, normalized=True))[0]
        ends.append(end + field.length * outward / max(np.hypot(*outward), 1e-9))
    sides = shapely.get_parts(split(field, shapely.LineString([ends[0], *corners, ends[1]])))
    return sides[shapely.area(shapely.difference(sides, glass)).argmax()]


def bands(surface: shapely.LineString, below: shapely.Geometry, depths: np.ndarray) -> np.ndarray:
    """The parts of `below` between each depth and the next, as an array of geometries."""
    reached = shapely.buffer(surface, depths, quad_segs=16)
    return shapely.intersection(shapely.difference(reached[1:], reached[:-1]), below)


def pair_cells_with_nets(cells_um: np.ndarray, nets_um: np.ndarray) -> np.ndarray:
    """Rows (cell, net), one to one, the closest first."""
    near = KDTree(cells_um).sparse_distance_matrix(KDTree(nets_um), PAIR_UM, output_type="ndarray")
    net_of: dict[int, int] = {}
    taken = set()
    for cell, net, _ in np.sort(near, order=["v", "i", "j"]).tolist():
        if cell not in net_of and net not in taken:
            net_of[cell] = net
            taken.add(net)
    return np.array(list(net_of.items()), int).reshape(-1, 2)


def _levels(plane: np.ndarray, shape: tuple[int, ...], grid_um: float) -> tuple[np.ndarray, float]:
    """Brightness without nets and cells, in 8 bits, and the level of the grey value 0."""
    stride = max(1, round(plane.shape[0] / (2 * shape[0])))
    sample = plane[::stride, ::stride].astype(np.float32)
    sample[~np.isfinite(sample)] = 0
    coarse = cv2.resize(sample, shape[::-1], interpolation=cv2.INTER_AREA)
    dark, bright = np.percentile(coarse, [0.1, 98])
    gain = 255 / (bright - dark) if bright > dark else 0.0
    levels = np.clip((coarse - dark) * gain, 0, 255).round().astype(np.uint8)
    return cv2.medianBlur(levels, 2 * round(_WIDER_THAN_A_NET_UM / grid_um / 2) + 1), -dark * gain


def _dark_with_sharp_edge(levels: np.ndarray, zero: float, grid_um: float) -> np.ndarray:
    is_glass = np.zeros(levels.shape, bool)
    floor, top = np.percentile(levels, [0.1, 99])
    if not (is_lit := levels > floor + 0.15 * (top - floor)).any():
        return is_glass
    tissue = np.median(levels[is_lit])
    is_dark = (levels < floor + 0.25 * (tissue - floor)).astype(np.uint8)
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(is_dark)
    near, far = (max(um / grid_um, least) for um, least in zip(_RIM_UM, (1, 3), strict=True))
    margin = int(far) + 1
    for number, (left, upper, width, height, area) in enumerate(stats.tolist()):
        if not number or area * grid_um**2 < SMALLEST_HOLE_UM2:
            continue
        rows = slice(max(upper - margin, 0), upper + height + margin)
        columns = slice(max(left - margin, 0), left + width + margin)
        piece, around = pieces[rows, columns] == number, levels[rows, columns]
        away = cv2.distanceTransform((~piece).astype(np.uint8), cv2.DIST_L2, 3)
        if not (on_rim := (away > near) & (away <= far)).any():
            continue
        inside, rim = np.median(around[piece]), np.median(around[on_rim])
        if rim - inside > 0.5 * (tissue - inside) and inside - zero < 0.75 * (rim - zero):
            is_glass[rows, columns] |= piece | ((away <= near) & (around < (inside + rim) / 2))
    return is_glass
