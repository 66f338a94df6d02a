"""One spine of known shape on a piece of shaft, among neighbours. All in µm, as z, y, x.

A body is a chain of balls, one a row: centre and radius. Seen along z it is a chord at each pixel,
from which its light follows for any focus. The shaft runs along x and the spine points along +y.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
from scipy.ndimage import gaussian_filter

_STEP_UM = 0.05
_SHAFT_UM = np.arange(-6.0, 6.0, 0.1)
_PROTRUDING_UM = 0.12


class _Build(NamedTuple):
    """How common a kind of spine is, and the ranges of its sizes."""

    share: float
    head_um: tuple[float, float]
    neck_length_um: tuple[float, float]
    neck_to_head: tuple[float, float]


_STUBBY = _Build(0.2, (0.42, 1.2), (0.0, 0.0), (0.6, 1.1))
_BUILDS = (
    _STUBBY,
    _Build(0.44, (0.45, 1.4), (0.05, 1.5), (0.13, 0.6)),  # mushroom
    _Build(0.27, (0.25, 0.62), (0.2, 1.8), (0.25, 0.85)),  # thin
    _Build(0.09, (0.16, 0.38), (0.9, 3.2), (0.7, 1.2)),  # filopodium
)


@dataclass(frozen=True)
class Spine:
    balls: np.ndarray
    base: np.ndarray
    head: np.ndarray
    tip: np.ndarray
    head_diameter_um: float


@dataclass(frozen=True)
class Scene:
    spine: Spine
    shaft: np.ndarray
    others: list[np.ndarray]
    """Neighbouring spines and passing axons."""
    brightness: np.ndarray
    """Of the spine and of each of the others, against the shaft."""


@dataclass(frozen=True)
class View:
    """A square of pixels centred on the spine's head, before any blur in the plane."""

    in_focus: np.ndarray
    projection: np.ndarray
    spine: np.ndarray
    shaft: np.ndarray


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def simulate_scene(rng: np.random.Generator) -> Scene:
    roughness = rng.random() * (rng.random() < 0.65)
    shaft = _shaft(rng, log_uniform(rng, 0.2, 0.9), roughness)
    middle = len(shaft) // 2
    turn = rng.normal(0, 0.3) if rng.random() < 0.88 else rng.uniform(-1.5, 1.5)
    spine = _spine(rng, shaft[middle], turn, roughness)
    others = []
    for _ in range(rng.poisson(rng.uniform(0, 9))):
        root = shaft[middle + rng.integers(-30, 30)]
        neighbour = _spine(rng, root, rng.normal(np.pi * rng.integers(2), 0.6), roughness)
        apart = np.linalg.norm((neighbour.balls[:, :3] - spine.head) * (0.3, 1, 1), axis=1)
        if (apart - neighbour.balls[:, 3]).min() > 0.5 * spine.head_diameter_um:
            others.append(neighbour.balls)
    if rng.random() < 0.12:
        axon = _turned(_shaft(rng, log_uniform(rng, 0.07, 0.25), 1.0), rng.uniform(0, np.pi))
        others.append(axon + np.append(spine.head + rng.normal(0, (0.7, 1.8, 1.8)), 0))
    if rng.random() < 0.06:  # the shaft ends
        shaft = shaft[: middle + rng.integers(3, 20)]
    if rng.random() < 0.15:
        branch = _shaft(rng, shaft[middle, 3] * rng.uniform(0.6, 1.4), roughness)[middle:]
        branch = _turned(branch, rng.uniform(0, 2 * np.pi))
        branch[:, :3] += shaft[middle - rng.integers(0, 30), :3]
        if (np.linalg.norm(branch[:, :3] - spine.head, axis=1) - branch[:, 3]).min() > 0.7:
            shaft = np.vstack([shaft, branch])
    bumps = shaft[rng.integers(len(shaft), size=rng.poisson(14 * roughness))]
    bumps[:, :3] += rng.normal(0, 0.4, (len(bumps), 3)) * bumps[:, 3:]
    bumps[:, 3] *= 0.6
    brightness = np.exp(rng.normal(0, rng.choice([0, 0.15, 0.4]), len(others) + 1))
    if rng.random() < 0.25:  # a marker that gathers in spines
        brightness *= max(0.8 / spine.head_diameter_um, 1.2) ** rng.uniform(0.3, 1.3)
    return Scene(spine, np.vstack([shaft, bumps]), others, brightness)


