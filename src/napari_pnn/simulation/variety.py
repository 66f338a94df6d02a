"""Simulated dendrites as they might come from any lab, for training and testing detectors."""

from dataclasses import asdict, replace

import numpy as np

from napari_pnn.simulation.dendrites import SimulatedDendrites, simulate_dendrites
from napari_pnn.simulation.microscope import Brightfield, Microscope
from napari_pnn.simulation.tissue import Tissue


def simulate_any_lab(
    seed: int,
    *,
    confocal: bool,
    spiny: bool = True,
    golgi: bool = False,
    light: float = 1.0,
    pixel_um: float | None = None,
    field_um: float = 36.0,
) -> SimulatedDendrites:
    """Draw the tissue, the microscope and its settings at random.

    Unless `spiny` there are only decoys. With `golgi` the stack is dark on light. `light`
    multiplies the usual dose.
    """
    rng = np.random.default_rng([seed, 1])

    def spread(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    pixel_um = pixel_um or spread(0.12, 0.33)
    if confocal:
        blur, z_um, depth_um = spread(0.09, 0.2), spread(0.2, 0.7), 6.0
    else:
        blur, z_um, depth_um = spread(0.16, 0.36), spread(0.5, 2.0), 9.0
    # The dose is drawn for a fixed volume, so that fine sampling means few photons a pixel.
    photons = light * spread(12, 2500) * (pixel_um / 0.2) ** 2 * min(z_um, 1)
    microscope = Microscope(
        blur_um=blur,
        blur_z_um=blur * rng.uniform(2.5, 4.8),
        haze=spread(0.03, 0.5),
        background=spread(0.003, 0.3),
        mottle=rng.uniform(0, 0.5),
        photons=photons,
        read_noise=spread(0.05, 1.5),
        exposure=spread(1, 3.5) if rng.random() < 0.25 else spread(0.1, 0.8),
    )
    clutter = spread(0.3, 5) * (field_um / 36)
    tissue = Tissue(
        dendrites=int(rng.integers(1, 5)) if spiny else 0,
        shaft_um=spread(0.55, 2.2),
        beading=rng.uniform(0.03, 0.2),
        dimmest=0.05,
        head_um=spread(0.45, 1.0),
        lobed_heads=rng.uniform(0, 0.5),
        head_brightness=spread(0.7, 2.2),
        neck_um=spread(0.35, 1.1),
        tilt=rng.uniform(0.4, 1.4),
        slope=spread(0.03, 0.3),
        axons=rng.poisson(2 * clutter),
        steep_fibres=rng.poisson(clutter),
        smooth_dendrites=rng.poisson(0.3 if spiny else 1.0),
        beads=rng.poisson(8 * clutter),
        clumps=rng.poisson(1.5 * clutter),
        somata=int(rng.random() < 0.08),
    )
    if golgi:
        optics = asdict(microscope) | {"haze": spread(0.1, 0.6), "exposure": rng.uniform(0.4, 0.7)}
        microscope = Brightfield(**optics, absorbance=spread(1.5, 7))
        tissue = replace(
            tissue,
            winding=spread(1, 3.5),
            beading=rng.uniform(0.05, 0.3),
            dimmest=0.7,
            precipitate=round(spread(5, 400)),
        )
    side = round(field_um / pixel_um)
    return simulate_dendrites(
        seed,
        shape=(round(depth_um / z_um), side, side),
        pixel_um=pixel_um,
        z_um=z_um,
        spines_per_um=spread(0.5, 3.0) if confocal else spread(0.25, 1.6),
        tissue=tissue,
        microscope=microscope,
    )
