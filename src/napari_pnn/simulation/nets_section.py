"""Simulated sections of cortex at low magnification, with all that might be taken for a net.

The mesh is not resolved here. Whatever is stained is a cloud of points, of which each plane
gathers those near its focus. Light is measured against a neuropil of 1.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_pnn.simulation.nets_cell import smooth_noise

_SIDE_UM = 224  # and pixels, as the section is drawn at 1 µm a pixel
_AREA_MM2 = (_SIDE_UM / 1000) ** 2
_BEYOND_UM = 9.0  # Cells this far above and below the stack still reach into it.
_SOMA_POINTS = 1500


@dataclass(frozen=True)
class SimulatedSection:
    stack: np.ndarray
    pixel_um: float
    z_um: float
    centres: np.ndarray
    """(n, 3) of z, y, x in pixels, for the nets."""
    visibility: np.ndarray
    """From 1 a net is plain to see. Below 0.55 it is lost in the neuropil or out of focus."""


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


def simulate_section(seed: int) -> SimulatedSection:
    """Draw the tissue and the microscope at random. One section in four has no nets."""
    rng = np.random.default_rng([seed, 2])
    planes, z_um = (1 if rng.random() < 0.7 else rng.integers(2, 5)), rng.uniform(7, 11)
    optics = _Optics(np.arange(planes) * z_um, _spread(rng, 1 if planes == 1 else 3, 9))
    tissue, rim = _tissue(rng)
    matrix = tissue * _matrix(rng)
    neuropil = np.array([matrix * _gaps(rng, optics.depth_um) for _ in range(planes)])

    nets_per_mm2 = _spread(rng, 50, 450) * (rng.random() > 1 / 4)
    centres = _scatter(rng, optics, nets_per_mm2, tissue)
    stain, visibility, typical = np.zeros_like(neuropil), [], _spread(rng, 1, 8)
    for centre in centres:
        radius_um = rng.uniform(5.0, 9.5)
        points, light = _net(rng, radius_um)
        contrast = typical * rng.lognormal(0, 0.7)
        # In focus, the net's mean over its soma is `contrast` times the neuropil around it.
        in_focus = np.exp(-0.5 * (points[:_SOMA_POINTS, 0] / optics.depth_um) ** 2)
        light *= contrast * np.pi * radius_um**2 / (in_focus @ light[:_SOMA_POINTS])
        around = matrix[int(centre[1]), int(centre[2])]
        stain += optics.image(centre + points, light * around)
        defocus = np.abs(centre[0] - optics.planes_um) / (0.6 * radius_um + optics.depth_um)
        plainness = min(contrast * min(around, 1) ** 0.5 / 0.8, 2.5)
        visibility.append(plainness * np.exp(-(defocus.min() ** 2)))
        # The cell's body keeps the neuropil out.
        rows, columns = np.exp(-(((np.arange(_SIDE_UM) - centre[1:, None]) / radius_um) ** 2))
        body = np.exp(-(defocus**2))[:, None, None] * np.outer(rows, columns)
        neuropil *= 1 - rng.uniform(0.2, 0.9) * body
    stain += _decoys(rng, optics, tissue) * typical * matrix

    pixel_um = _SIDE_UM / round(_SIDE_UM / _spread(rng, 1.0, 3.2))
    stack = np.array([_photograph(seed, rng, p, pixel_um) for p in neuropil + stain + rim])
    half = np.array([0, 0.5, 0.5])
    zyx = (centres + half) / (z_um, pixel_um, pixel_um) - half
    zyx[:, 0] = zyx[:, 0].clip(0, planes - 1)
    return SimulatedSection(stack, pixel_um, z_um, zyx, np.array(visibility))


def _spread(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _scatter(
    rng: np.random.Generator, optics: _Optics, per_mm2: float, tissue: np.ndarray
) -> np.ndarray:
    """Places for cells, in µm: in the tissue, and at least a soma's width apart."""
    top, bottom = optics.planes_um[0] - _BEYOND_UM, optics.planes_um[-1] + _BEYOND_UM
    count = rng.poisson(per_mm2 * _AREA_MM2 * (bottom - top) / (2 * _BEYOND_UM))
    kept = np.empty((0, 3))
    for place in rng.uniform((top, 0, 0), (bottom, _SIDE_UM - 1, _SIDE_UM - 1), (count, 3)):
        is_clear = (np.hypot(*(kept - place)[:, 1:].T) > 14).all()
        if is_clear and tissue[int(place[1]), int(place[2])] > 0.9:
            kept = np.vstack([kept, place])
    return kept