def view(scene: Scene, size: int, pixel_um: float, focus_um: float, blur_z_um: float) -> View:
    """With the focus at the depth `focus_um`; the projection has every body in its own focus."""
    corner = np.append(
        scene.spine.head * (0, 1, 1) - (-focus_um, *[(size - 1) / 2 * pixel_um] * 2), 0
    )
    shaft = _chords(scene.shaft - corner, size, pixel_um)
    spine = _chords(scene.spine.balls - corner, size, pixel_um)
    light = np.zeros((2, size, size), np.float32)
    _shine(light, shaft, np.zeros_like(shaft), 1.0, blur_z_um)
    bodies = [spine, *(_chords(other - corner, size, pixel_um) for other in scene.others)]
    for chords, brightness in zip(bodies, scene.brightness, strict=True):
        _shine(light, chords, shaft, brightness, blur_z_um)
    is_shaft = shaft[1] > shaft[0]
    protrudes = (spine[0] < shaft[0] - _PROTRUDING_UM) | (spine[1] > shaft[1] + _PROTRUDING_UM)
    return View(light[0], light[1], (spine[1] > spine[0]) & protrudes, is_shaft)


def ball_on_a_stick(
    head_um: float,
    neck_um: float,
    neck_length_um: float,
    *,
    rise: float = 0.0,
    shaft_um: float = 0.9,
    blur_um: tuple[float, float] = (0.3, 0.1),
    voxel_um: tuple[float, float] = (0.2, 0.06),
) -> tuple[np.ndarray, np.ndarray]:
    """A noiseless stack, and its head's z, y, x in pixels. Pairs are along z and in the plane.

    Voxels are filled and blurred in three dimensions. No training image is made this way, so it
    can test what was trained. `rise` is the spine's angle to the plane.
    """
    z_um, pixel_um = voxel_um
    fine_um = pixel_um / np.ceil(pixel_um / 0.05)
    steps, start = np.array([0.05, fine_um, fine_um]), np.array([2.4, 1.5, 2.4])
    axes = (np.arange(-at, 4.8 - at, step) for at, step in zip(start, steps, strict=True))
    z, y, x = (axis.astype(np.float32) for axis in np.meshgrid(*axes, indexing="ij", sparse=True))
    out, reach = z * np.sin(rise) + y * np.cos(rise), (shaft_um + head_um) / 2 + neck_length_um
    aside = z**2 + y**2 - out**2 + x**2
    body = (z**2 + y**2 < shaft_um**2 / 4) | (aside + (out - reach) ** 2 < head_um**2 / 4)
    body |= (aside < neck_um**2 / 4) & (out > 0) & (out < reach)
    focus = np.exp(-(((np.arange(0, 4.8, z_um)[:, None] - 2.4 - z.ravel()) / blur_um[0]) ** 2) / 2)
    light = np.tensordot(focus / focus.sum(axis=1).max(), body, 1)
    every = round(pixel_um / fine_um)
    light = gaussian_filter(light, (0, *blur_um[1] / steps[1:]))[:, ::every, ::every]
    centre_um = start + reach * np.array([np.sin(rise), np.cos(rise), 0])
    return light, centre_um / (z_um, pixel_um, pixel_um)


def _waves(rng: np.random.Generator, along_um: np.ndarray, shortest_um: float) -> np.ndarray:
    """Smooth noise of about unit size."""
    periods = shortest_um * np.array([1, 1.7, 3.1]) * rng.uniform(1, 1.5)
    return 0.8 * np.sin(2 * np.pi * (along_um[:, None] / periods + rng.random(3))).sum(axis=1)


def _turned(balls: np.ndarray, angle: float) -> np.ndarray:
    plane = (balls[:, 2] + 1j * balls[:, 1]) * np.exp(1j * angle)
    return np.column_stack([balls[:, 0], plane.imag, plane.real, balls[:, 3]])


