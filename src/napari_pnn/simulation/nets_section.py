"""Simulated sections of cortex at low magnification, with all that might be taken for a net.

The mesh is not resolved here. Whatever is stained is a cloud of points, of which each plane
gathers those near its focus. Light is measured against a neuropil of 1.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from napari_pnn.simulation.nets_cell import smooth_noise

Stain = Literal["nets", "cells"]

_SIDE_UM = 224  # and pixels, as the section is drawn at 1 µm a pixel
_AREA_MM2 = (_SIDE_UM / 1000) ** 2
_BEYOND_UM = 9.0  # Cells this far above and below the stack still reach into it.
_SOMA_POINTS = 1000


@dataclass(frozen=True)
class SimulatedSection:
    stack: np.ndarray
    pixel_um: float
    z_um: float
    centres: np.ndarray
    """(n, 3) of z, y, x in pixels, for the nets or cells."""
    visibility: np.ndarray
    """From 1 a net is plain to see. Below 0.5 it is lost in the neuropil or out of focus."""


@dataclass(frozen=True)
class _Optics:
    planes_um: np.ndarray
    depth_um: float
    """The standard deviation of the focus along z: about 1 µm if confocal, 10 if not."""

    def gather(self, z_um: np.ndarray) -> np.ndarray:
        """For (planes, points), the share of a point's light that a plane takes."""
        return np.exp(-0.5 * ((z_um - self.planes_um[:, None]) / self.depth_um) ** 2)

    def image(self, points_um: np.ndarray, light: np.ndarray) -> np.ndarray:
        rows, columns = np.rint(points_um[:, 1:]).astype(int).T
        seen = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < _SIDE_UM)
        pixels, shares = (rows * _SIDE_UM + columns)[seen], self.gather(points_um[seen, 0])
        planes = [np.bincount(pixels, share * light[seen], _SIDE_UM**2) for share in shares]
        return np.array(planes, np.float32).reshape(-1, _SIDE_UM, _SIDE_UM)


