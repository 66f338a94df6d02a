"""The anatomy of one simulated net, as a thin optical section shows it.

Where the plane cuts the cell's surface squarely, the net is a beaded line. Where it grazes the
surface, the net is seen face on, as a lattice whose holes are the synapses.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

CELL_PIXEL_UM = 0.124
_SIDE = 400
_MIDDLE = (_SIDE - 1) / 2
_REACH_UM = _MIDDLE * CELL_PIXEL_UM


@dataclass(frozen=True)
class Cell:
    """Two square layers at `CELL_PIXEL_UM`, with the soma in the middle."""

    stain: np.ndarray
    """The light of the net, in 12-bit grey values."""
    body: np.ndarray
    """1 inside the cell and 0 outside."""


def draw_cell(rng: np.random.Generator, strength: float, mesh_scale: float = 1.0) -> Cell:
    """A stronger net is brighter, thicker and more complete, and runs further along dendrites."""
    soma_um = rng.uniform(6.5, 8.5) + 1.2 * strength
    depth_um = _depth(_silhouette(rng, soma_um, strength))
    offsets_um = ((np.arange(_SIDE) - _MIDDLE) * CELL_PIXEL_UM).astype(np.float32)
    from_centre_um = np.sqrt(offsets_um[:, None] ** 2 + offsets_um**2)

    wall = np.exp(-0.5 * np.square(np.clip(depth_um / (0.24 + 0.1 * strength), -8, 8)))
    grazed_um = (1.35 + 0.3 * strength) * np.exp(0.55 * _noise(rng, 4.0))
    face = _ramp(depth_um, -0.5, 0.0) * _ramp(depth_um / grazed_um, 1.6, 0.2)
    mesh = _mesh(rng, mesh_scale)
    net = wall * (0.22 + 0.78 * mesh) + 0.7 * face * (0.1 + mesh)

    # The sheath fades along the dendrites, has gaps, and is made of grains.
    sheathed_um = min(soma_um + 12 + 8 * strength, _REACH_UM)
    net *= _ramp(from_centre_um, sheathed_um, soma_um)
    net *= _ramp(_noise(rng, 1.8) + strength, -2.0, 1.3)
    net *= np.exp(0.3 * _noise(rng, 0.3))
    out_of_focus = cv2.blur(cv2.blur(net, (21, 21)), (21, 21))
    brightness = (860 + 660 * strength) * rng.lognormal(0, 0.2)
    body = _ramp(depth_um, 0.0, 0.8) * _ramp(from_centre_um, _REACH_UM, 1.5 * soma_um)
    return Cell(stain=brightness * (net + 0.8 * out_of_focus), body=body)


def smooth_noise(rng: np.random.Generator, side: int, scale_px: float) -> np.ndarray:
    """A square of noise with a spread of about 1, whose bumps have a radius of about `scale_px`."""
    knots = min(side, math.ceil(side / (2 * scale_px)) + 1)
    coarse = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _noise(rng: np.random.Generator, scale_um: float) -> np.ndarray:
    return smooth_noise(rng, _SIDE, scale_um / CELL_PIXEL_UM)


def _ramp(values: np.ndarray, zero_at: float, one_at: float) -> np.ndarray:
    return np.clip((values - zero_at) / (one_at - zero_at), 0, 1)


def _silhouette(rng: np.random.Generator, soma_um: float, strength: float) -> np.ndarray:
    """A mask of a lopsided soma and the dendrites that lie in the plane."""
    mask = np.zeros((_SIDE, _SIDE), np.uint8)
    long_axis = rng.uniform(0, 2 * np.pi)
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    radii_um = soma_um * (1 + rng.uniform(0.03, 0.22) * np.cos(2 * (angles - long_axis)))
    for lobes in (3, 4, 5):
        radii_um += rng.normal(0, 0.14 * soma_um / lobes) * np.cos(
            lobes * angles + rng.random() * 7
        )
    cv2.fillPoly(mask, [_to_pixels(radii_um * np.exp(1j * angles))], 255)

    dendrites = 1 + rng.binomial(4, 0.15 + 0.5 * strength)
    for number in range(dendrites):
        heading = long_axis + 2 * np.pi * number / dendrites + rng.normal(0, 0.3)
        start_um = 0.6 * soma_um * np.exp(1j * heading)
        _draw_dendrite(mask, rng, start_um, heading, rng.uniform(0.6, 1.2), flare_um=3.0)
    # Blurring and cutting again rounds the corners where dendrites leave the soma.
    return (cv2.GaussianBlur(mask, (0, 0), 3.0) > 127).astype(np.uint8)


def _draw_dendrite(
    mask: np.ndarray,
    rng: np.random.Generator,
    start_um: complex,
    heading: float,
    radius_um: float,
    flare_um: float,
) -> None:
    """A wandering, tapering tube. One that leaves the soma flares there, and may fork."""
    step_um = 0.7
    along_um = np.arange(0, rng.uniform(13, 26), step_um)
    headings = heading + np.cumsum(rng.normal(0, 0.08, len(along_um)))
    path_um = start_um + np.cumsum(step_um * np.exp(1j * headings))
    radii_um = radius_um * (1 - 0.5 * along_um / along_um[-1]) + flare_um * np.exp(-along_um / 3)
    path = _to_pixels(path_um).tolist()
    for start, end, radius in zip(path, path[1:], radii_um, strict=False):
        cv2.line(mask, start, end, 255, round(2 * radius / CELL_PIXEL_UM))
    if flare_um and rng.random() < 0.4:
        fork = rng.integers(9, 15)
        turned = headings[fork] + rng.choice([-1, 1]) * rng.uniform(0.6, 1.0)
        _draw_dendrite(mask, rng, path_um[fork], turned, 0.7 * radius_um, flare_um=0.0)


def _to_pixels(points_um: np.ndarray) -> np.ndarray:
    """x, y for OpenCV, from complex offsets to the middle."""
    offsets = np.column_stack([points_um.real, points_um.imag])
    return np.rint(_MIDDLE + offsets / CELL_PIXEL_UM).astype(np.int32)


def _depth(mask: np.ndarray) -> np.ndarray:
    """The distance to the outline in µm, positive inside."""
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (mask, 1 - mask))
    return (inside - outside) * CELL_PIXEL_UM


def _mesh(rng: np.random.Generator, scale: float) -> np.ndarray:
    """Strands along the borders between scattered holes, with knots where they meet."""
    spacing = scale * rng.uniform(1.5, 2.0) / CELL_PIXEL_UM
    rows, columns = np.mgrid[0 : _SIDE : spacing * math.sqrt(3) / 2, 0:_SIDE:spacing]
    columns[::2] += spacing / 2
    holes = np.stack([rows, columns]).reshape(2, -1)
    holes = (holes + rng.normal(0, 0.32 * spacing, holes.shape)).astype(int) % _SIDE
    not_hole = np.ones((_SIDE, _SIDE), np.uint8)
    not_hole[holes[0], holes[1]] = 0
    distance, nearest = cv2.distanceTransformWithLabels(
        not_hole, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    borders = cv2.morphologyEx(nearest.astype(np.uint16), cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
    strands = cv2.GaussianBlur(borders.astype(np.float32), (0, 0), 1.2)
    return _crumple(rng, strands * (0.5 + 2.0 * distance / spacing))


def _crumple(rng: np.random.Generator, layer: np.ndarray) -> np.ndarray:
    """Bend straight strands, which nothing living has."""
    rows, columns = np.indices(layer.shape, np.float32)
    rows += 1.3 * _noise(rng, 0.5)
    columns += 1.3 * _noise(rng, 0.5)
    return cv2.remap(layer, columns, rows, cv2.INTER_LINEAR)
