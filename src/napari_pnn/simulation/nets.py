"""Simulated confocal planes of WFA-stained perineuronal nets, as 12-bit data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_pnn.simulation.nets_cell import CELL_PIXEL_UM, Cell, draw_cell, smooth_noise

_FULL_SCALE = 4095
_DARK_LEVEL = 40.0
_GREY_PER_PHOTON = 4.0
_NEUROPIL_GREY = 125.0
_OPTICS_SIGMA_UM = 0.11
_FIELD_MARGIN_UM = 25.0
_PLACES_TRIED = 30
_SPREADING_ROUNDS = 3
_CELL_SPACING_UM = 42.0
_UM2_PER_BARE_CELL = 900.0


@dataclass(frozen=True)
class SimulatedField:
    """A whole field of view, and where its nets are."""

    pixels: np.ndarray
    centres: np.ndarray
    """(n, 2) of y, x in pixels, in the order of the strengths."""


@dataclass(frozen=True)
class SimulatedCortex:
    """A column of cortex, with glass above it. Places are (n, 2) of y, x in pixels."""

    channels: np.ndarray
    """WFA, then PV."""
    cells: np.ndarray
    nets: np.ndarray
    surface: np.ndarray


def simulate_net(
    seed: int, strength: float, *, size: int = 400, pixel_um: float = 0.124, mesh_scale: float = 1.0
) -> np.ndarray:
    """One cropped net. Strength runs from 0 (faint, broken) to 1 (bright, dense, branched).

    `mesh_scale` widens the holes of its mesh.
    """
    rng = np.random.default_rng(seed)
    # A person centres a crop only roughly.
    centre = (size - 1) / 2 + rng.uniform(-0.03, 0.03, size=(1, 2)) * size
    return _image(rng, centre, [strength], size, pixel_um, mesh_scale)


def simulate_field(
    seed: int, strengths: Sequence[float], *, size: int = 1024, pixel_um: float = 0.124
) -> SimulatedField:
    """A field with one net for each strength, spread well apart."""
    rng = np.random.default_rng(seed)
    centres = _spread(rng, len(strengths), size, margin=min(_FIELD_MARGIN_UM / pixel_um, size / 4))
    return SimulatedField(_image(rng, centres, strengths, size, pixel_um), centres)


def simulate_cortex(
    seed: int, share_with_net: float, *, size: int = 640, pixel_um: float = 1.0
) -> SimulatedCortex:
    """PV cells that are densest halfway down, of which a share has a net."""
    rng = np.random.default_rng(seed)
    across = np.linspace(0, size - 1, 9)
    surface = np.column_stack([size * (0.08 + 0.04 * np.sin(2 * across / size + seed)), across])
    step = _CELL_SPACING_UM / pixel_um
    places = np.mgrid[step / 2 : size - step / 2 : step, step / 2 : size - step / 2 : step]
    places = places.reshape(2, -1).T + rng.uniform(-0.25, 0.25, (places[0].size, 2)) * step
    chance = 0.45 * np.exp(-(((places[:, 0] / size - 0.55) / 0.25) ** 2))
    cells = places[(rng.random(len(places)) < chance) & (places[:, 0] > 0.2 * size)]
    has_net = rng.random(len(cells)) < share_with_net

    neuropil, wfa, pv = _neuropil(rng, size, pixel_um), *np.zeros((2, size, size), np.float32)
    kinds = [draw_cell(rng, strength) for strength in np.linspace(0.3, 0.9, 6)]
    for centre, is_netted in zip(cells, has_net, strict=True):
        kind, turns = kinds[rng.integers(len(kinds))], int(rng.integers(4))
        stain, body = (np.rot90(layer, turns).copy() for layer in (kind.stain, kind.body))
        _place(Cell(stain * is_netted, body), centre, pixel_um, wfa, neuropil)
        filled = body * rng.lognormal(6.4 + 0.3 * is_netted, 0.2)
        _place(Cell(filled, 0 * body), centre, pixel_um, pv, neuropil)
    is_tissue = np.arange(size)[:, None] > np.interp(np.arange(size), across, surface[:, 0])
    light = neuropil + wfa, 0.8 * _neuropil(rng, size, pixel_um) + pv
    channels = np.stack([_photograph(rng, each * is_tissue, pixel_um) for each in light])
    return SimulatedCortex(channels, cells, cells[has_net], surface)


def _spread(rng: np.random.Generator, count: int, size: int, margin: float) -> np.ndarray:
    """Scatter points, then move each in turn to the roomiest of some random places."""
    bounds = (margin, size - 1 - margin)
    centres = rng.uniform(*bounds, size=(count, 2))
    for moved in list(range(count)) * _SPREADING_ROUNDS:
        places = np.vstack([centres[moved], rng.uniform(*bounds, size=(_PLACES_TRIED, 2))])
        others = np.delete(centres, moved, axis=0)
        room = np.abs(places[:, None] - others).max(axis=2).min(axis=1, initial=size)
        centres[moved] = places[room.argmax()]
    return centres


def _image(
    rng: np.random.Generator,
    centres: np.ndarray,
    strengths: Sequence[float],
    size: int,
    pixel_um: float,
    mesh_scale: float = 1.0,
) -> np.ndarray:
    neuropil = _neuropil(rng, size, pixel_um)
    stain = np.zeros_like(neuropil)
    for centre, strength in zip(centres, strengths, strict=True):
        cell = draw_cell(rng, float(np.clip(strength, 0, 1)), mesh_scale)
        _place(cell, centre, pixel_um, stain, neuropil)
    return _photograph(rng, neuropil + stain, pixel_um)


def _neuropil(rng: np.random.Generator, size: int, pixel_um: float) -> np.ndarray:
    """Faint, grainy matrix between the nets, with dark gaps for cells that have none."""
    clouds = smooth_noise(rng, size, 5.0 / pixel_um)
    wisps = smooth_noise(rng, size, 1.0 / pixel_um)
    grain = smooth_noise(rng, size, 0.25 / pixel_um)
    matrix = np.exp(rng.normal(0, 0.15) + 0.25 * clouds + 0.15 * wisps + 0.25 * grain)
    tissue = np.ones((size, size), np.float32)
    for _ in range(rng.poisson((size * pixel_um) ** 2 / _UM2_PER_BARE_CELL)):
        centre, axes = rng.uniform(0, size, 2), rng.uniform(6, 12, 2) / pixel_um
        cv2.ellipse(tissue, (tuple(centre), tuple(axes), rng.uniform(0, 180)), 0.4, cv2.FILLED)
    softness = 2 * math.ceil(1.2 / pixel_um) + 1
    return _NEUROPIL_GREY * matrix * cv2.blur(tissue, (softness, softness))


def _place(
    cell: Cell, centre: np.ndarray, pixel_um: float, stain: np.ndarray, neuropil: np.ndarray
) -> None:
    """Add the cell's net to `stain`, and clear `neuropil` from where its body lies."""
    side = max(1, round(len(cell.stain) * CELL_PIXEL_UM / pixel_um))
    corner = np.round(centre - (side - 1) / 2).astype(int)
    start, stop = np.maximum(corner, 0), np.minimum(corner + side, len(stain))
    in_field = tuple(map(slice, start, stop))
    in_cell = tuple(map(slice, start - corner, stop - corner))
    net, body = (
        cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA)[in_cell]
        for layer in (cell.stain, cell.body)
    )
    stain[in_field] += net
    neuropil[in_field] *= 1 - 0.7 * body


def _photograph(rng: np.random.Generator, light: np.ndarray, pixel_um: float) -> np.ndarray:
    """Blur, shot noise and digitising. Every image has the same laser, gain and offset."""
    blurred = cv2.GaussianBlur(light, (0, 0), _OPTICS_SIGMA_UM / pixel_um)
    # With tens of photons a pixel, this stands in for Poisson noise at a fraction of the cost.
    noise = np.sqrt(blurred * _GREY_PER_PHOTON) * rng.standard_normal(light.shape, np.float32)
    return np.clip(np.rint(_DARK_LEVEL + blurred + noise), 0, _FULL_SCALE).astype(np.uint16)