def _tissue(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """1 in the tissue and 0 on bare glass, and the stain that collects where the two meet."""
    inside = smooth_noise(rng, _SIDE_UM, 90) + 0.03 * smooth_noise(rng, _SIDE_UM, 5) > -0.4
    tissue = _blur((inside | (rng.random() < 0.75)).astype(np.float32), 1.5)
    rim = tissue * (1 - _blur(tissue, _spread(rng, 1, 12))) * _spread(rng, 0.5, 25)
    return tissue, rim * np.exp(0.4 * smooth_noise(rng, _SIDE_UM, 3))


def _matrix(rng: np.random.Generator) -> np.ndarray:
    """Diffuse stain, from even to clouded with bright patches."""
    most = {50: 0.7, 10: 0.2, 4: 0.15, 2: 0.2}  # by the size of the clouds in µm
    clouds = (k * rng.random() * smooth_noise(rng, _SIDE_UM, um) for um, k in most.items())
    return np.exp(sum(clouds))


def _gaps(rng: np.random.Generator, depth_um: float) -> np.ndarray:
    """Cells without nets, and vessels, are dark. A thick optical section fills them in."""
    gaps = np.ones((_SIDE_UM, _SIDE_UM), np.float32)
    for _ in range(rng.poisson(_spread(rng, 200, 4000) * _AREA_MM2)):
        box = (tuple(rng.uniform(0, _SIDE_UM, 2)), tuple(rng.uniform(6, 15, 2)), 180 * rng.random())
        cv2.ellipse(gaps, box, rng.uniform(0.1, 0.7) ** min(1, 3 / depth_um), cv2.FILLED)
    for _ in range(rng.poisson(0.7)):
        start = rng.integers(0, _SIDE_UM, 2)
        end = start + rng.integers(-60, 60, 2) * rng.integers(2)
        cv2.line(gaps, start.tolist(), end.tolist(), 0.15, round(_spread(rng, 4, 35)))
    return _blur(gaps, 1.0) * np.exp(rng.uniform(0, 0.15) * smooth_noise(rng, _SIDE_UM, 1.5))


def _net(rng: np.random.Generator, radius_um: float) -> tuple[np.ndarray, np.ndarray]:
    """Points around the origin and their light: first the soma's patchy shell, then dendrites."""
    around = _directions(rng, _SOMA_POINTS)
    stretch, roots = rng.uniform(1, 1.35), _directions(rng, int(rng.integers(0, 6)), flatten=0.5)
    axis = _directions(rng, 1, flatten=0.3)[0]
    # The soma is drawn out along one axis, and towards each dendrite.
    radii = radius_um * (1 / stretch + (stretch - 1 / stretch) * (around @ axis) ** 2)
    radii *= 1 + rng.uniform(0, 0.5) * np.exp(8 * (around @ roots.T - 1)).sum(axis=1)
    patches = np.sin(around @ rng.normal(0, 2.5, (3, 4)) + rng.uniform(0, 7, 4)).sum(axis=1)
    points = [around * (radii + rng.normal(0, rng.uniform(0.3, 1), _SOMA_POINTS))[:, None]]
    light = [np.exp(rng.uniform(0.08, 0.45) * patches)]
    for root in roots:
        length_um = _spread(rng, 5, 35)
        sheath = _tube(rng, root * radius_um, root, length_um, rng.uniform(0.6, 1.5))
        fading = np.linspace(1, 0.1, len(sheath)) * _spread(rng, 0.15, 0.9)
        points.append(sheath)
        light.append(fading * light[0].mean())
    return np.concatenate(points), np.concatenate(light)


def _decoys(rng: np.random.Generator, optics: _Optics, tissue: np.ndarray) -> np.ndarray:
    """Stained vessels, strays of dendrite, glowing cell bodies and specks of dirt."""
    clouds = [(np.zeros((1, 3)), 0.0)]

    def places(per_mm2: float, chance: float) -> np.ndarray:
        return _scatter(rng, optics, per_mm2 * (rng.random() < chance), tissue)

    for at in places(60, chance=0.3):
        heading, radius_um = _directions(rng, 1, flatten=0.15)[0], rng.uniform(1.5, 5)
        clouds.append((_tube(rng, at, heading, rng.uniform(40, 150), radius_um), 0.1 * radius_um))
    for at in places(250, chance=0.7):
        heading = _directions(rng, 1, flatten=0.5)[0]
        clouds.append((_tube(rng, at, heading, rng.uniform(5, 30), 1.0), 0.08))
    for at in places(120, chance=0.2):
        ball = _directions(rng, _SOMA_POINTS) * rng.random((_SOMA_POINTS, 1)) ** (1 / 3)
        clouds.append((at + ball * rng.uniform(3, 7), 0.1))
    for at in places(200, chance=0.4):
        clouds.append((at + rng.normal(0, rng.uniform(0.3, 1.4), (100, 3)), 0.4))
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
    light = _blur(light, _spread(scope, 0.5, 1.4))
    light += _spread(scope, 0.05, 1.5) * _blur(light, scope.uniform(3, 8))
    side = round(_SIDE_UM / pixel_um)
    light = cv2.resize(light, (side, side), interpolation=cv2.INTER_AREA)
    photons = _spread(scope, 2, 1000) * pixel_um**2
    light = rng.poisson(light * photons) / photons
    if scope.random() < 0.35:  # saved with few grey levels, and compressed
        grey = np.clip(light * _spread(scope, 1.5, 30) + scope.random(), 0, 255).astype(np.uint8)
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(scope.integers(70, 101))]
        _, saved = cv2.imencode(".jpg", grey, quality)
        light = np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE))
    return light.astype(np.float32)


def _blur(plane: np.ndarray, sigma_um: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma_um)