def simulate_section(seed: int, stain: Stain = "nets") -> SimulatedSection:
    """Draw the tissue and the microscope at random. One section in six has nothing to find."""
    rng = np.random.default_rng([seed, 2])
    planes, z_um = (1 if rng.random() < 0.8 else rng.integers(2, 5)), rng.uniform(7, 11)
    optics = _Optics(np.arange(planes) * z_um, _spread(rng, 1.2 if planes == 1 else 3, 8))
    tissue, rim = _tissue(rng)
    layer = _layer(rng)
    matrix = tissue * _matrix(rng) * (1 + _spread(rng, 0.1, 2.5) * layer * _fibres(rng))
    neuropil = np.array([matrix * _gaps(rng, optics.depth_um, stain) for _ in range(planes)])
    # What hides a faint net is the neuropil's own texture at the size of a soma.
    texture = np.log(neuropil[0] + 0.05 + 1 - tissue)
    faintest = 0.2 + 3 * np.sqrt(_blur((_blur(texture, 2.5) - _blur(texture, 8)) ** 2, 12))

    per_mm2 = _spread(rng, 150, 1400) * (rng.random() > 1 / 6)
    usual_um, usual_contrast = _spread(rng, 4.6, 9), _spread(rng, 0.8, 5)
    usual_contrast *= 2 if stain == "cells" else 1
    centres = _scatter(rng, optics, per_mm2, tissue * (0.3 + 0.7 * layer), 1.8 * usual_um)
    light, visibility = np.zeros_like(neuropil), []
    for centre in centres:
        radius_um = usual_um * rng.lognormal(0, 0.13)
        points, weights = (_net if stain == "nets" else _cell)(rng, radius_um)
        soma_z, soma = points[:_SOMA_POINTS, 0], weights[:_SOMA_POINTS]
        # In focus, the mean over the soma is `contrast` times the neuropil around it.
        contrast = usual_contrast * rng.lognormal(0, 0.7)
        in_focus = np.exp(-0.5 * (soma_z / optics.depth_um) ** 2) @ soma
        here = int(centre[1]), int(centre[2])
        scale = contrast * _mean_around(matrix, here) * np.pi * radius_um**2 / in_focus
        light += optics.image(centre + points, weights * scale)
        # A plane that only grazes the soma shows it face on, and that counts too.
        gathered = (optics.gather(centre[0] + soma_z) @ soma).max() / in_focus
        visibility.append(min(contrast / faintest[here], 3) * gathered)
        # The cell's body keeps the neuropil out.
        defocus = np.abs(centre[0] - optics.planes_um) / (0.6 * radius_um + optics.depth_um)
        rows, columns = np.exp(-(((np.arange(_SIDE_UM) - centre[1:, None]) / radius_um) ** 2))
        body = np.exp(-(defocus**2))[:, None, None] * np.outer(rows, columns)
        neuropil *= 1 - rng.uniform(0, 0.8) * min(1, 4 / optics.depth_um) * body
    light += _decoys(rng, optics, tissue, layer) * usual_contrast * (0.2 + matrix)
    glass = _spread(rng, 0.003, 0.3) * (1 - tissue)

    pixel_um = _SIDE_UM / round(_SIDE_UM / _spread(rng, 1.0, 3.4))
    stack = np.array([_photograph(seed, rng, p, pixel_um) for p in neuropil + light + rim + glass])
    half = np.array([0, 0.5, 0.5])
    zyx = (centres + half) / (z_um, pixel_um, pixel_um) - half
    zyx[:, 0] = zyx[:, 0].clip(0, planes - 1)
    return SimulatedSection(stack, pixel_um, z_um, zyx, np.array(visibility))


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _scatter(
    rng: np.random.Generator, optics: _Optics, per_mm2: float, chance: np.ndarray, apart_um: float
) -> np.ndarray:
    """Places in µm, each kept with the `chance` of its pixel. Some come in pairs that touch."""
    top, bottom = optics.planes_um[0] - _BEYOND_UM, optics.planes_um[-1] + _BEYOND_UM
    count = rng.poisson(per_mm2 * _AREA_MM2 * (bottom - top) / (2 * _BEYOND_UM))
    kept = np.empty((0, 3))
    for place in rng.uniform((top, 0, 0), (bottom, _SIDE_UM - 1, _SIDE_UM - 1), (count, 3)):
        if len(kept) and rng.random() < 0.12:
            step = _directions(rng, 1, flatten=0.2)[0] * apart_um * rng.uniform(1.05, 1.5)
            place = np.clip(kept[-1] + step, (top, 0, 0), (bottom, _SIDE_UM - 1, _SIDE_UM - 1))
        is_clear = (np.hypot(*(kept - place)[:, 1:].T) > apart_um).all()
        if is_clear and chance[int(place[1]), int(place[2])] > rng.uniform(0.15, 0.9):
            kept = np.vstack([kept, place])
    return kept


def _layer(rng: np.random.Generator) -> np.ndarray:
    """From 0 to 1: where nets crowd, and their dendrites make the neuropil bright."""
    return 1 / (1 + np.exp(-2.5 * smooth_noise(rng, _SIDE_UM, _spread(rng, 25, 90))))


def _fibres(rng: np.random.Generator) -> np.ndarray:
    """A felt of sheathed dendrites, too many to draw one by one, with a mean of about 1."""
    strands = np.exp(-np.abs(smooth_noise(rng, _SIDE_UM, rng.uniform(2, 5))) * 2)
    clumps = np.exp(rng.uniform(0.1, 0.45) * smooth_noise(rng, _SIDE_UM, rng.uniform(2, 6)))
    return clumps * (1 + rng.random() * (2.5 * strands - 1))


