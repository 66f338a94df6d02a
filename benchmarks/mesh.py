"""The measures of the mesh against simulated nets whose wall, gaps and holes are known.

python benchmarks/mesh.py
"""

import time

import cv2
import numpy as np
import pandas as pd
import shapely

from napari_pnn.pnn.intensity import measure_brightness
from napari_pnn.pnn.mesh import measure_mesh
from napari_pnn.simulation.nets import simulate_net
from napari_pnn.simulation.nets_cell import smooth_noise
from napari_pnn.workflows.nets.mesh import values_of

NETS = 20
FINE_UM, SIDE = 0.05, 800
FULL_SCALE = 4095
CONDITIONS = {
    "0.12 µm pixels": {},
    "0.07 µm": {"pixel_um": 0.07},
    "0.2 µm": {"pixel_um": 0.2},
    "0.29 µm": {"pixel_um": 0.29},
    "Half the light": {"photons": 75},
    "A quarter": {"photons": 38},
    "Twice the blur": {"blur_um": 0.22},
    "Beaded stain": {"grains": 0.4},
}


def soma(rng):
    """A lopsided outline in µm, about the middle of the picture."""
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    bulges = [
        rng.uniform(0, most) * np.cos(lobes * angles + rng.uniform(0, 7))
        for lobes, most in ((2, 0.2), (3, 0.08), (4, 0.03))
    ]
    radii = rng.uniform(6.5, 9.5) * (1 + sum(bulges))
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    return shapely.Polygon(SIDE * FINE_UM / 2 + radii[:, None] * directions)


def painted(shape):
    y, x = (np.indices((SIDE, SIDE)) + 0.5) * FINE_UM
    shapely.prepare(shape)
    left, top, right, bottom = shape.bounds
    near = (x > left) & (x < right) & (y > top) & (y < bottom)
    near[near] = shapely.contains_xy(shape, x[near], y[near])
    return near.astype(np.float32)


def cut_net(seed):
    """The stain and the soma of a net that the plane cuts, and its true measures."""
    rng = np.random.default_rng(seed)
    body, thickness, count = soma(rng), rng.uniform(0.6, 1.6), int(rng.integers(2, 9))
    ring, lengths = body.exterior, rng.uniform(1.0, 4.0, count)
    covered = 1.5 + (ring.length - lengths.sum() - 1.5 * count) * rng.dirichlet([3] * count)
    starts = np.cumsum(covered + lengths) - covered
    stretches = [
        shapely.linestrings(shapely.get_coordinates(ring.interpolate(along % ring.length)))
        for along in np.linspace(starts, starts + covered, 100).T
    ]
    wall = shapely.union_all(shapely.buffer(stretches, thickness / 2, cap_style="flat"))
    truth = {
        "wall_thickness_um": thickness,
        "wall_covered_percent": 100 * covered.sum() / ring.length,
        "gaps": count,
        "gap_length_um": lengths.mean(),
    }
    return painted(wall), painted(body), truth


def face_on_net(seed):
    """The same for a net seen face on: strands along the borders of a Voronoi tessellation."""
    rng = np.random.default_rng(seed)
    body, spacing = soma(rng), rng.uniform(1.15, 1.9)
    y, x = np.mgrid[5 : 35 : spacing * 0.866, 5:35:spacing]
    x[::2] += spacing / 2
    seeds = np.column_stack([x.ravel(), y.ravel()]) + rng.normal(0, 0.2 * spacing, (x.size, 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds)))
    cells = cells[shapely.within(cells, body)]
    strands = shapely.union_all(shapely.buffer(shapely.boundary(cells), 0.15, quad_segs=2))
    areas, rims = shapely.area(cells), shapely.length(cells)
    truth = {
        "holes": len(cells),
        "hole_area_um2": areas.mean(),
        "hole_circularity": np.mean(4 * np.pi * areas / rims**2),
    }
    return painted(strands), painted(body), truth


