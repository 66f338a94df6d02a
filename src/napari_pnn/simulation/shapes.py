"""Fluorescent bodies, made of balls, and the wandering paths that they follow. All in µm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

PATH_STEP_UM = 0.1
_POINTS_PER_UM3 = 1200
_MOST_POINTS_A_BALL = 40_000
# Multiples of these fill a cube far more evenly than random numbers do (Roberts' R3 sequence).
_EVEN_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)


@dataclass(frozen=True)
class Body:
    centres: np.ndarray
    radii: np.ndarray
    volumes: np.ndarray
    """The volume that each ball stands for; those of a tube overlap."""
    brightness: np.ndarray


def balls(centres: np.ndarray, radii: np.ndarray, brightness: np.ndarray | float) -> Body:
    return Body(centres, radii, 4 / 3 * np.pi * radii**3, np.broadcast_to(brightness, len(radii)))


def tube(path: np.ndarray, radius: np.ndarray | float, brightness: np.ndarray | float) -> Body:
    """A tube along evenly spaced points."""
    radii = np.broadcast_to(radius, len(path))
    step = np.linalg.norm(path[1] - path[0])
    return Body(path, radii, np.pi * radii**2 * step, np.broadcast_to(brightness, len(path)))


def emitters(bodies: Sequence[Body]) -> tuple[np.ndarray, np.ndarray]:
    """Points that fill the bodies evenly, and the light that each gives."""
    if not bodies:
        return np.empty((0, 3)), np.empty(0)
    centres = np.concatenate([body.centres for body in bodies])
    radii = np.concatenate([body.radii for body in bodies])
    volumes = np.concatenate([body.volumes for body in bodies])
    brightness = np.concatenate([body.brightness for body in bodies])
    counts = np.clip(volumes * _POINTS_PER_UM3, 6, _MOST_POINTS_A_BALL).astype(int)
    ball = np.repeat(np.arange(len(counts)), counts)
    depth, height, turn = (np.outer(_EVEN_STEPS, np.arange(len(ball))) % 1).astype(np.float32)
    z = 2 * height - 1
    ring, angle = np.sqrt(1 - z**2), 2 * np.pi * turn
    directions = np.column_stack([z, ring * np.sin(angle), ring * np.cos(angle)])
    points = centres[ball] + directions * (np.cbrt(depth) * radii[ball])[:, None]
    return points, (volumes * brightness / counts)[ball]


def wobble(rng: np.random.Generator, steps: int, length_um: float) -> np.ndarray:
    """Noise of unit variance along a path, smooth over `length_um`."""
    sigma = length_um / PATH_STEP_UM
    smooth = gaussian_filter1d(rng.normal(size=steps), sigma, mode="wrap")
    return smooth * np.sqrt(2 * np.sqrt(np.pi) * sigma)


def wander(
    rng: np.random.Generator, through: np.ndarray, length_um: float, bend: float, slope: float
) -> np.ndarray:
    """A path with `through` as its middle point. `bend` and `slope` are typical angles."""
    steps = 2 * round(length_um / PATH_STEP_UM / 2) + 1
    heading = rng.uniform(0, 2 * np.pi) + bend * (wobble(rng, steps, 6) + wobble(rng, steps, 1) / 2)
    climb = slope * (rng.normal() + wobble(rng, steps, 4))
    level = np.cos(climb)
    moves = np.column_stack([np.sin(climb), level * np.sin(heading), level * np.cos(heading)])
    path = np.cumsum(moves, axis=0) * PATH_STEP_UM
    return path - path[steps // 2] + through