def _tissue(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """1 in the tissue and 0 on bare glass, and the stain that collects where the two meet."""
    inside = smooth_noise(rng, _SIDE_UM, 90) + 0.03 * smooth_noise(rng, _SIDE_UM, 5) > -0.4
    tissue = _blur((inside | (rng.random() < 0.75)).astype(np.float32), 1.5)
    rim = tissue * (1 - _blur(tissue, _spread(rng, 1, 12))) * _spread(rng, 0.5, 25)
    return tissue, rim * np.exp(0.4 * smooth_noise(rng, _SIDE_UM, 3))


def _matrix(rng: np.random.Generator) -> np.ndarray:
    """Diffuse stain, from even to clouded with bright patches."""
    most = {50: 0.45, 10: 0.18, 4: 0.1, 2: 0.15}  # by the size of the clouds in µm
    clouds = (k * rng.random() * smooth_noise(rng, _SIDE_UM, um) for um, k in most.items())
    return np.exp(sum(clouds))


def _gaps(rng: np.random.Generator, depth_um: float, stain: Stain) -> np.ndarray:
    """Unstained cells and vessels are dark. A thick optical section fills them in."""
    gaps = np.ones((_SIDE_UM, _SIDE_UM), np.float32)
    for _ in range(rng.poisson(_spread(rng, 200, 4000) * _AREA_MM2)):
        box = (tuple(rng.uniform(0, _SIDE_UM, 2)), tuple(rng.uniform(6, 15, 2)), 180 * rng.random())
        cv2.ellipse(gaps, box, rng.uniform(0.1, 0.7) ** min(1, 3 / depth_um), cv2.FILLED)
        if stain == "cells" and rng.random() < 0.3:  # a basket of stained terminals
            cv2.ellipse(gaps, box, rng.uniform(1, 3), 1)
    for _ in range(rng.poisson(0.7)):
        start = rng.integers(0, _SIDE_UM, 2)
        end = start + rng.integers(-60, 60, 2) * rng.integers(2)
        cv2.line(gaps, start.tolist(), end.tolist(), 0.15, round(_spread(rng, 4, 35)))
    return _blur(gaps, 1.0) * np.exp(rng.uniform(0, 0.15) * smooth_noise(rng, _SIDE_UM, 1.5))


def _net(rng: np.random.Generator, radius_um: float) -> tuple[np.ndarray, np.ndarray]:
    """Points around the origin and their light: the soma's patchy shell, dendrites, a halo."""
    surface, roots = _soma(rng, radius_um)
    patches = np.sin(surface @ rng.normal(0, 2.5 / radius_um, (3, 4)) + rng.uniform(0, 7, 4))
    light = np.exp(rng.uniform(0.08, 0.55) * patches.sum(axis=1))
    # A thick or collapsed net, or one in a projection, shows little of its hollow.
    filled = rng.random(_SOMA_POINTS) < rng.uniform(0, 0.8) * (rng.random() < 0.4)
    surface *= np.where(filled, np.cbrt(rng.random(_SOMA_POINTS)), 1)[:, None]
    surface += rng.normal(0, rng.uniform(0.3, 1.2), surface.shape)
    halo = rng.normal(0, radius_um * rng.uniform(1, 1.9), (_SOMA_POINTS, 3))
    halo = halo[np.linalg.norm(halo, axis=1) > radius_um]
    glow = np.full(len(halo), light.mean() * _spread(rng, 0.1, 2))
    dendrites, along = _dendrites(rng, roots, radius_um)
    return np.vstack([surface, dendrites, halo]), np.hstack([light, along * light.mean(), glow])


def _cell(rng: np.random.Generator, radius_um: float) -> tuple[np.ndarray, np.ndarray]:
    """The same for a stain that fills the soma, in some cells without the nucleus."""
    surface, roots = _soma(rng, radius_um)
    depth = np.cbrt(rng.random(_SOMA_POINTS))
    light = np.where(depth < 0.6, rng.uniform(0.3, 1.6), 1)
    dendrites, along = _dendrites(rng, roots, radius_um)
    return np.vstack([surface * depth[:, None], dendrites]), np.hstack([light, 0.4 * along])


def _soma(rng: np.random.Generator, radius_um: float) -> tuple[np.ndarray, np.ndarray]:
    """Points on a soma that is drawn out along one axis and towards its dendrites' directions."""
    around = _directions(rng, _SOMA_POINTS)
    stretch, roots = rng.uniform(1, 1.5), _directions(rng, int(rng.integers(0, 6)), flatten=0.5)
    axis = _directions(rng, 1, flatten=0.3)[0]
    radii = radius_um * (1 / stretch + (stretch - 1 / stretch) * (around @ axis) ** 2)
    radii *= 1 + rng.uniform(0, 0.6) * np.exp(8 * (around @ roots.T - 1)).sum(axis=1)
    return around * radii[:, None], roots


def _dendrites(
    rng: np.random.Generator, roots: np.ndarray, radius_um: float
) -> tuple[np.ndarray, np.ndarray]:
    points, light = [np.empty((0, 3))], [np.empty(0)]
    for root in roots:
        sheath = _tube(rng, root * radius_um, root, _spread(rng, 4, 35), rng.uniform(0.6, 1.8))
        points.append(sheath)
        light.append(np.linspace(1, 0.1, len(sheath)) * _spread(rng, 0.15, 1.5))
    return np.concatenate(points), np.concatenate(light)


def _decoys(
    rng: np.random.Generator, optics: _Optics, tissue: np.ndarray, layer: np.ndarray
) -> np.ndarray:
    """Stained vessels, strays of dendrite, glows from beyond the focus and specks of dirt."""
    clouds = [(np.zeros((1, 3)), 0.0)]

    def places(per_mm2: float, chance: float, where: np.ndarray) -> np.ndarray:
        return _scatter(rng, optics, per_mm2 * (rng.random() < chance), where, 5)

    for at in places(60, 0.3, tissue):
        heading, radius_um = _directions(rng, 1, flatten=0.15)[0], rng.uniform(1.5, 5)
        clouds.append((_tube(rng, at, heading, rng.uniform(40, 150), radius_um), 0.1 * radius_um))
    for at in places(_spread(rng, 150, 900), 0.8, tissue * layer):
        heading = _directions(rng, 1, flatten=0.5)[0]
        clouds.append((_tube(rng, at, heading, rng.uniform(8, 30), 1.0), 0.06))
    for at in places(100, 0.4, tissue):
        clouds.append((at + rng.normal(0, rng.uniform(6, 12), (3 * _SOMA_POINTS, 3)), 0.04))
    for at in places(200, 0.45, np.ones_like(tissue)):
        clouds.append((at + rng.normal(0, rng.uniform(0.3, 1.3), (100, 3)), 0.25))
    light = [np.full(len(points), each * rng.lognormal(0, 0.7)) for points, each in clouds]
    seen = optics.image(np.concatenate([points for points, _ in clouds]), np.concatenate(light))
    return seen * max(1, 4 / optics.depth_um)


def _tube(
    rng: np.random.Generator, start: np.ndarray, heading: np.ndarray, length: float, radius: float
) -> np.ndarray:
    """Points on the wall of a gently bent tube, from its start to its end, in µm."""
    along = np.linspace(0, length, round(20 * length))[:, None]
    bend = rng.normal(0, 0.25, 3) * along**2 / length
    wall = np.cross(heading, _directions(rng, len(along)))
    return start + along * heading + bend + radius * wall / np.linalg.norm(wall, axis=1)[:, None]


def _directions(rng: np.random.Generator, count: int, flatten: float = 1.0) -> np.ndarray:
    """Random unit vectors. With `flatten` below 1 they tend to lie in the plane."""
    vectors = rng.normal(size=(count, 3)) * (flatten, 1, 1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _photograph(
    seed: int, rng: np.random.Generator, light: np.ndarray, pixel_um: float
) -> np.ndarray:
    scope = np.random.default_rng([seed, 3])  # the same for all planes of a stack
    light = _blur(light, _spread(scope, 0.6, 1.8))
    light += _spread(scope, 0.05, 1.5) * _blur(light, scope.uniform(3, 8))
    side = round(_SIDE_UM / pixel_um)
    light = cv2.resize(light, (side, side), interpolation=cv2.INTER_AREA)
    photons = _spread(scope, 5, 1000) * pixel_um**2
    light = rng.poisson(light * photons) / photons
    if scope.random() < 0.25:  # saturated
        light = light.clip(max=np.quantile(light, scope.uniform(0.97, 0.998)))
    if scope.random() < 0.25:  # saved with few grey levels, and compressed
        grey = np.clip(light * _spread(scope, 4, 40) + scope.random(), 0, 255).astype(np.uint8)
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(scope.integers(70, 101))]
        _, saved = cv2.imencode(".jpg", grey, quality)
        light = np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
    return light.astype(np.float32)


def _blur(plane: np.ndarray, sigma_um: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma_um)


def _mean_around(plane: np.ndarray, here: tuple[int, int]) -> float:
    """The mean over about a soma's width."""
    row, column = here
    return float(plane[max(row - 8, 0) : row + 9, max(column - 8, 0) : column + 9].mean())