def photograph(stain, body, seed, pixel_um=0.124, photons=150, blur_um=0.11, grains=0.15):
    """With uneven staining, grainy neuropil, light from other planes and shot noise, in 12 bits."""
    rng = np.random.default_rng(seed)
    fine, patchy = (smooth_noise(rng, SIDE, um / FINE_UM) for um in (0.3, 2))
    stain = stain * np.exp(grains * fine + 0.15 * patchy)
    mottle = sum(0.22 * smooth_noise(rng, SIDE, um / FINE_UM) for um in (0.25, 3))
    haze = cv2.blur(cv2.blur(stain, (51, 51)), (51, 51))
    light = stain + 0.4 * haze + 0.1 * np.exp(mottle) * (1 - 0.7 * body)
    light = cv2.GaussianBlur(light, (0, 0), blur_um / FINE_UM)
    side = round(SIDE * FINE_UM / pixel_um)
    light = cv2.resize(light, (side, side), interpolation=cv2.INTER_AREA)
    grey = 40 + 8 * rng.poisson(photons * light)
    return np.minimum(grey, FULL_SCALE).astype(np.uint16), SIDE * FINE_UM / side


def measured(plane, pixel_um):
    """As in a study: from a click near the middle, with the automatic outline."""
    click = np.array(plane.shape) / 2 + 1 / pixel_um
    outline = measure_brightness(plane, click, pixel_um, FULL_SCALE).outline
    return measure_mesh(plane, outline, pixel_um, FULL_SCALE)


def dimmed(plane, gain, seed):
    """As with less laser: each photon of a simulated net arrives with this chance."""
    photons = np.maximum(plane.astype(int) - 40, 0) // 4
    return (40 + 4 * np.random.default_rng(seed).binomial(photons, gain)).astype(np.uint16)


def dimming(gains=(0.7, 0.5, 0.25), nets=60):
    """The demo's nets, whose truth is not known, against dimmer copies of themselves."""
    planes = [simulate_net(seed, seed / nets) for seed in range(nets)]
    bright, *copies = (
        pd.DataFrame(values_of(measured(dimmed(p, gain, n), 0.124)) for n, p in enumerate(planes))
        for gain in (1, *gains)
    )
    rows = {"Nets with a value": bright.count()}
    for gain, dim in zip(gains, copies, strict=True):
        rows[f"The same at gain {gain}"] = dim.count()
        rows[f"Change at gain {gain} (%)"] = 100 * (dim.mean() / bright.mean() - 1)
    return pd.DataFrame(rows).T


def main():
    rows, seconds = [], []
    for seed in range(100, 100 + NETS):
        for stain, body, truth in (cut_net(seed), face_on_net(seed)):
            for condition, microscope in CONDITIONS.items():
                picture = photograph(stain, body, seed, **microscope)
                start = time.process_time()
                mesh = measured(*picture)
                seconds.append(time.process_time() - start)
                errors = {name: getattr(mesh, name) / true - 1 for name, true in truth.items()}
                rows += [(condition, name, 100 * error) for name, error in errors.items()]
    errors = pd.DataFrame(rows, columns=["condition", "measure", "error"])
    by_case = errors.groupby(["condition", "measure"], sort=False)["error"]
    summaries = {
        f"Nets with a value, of {NETS}": by_case.count(),
        "Mean error (%)": by_case.mean(),
        "Mean absolute error (%)": by_case.agg(lambda errors: errors.abs().mean()),
        "Nets within 15%": by_case.agg(lambda errors: (errors.abs() <= 15).sum()),
    }
    for title, summary in summaries.items():
        print(f"{title}\n{summary.unstack(sort=False).round(1).to_string()}\n")
    print(f"{1000 * np.median(seconds):.0f} ms of CPU a net, with its outline")
    print(f"\nDimmed nets\n{dimming().round(1).to_string()}")


if __name__ == "__main__":
    main()
