"""Outlines, types and sizes against raters and simulated truth, and how blur moves them.

python benchmarks/spine_shapes.py [../shared/data/spines]
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree
from skimage.draw import polygon2mask
from skimage.io import imread
from threadpoolctl import threadpool_limits

import napari_pnn as api
from napari_pnn.cli import main
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.spine_shapes import ball_on_a_stick
from napari_pnn.spines.morphology.measures import measure_spines
from napari_pnn.spines.morphology.types import TypeMethod
from napari_pnn.workflows.cohort.studies import change_settings

THREE_TYPES = {"ball": "mushroom", "filopodium": "thin"}
MICROSCOPES = {  # the blur's sigma and the voxel, along z and in the plane; photons at most
    "confocal": ((0.35, 0.1), (0.25, 0.06), 60),
    "two-photon": ((0.8, 0.21), (0.6, 0.11), 120),
}
MORE_BLUR_UM = 0.2


def against_raters(folder):
    """Through the commands, given only the points."""
    truth, pixel_um = pd.read_csv(folder / "points.csv"), pixel_size(folder)
    with tempfile.TemporaryDirectory() as scratch:
        study, points, out = (f"{scratch}/{name}" for name in ("study", "points.csv", "out"))
        truth[["image", "y", "x"]].to_csv(points, index=False)
        main(["new", study, str(folder / "images"), "--kind=spines", f"--pixel-um={pixel_um}"])
        main(["import", study, points, "--units=px"])
        main(["spines", "analyse", study, "--out", out])
        spines, outlines = (pd.read_csv(f"{out}/{name}.csv") for name in ("spines", "outlines"))
        types = {}
        with api.Study(study) as opened:
            for method in TypeMethod:
                change_settings(opened, type_method=method)
                types[method] = api.analyse_spines(opened).tables.spines["type"].to_numpy()
    spines = spines.merge(outlines[["id", "outline_px"]], "left").assign(**types)
    overlaps, matched = [], []
    for name, rows in truth.groupby("image"):
        own, masks = spines[spines["image"] == name], imread(folder / "masks" / name)
        own = own.iloc[KDTree(own[["y_px", "x_px"]]).query(rows[["y", "x"]])[1]]
        matched.append(own.assign(truth=rows["type"].to_numpy()))
        for number, text in zip(
            rows["mask"], own["outline_px"].fillna("POLYGON EMPTY"), strict=True
        ):
            corners = shapely.get_coordinates(shapely.from_wkt(text))[:, ::-1]
            found = polygon2mask(masks.shape, corners) if len(corners) else False
            overlaps.append((found & (masks == number)).sum() / (found | (masks == number)).sum())
    typed = pd.concat(matched).query("truth != 'outlier'").replace(THREE_TYPES)
    return {
        **{f"agreement, {method}": (typed[method] == typed["truth"]).mean() for method in types},
        "median IoU": np.median(overlaps),
        **{f"given: {c}": spines[c].notna().mean() for c in ("spine_length_um", "neck_width_um")},
    }


def pixel_size(folder):
    return json.loads((folder / "scoring.json").read_bytes())["pixel_um"]


def sizes(cases, more_blur_um=0.0):
    """Each case is a stack, its voxel and its points."""
    rows, seconds = [], 0.0
    for stack, voxel_um, points in cases:
        if sigma := more_blur_um / voxel_um[2]:
            stack = np.array([cv2.GaussianBlur(one.astype("f4"), (0, 0), sigma) for one in stack])
        start = time.process_time()
        rows += [shape.sizes() for shape in measure_spines({"": stack}, "", voxel_um, points)]
        seconds += time.process_time() - start
    return pd.DataFrame(rows), 1000 * seconds / len(rows)


def score(cases, truth=()):
    (found, ms), (blurred, _) = sizes(cases), sizes(cases, MORE_BLUR_UM)
    heads = pd.concat([one["head_diameter_um"] for one in (found, blurred)], axis=1).dropna()
    return {
        "spines": len(found),
        **{f"error: {c}": (found[c] / np.array(truth[c]) - 1).abs().median() for c in truth},
        **{f"bias: {c}": (found[c] / np.array(truth[c]) - 1).median() for c in truth},
        **{f"given: {c}": found[c].notna().mean() for c in found.columns[[0, 1, 3]]},
        "blur: shift of the median head": np.divide(*heads.median()[::-1]) - 1,
        "blur: rank correlation": heads.corr("spearman").iloc[0, 1],
        "CPU ms a spine": ms,
    }


def real_cases(folder):
    voxel_um = np.array([1.0, *[pixel_size(folder)] * 2])
    table = pd.read_csv(folder / "points.csv").reindex(columns=["image", *"zyx"], fill_value=0)
    return [
        (np.array(imread(folder / "images" / name), ndmin=3), voxel_um, rows[[*"zyx"]].to_numpy())
        for name, rows in table.groupby("image")
    ]


def balls_on_sticks(blur_um, voxel_um, photons, count=100):
    rng, cases, rows = np.random.default_rng(0), [], []
    for _ in range(count):
        head, neck, gap, shaft = rng.uniform((0.35, 0.12, 0, 0.6), (1.1, 0.3, 1.2, 1.3))
        optics = {"blur_um": blur_um, "voxel_um": voxel_um}
        light, at = ball_on_a_stick(
            head, neck, gap, rise=rng.normal(0, 0.3), shaft_um=shaft, **optics
        )
        stack = rng.poisson(photons * (light / light.max() + 0.03))
        cases.append((stack, np.array(voxel_um)[[0, 1, 1]], at.round()))
        volume = np.pi * (head**3 / 6 + neck**2 * gap / 4)
        rows.append((head + gap, head, neck, volume, shaft))
    columns = ["spine_length_um", "head_diameter_um", "neck_width_um", "volume_um3"]
    return cases, pd.DataFrame(rows, columns=[*columns, "shaft_diameter_um"])


def tissue():
    """The detector's simulation, with neighbours and axons: the spines that are plain to see."""
    cases, heads = [], []
    for scene in map(simulate_dendrites, range(4_000_000, 4_000_004)):
        plain, voxel_um = scene.visibility >= 1, np.array([scene.z_um, *[scene.pixel_um] * 2])
        cases.append((scene.stack, voxel_um, scene.spines[plain].round()))
        heads += list(scene.head_diameters_um[plain])
    return cases, {"head_diameter_um": heads}


if __name__ == "__main__":
    cv2.setNumThreads(1)
    threadpool_limits(1)
    data = Path(sys.argv[1] if sys.argv[1:] else "../shared/data/spines")
    results = {name: score(*balls_on_sticks(*optics)) for name, optics in MICROSCOPES.items()}
    results["tissue"] = score(*tissue())
    for name in ("spinetool-val", "gong-val", "mapmanager-test") if data.is_dir() else ():
        results[name] = score(real_cases(data / name))
        if (data / name / "masks").is_dir():
            results[name] |= against_raters(data / name)
    print(pd.DataFrame(results).round(3).to_string())
