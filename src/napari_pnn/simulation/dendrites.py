"""Simulated stacks of spiny dendrites, with the truth about them."""

from dataclasses import dataclass

import numpy as np

from napari_pnn.simulation.microscope import Microscope
from napari_pnn.simulation.shapes import emitters
from napari_pnn.simulation.tissue import Tissue, grow_decoys, grow_shafts, grow_spines

_TWO_DENDRITES = Tissue()
_TWO_PHOTON = Microscope()


@dataclass(frozen=True)
class SimulatedDendrites:
    stack: np.ndarray
    """(Z, Y, X) uint16 that holds 12-bit data."""
    pixel_um: float
    z_um: float
    spines: np.ndarray
    """(n, 3) centres of the heads inside the stack, in pixels; z is not rounded."""
    head_diameters_um: np.ndarray
    visibility: np.ndarray
    """From 1 up a head is plain to see; below 0.5 it is lost in noise or in its shaft's light."""
    centrelines: tuple[np.ndarray, ...]
    """Each spiny dendrite's path inside the stack, (m, 3) in pixels, a point every 0.1 µm."""
    shafts: np.ndarray
    """(m, 4) z, y, x in pixels and the radius in µm, along every dendrite, smooth ones too."""


def simulate_dendrites(
    seed: int,
    *,
    shape: tuple[int, int, int] = (12, 384, 384),
    pixel_um: float = 0.1,
    z_um: float = 0.75,
    spines_per_um: float = 0.8,
    tissue: Tissue = _TWO_DENDRITES,
    microscope: Microscope = _TWO_PHOTON,
) -> SimulatedDendrites:
    rng = np.random.default_rng(seed)
    voxel = np.array([z_um, pixel_um, pixel_um])
    field = np.subtract(shape, 1) * voxel

    def inside(points_um: np.ndarray) -> np.ndarray:
        return ((points_um >= -voxel / 2) & (points_um <= field + voxel / 2)).all(axis=1)

    shafts = grow_shafts(rng, field, tissue)
    heads, stalks, clearance = grow_spines(rng, shafts, spines_per_um, tissue)
    decoys, smooth = grow_decoys(rng, field, tissue)
    points, light = emitters([*shafts, heads, *stalks, *decoys])
    reference = microscope.peak(tissue.shaft_um / 2, is_tube=True)
    clean = microscope.focus(points, light / reference, shape, pixel_um, z_um)

    kept = inside(heads.centres)
    spines = np.clip(heads.centres[kept] / voxel, 0, np.subtract(shape, 1))
    own_light = (heads.brightness * microscope.peak(heads.radii) / reference)[kept]
    visibility = _visibility(clean, spines, own_light, voxel, microscope)
    return SimulatedDendrites(
        stack=microscope.record(rng, clean, pixel_um),
        pixel_um=pixel_um,
        z_um=z_um,
        spines=spines,
        head_diameters_um=2 * heads.radii[kept],
        # Right above or below its shaft, even a bright head may be a swelling of the shaft.
        visibility=np.minimum(visibility, np.maximum(clearance[kept], 0.6)),
        centrelines=tuple(shaft.centres[inside(shaft.centres)] / voxel for shaft in shafts),
        shafts=np.vstack(
            [np.empty((0, 4))]
            + [np.column_stack([each.centres / voxel, each.radii]) for each in shafts + smooth]
        ),
    )


def _visibility(
    clean: np.ndarray,
    spines: np.ndarray,
    own_light: np.ndarray,
    voxel: np.ndarray,
    microscope: Microscope,
) -> np.ndarray:
    """The least of three margins: over the noise, over other light there, and over darkness."""
    nearest = np.rint(spines).astype(int)
    defocus = (spines[:, 0] - nearest[:, 0]) * voxel[0] / np.hypot(microscope.blur_z_um, 0.15)
    own = own_light * np.exp(-(defocus**2) / 2)
    total = np.maximum(clean[tuple(nearest.T)], own) + 1e-9
    pixels = 2 * np.pi * (microscope.blur_um**2 + 0.02) / voxel[1] ** 2
    voxels = pixels * max(1, microscope.blur_z_um / voxel[0])
    variance = (total + microscope.background) * microscope.photons + microscope.read_noise**2
    signal_to_noise = own * microscope.photons * np.sqrt(voxels / variance)
    return np.min([signal_to_noise / 7, own / total / 0.45, own / 0.05], axis=0)