def _shaft(rng: np.random.Generator, radius_um: float, roughness: float) -> np.ndarray:
    sideways = rng.normal(0, 0.04) * _SHAFT_UM**2 + 0.13 * roughness * _waves(rng, _SHAFT_UM, 2.5)
    radii = radius_um * np.exp(0.17 * roughness * _waves(rng, _SHAFT_UM, 1.2))
    depths = rng.normal(0, 0.12) * _SHAFT_UM
    return np.column_stack([depths, sideways - sideways[len(radii) // 2], _SHAFT_UM, radii])


def _spine(rng: np.random.Generator, root: np.ndarray, turn: float, roughness: float) -> Spine:
    """`turn` is its angle about the shaft. Without roughness it is a ball on a cylinder."""
    build = _BUILDS[rng.choice(len(_BUILDS), p=[one.share for one in _BUILDS])]
    head_um = log_uniform(rng, *build.head_um)
    neck_um = max(head_um * log_uniform(rng, *build.neck_to_head), 0.09)
    shortest, longest = build.neck_length_um
    to_head_um = shortest + (longest - shortest) * rng.random() ** 1.5 + head_um / 2
    if build is _STUBBY:
        to_head_um *= rng.uniform(-0.1, 1.2)
    along = np.linspace(-root[3] / 2, to_head_um, round((root[3] / 2 + to_head_um) / _STEP_UM) + 2)
    outside = np.maximum(along, 0)
    lean = rng.normal(0, 0.15 + 0.3 * roughness) + rng.normal(0, 0.7 * roughness) * outside
    lean = np.clip(lean + 0.25 * roughness * _waves(rng, along, 0.9), -1.25, 1.25)
    outward = np.array([np.sin(turn), np.cos(turn), 0])
    steps = np.outer(np.cos(lean), outward) + np.outer(np.sin(lean), (0, 0, 1))
    path = np.cumsum(steps, axis=0) * (along[1] - along[0])
    base = root[:3] + root[3] * outward
    path += base - [np.interp(0, along, axis) for axis in path.T]
    radii = neck_um / 2 * np.exp(0.2 * roughness * _waves(rng, along, 0.6))
    if roughness:
        flare_um, taper_um = rng.uniform(0, 0.22), head_um * log_uniform(rng, 0.1, 1.3)
        radii += flare_um * np.exp(-outside / rng.uniform(0.08, 0.3))
        radii += (head_um / 2 - radii) * np.exp(-(((to_head_um - along) / taper_um) ** 2))
    radii[-1] = head_um / 2
    lobes = np.tile(np.append(path[-1], 0), (rng.poisson(2.5 * roughness), 1))
    lobes[:, :3] += rng.normal(0, 0.17 * head_um, (len(lobes), 3))
    lobes[:, 3] = head_um * rng.uniform(0.2, 0.42, len(lobes))
    balls = np.vstack([np.column_stack([path, radii]), lobes])
    tip = path[-1] + steps[-1] * head_um / 2
    return Spine(balls, base, path[-1], tip, head_um)


@numba.njit(cache=True)
def _chords(balls: np.ndarray, size: int, pixel_um: float) -> np.ndarray:
    """The depths at which each pixel's ray enters and leaves the body, or else 9 and -9."""
    chords = np.empty((2, size, size), np.float32)
    chords[0], chords[1] = 9, -9
    for n in range(len(balls)):
        z, y, x, radius = balls[n]
        rows = max(int((y - radius) / pixel_um), 0), min(int((y + radius) / pixel_um) + 1, size)
        columns = max(int((x - radius) / pixel_um), 0), min(int((x + radius) / pixel_um) + 1, size)
        for row in range(*rows):
            for column in range(*columns):
                squared = radius**2 - (row * pixel_um - y) ** 2 - (column * pixel_um - x) ** 2
                if squared > 0:
                    chords[0, row, column] = min(chords[0, row, column], z - np.sqrt(squared))
                    chords[1, row, column] = max(chords[1, row, column], z + np.sqrt(squared))
    return chords


@numba.njit(cache=True)
def _seen(start: float, end: float, blur_z_um: float) -> float:
    """The share of a focus at depth 0 that lies between two depths, by the logistic curve."""
    if end <= start:
        return 0.0
    return 1 / (1 + np.exp(-1.7 * end / blur_z_um)) - 1 / (1 + np.exp(-1.7 * start / blur_z_um))


@numba.njit(cache=True)
def _shine(
    light: np.ndarray, chords: np.ndarray, shaft: np.ndarray, brightness: float, blur_z_um: float
) -> None:
    """Add a body's light to the plane in focus and to the projection, but not inside the shaft."""
    for row in range(light.shape[1]):
        for column in range(light.shape[2]):
            start, end = chords[0, row, column], chords[1, row, column]
            if end > start:
                shared = max(start, shaft[0, row, column]), min(end, shaft[1, row, column])
                own = _seen(start, end, blur_z_um) - _seen(shared[0], shared[1], blur_z_um)
                light[0, row, column] += brightness * own
                best = brightness * _seen((start - end) / 2, (end - start) / 2, blur_z_um)
                light[1, row, column] = max(light[1, row, column], light[0, row, column], best)
