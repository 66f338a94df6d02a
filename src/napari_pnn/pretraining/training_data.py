"""What the shipped spine model learns from: labelled planes and stacks, and simulated ones."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.morphology import remove_small_objects, skeletonize
from torch.nn import functional

from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.normalisation import highest_nearby
from napari_pnn.detector.ridges import RIDGE_REACH, ridge, smooth
from napari_pnn.errors import InputError
from napari_pnn.simulation.dendrites import SimulatedDendrites
from napari_pnn.simulation.variety import simulate_any_lab
from napari_pnn.spines.centrelines import steady

_TIP_TO_HEAD_UM = 0.6
_TRACED_DEPTH_UM = 4.0
_CLEAR_OF_OTHERS_UM = 5.0
_SHAFT_FROM_LABEL_UM = 2.4


def read_labelled_planes(folder: Path, *, own_scales: bool = False) -> list[LabelledImage]:
    """Read `images/`, `points.csv` (image, y, x) and `scoring.json` (pixel_um, near_um).

    Labels count as complete within `near_um` of any of them: whole dendrites may be left out.
    With `own_scales`, a `scales.csv` gives each image its pixel size.
    """
    rules, table = _read_rules(folder), _read_points(folder / "points.csv")
    sizes = {}
    if own_scales and (folder / "scales.csv").exists():
        scales = pd.read_csv(folder / "scales.csv", index_col="image")
        sizes = dict(np.sqrt(scales.pixel_y_um * scales.pixel_x_um))
    images = []
    for name, rows in table.groupby("image"):
        plane = _read_image(folder / "images" / str(name))
        pixel_um = sizes.get(name, rules["pixel_um"])
        points = rows[["z", "y", "x"]].to_numpy()
        near = _around(points, plane.shape[1:], rules["near_um"] / pixel_um)
        images.append(LabelledImage(plane, pixel_um, None, points, complete=near))
    return images


def with_shafts_by_brightness(image: LabelledImage, *, is_cut_out: bool) -> LabelledImage:
    """A labelled plane at the working scale, with the crest of its brightest ridges as shafts.

    That holds near the labels, or everywhere if one dendrite `is_cut_out` and lies on black.
    """
    plane = torch.from_numpy(np.asarray(image.stack))[None]
    ridges = ridge(smooth(functional.pad(plane, (RIDGE_REACH,) * 4, "replicate")))
    dark = -highest_nearby(-ridges, 10)
    height, highest = (
        each[0, 0].numpy() for each in (ridges - dark, highest_nearby(ridges, 7) - dark)
    )
    near = _around(image.positives, height.shape, _SHAFT_FROM_LABEL_UM / image.pixel_um)
    shaft = (height > 0.55 * highest) & (highest > 0.25 * np.percentile(height[near], 97))
    crest = remove_small_objects(skeletonize(shaft), max_size=15, connectivity=2)
    y, x = np.nonzero(crest)
    radii = ndimage.distance_transform_edt(shaft)[crest] * image.pixel_um
    return replace(
        image,
        # Blur widens a shaft, but a cut-out follows its edge.
        shafts=np.column_stack([0 * y, y, x, radii if is_cut_out else np.nan * radii]),
        shafts_complete=is_cut_out or near,
    )


def read_traced_stacks(folder: Path, segment: int) -> list[LabelledImage]:
    """The surroundings of one traced dendrite in each stack, whose spines are marked at the tip.

    Beside the files of labelled planes there is `dendrites.csv` (image, z, y, x, segment). No label
    of another segment is used.
    """
    rules = _read_rules(folder)
    tips, lines = (_read_points(folder / name) for name in ("points.csv", "dendrites.csv"))
    voxel = np.array([rules["z_um"], rules["pixel_um"], rules["pixel_um"]])

    def microns(table: pd.DataFrame, name: object, is_own: bool = True) -> np.ndarray:
        rows = table[(table.image == name) & ((table.segment == segment) == is_own)]
        return rows[["z", "y", "x"]].to_numpy() * voxel

    images = []
    for name in lines.image[lines.segment == segment].unique():
        stack, line = _read_image(folder / "images" / name), steady(microns(lines, name))
        reach = np.array([np.inf, rules["near_um"], rules["near_um"]])
        low = np.maximum((line.min(axis=0) - reach) / voxel, 0).astype(int)
        high = np.minimum((line.max(axis=0) + reach) / voxel, stack.shape).astype(int)
        stack = stack[*map(slice, low, high)]

        places = (np.indices(stack.shape[1:]).transpose(1, 2, 0) + low[1:]) * voxel[1:]
        apart, foot = KDTree(line[:, 1:]).query(places)
        to_others, _ = KDTree(microns(lines, name, is_own=False)[:, 1:]).query(places)
        depth = np.arange(len(stack))[:, None, None] * voxel[0] - line[foot, 0]
        near = (apart < rules["near_um"]) & (to_others > _CLEAR_OF_OTHERS_UM)
        complete = near & (np.abs(depth) <= _TRACED_DEPTH_UM)

        heads = microns(tips, name)
        apart, foot = KDTree(line[:, 1:]).query(heads[:, 1:])
        inward = np.minimum(_TIP_TO_HEAD_UM / apart, 0.5)[:, None]
        heads[:, 1:] += inward * (line[foot, 1:] - heads[:, 1:])
        shafts = np.column_stack([line / voxel - low, np.full(len(line), np.nan)])
        images.append(
            LabelledImage(
                stack,
                rules["pixel_um"],
                rules["z_um"],
                heads / voxel - low,
                complete=complete,
                shafts=shafts,
                shafts_complete=complete,
            )
        )
    return images


def labelled(simulated: SimulatedDendrites) -> LabelledImage:
    """Spines that can be seen count, barely visible ones may, and invisible ones do not."""
    plain, lost = simulated.visibility >= 1, simulated.visibility < 0.5
    return LabelledImage(
        simulated.stack,
        simulated.pixel_um,
        simulated.z_um,
        positives=simulated.spines[plain],
        doubtful=simulated.spines[~plain & ~lost],
        complete=True,
        shafts=simulated.shafts,
        shafts_complete=True,
    )


def simulated_stack(seed: int, working_um: float) -> LabelledImage:
    """A stack or a projection from a random lab, with every spine that is not lost in it.

    It has little noise, which training adds only after judging how plain each spine is.
    """
    is_golgi, is_projected = seed % 7 == 6, seed % 4 == 3
    simulated = simulate_any_lab(
        seed, confocal=seed % 5 < 2, spiny=seed % 11 != 10, golgi=is_golgi, light=8, field_um=32
    )
    image = labelled(simulated)
    stack = -simulated.stack.astype(np.float32) if is_golgi else simulated.stack
    spines, shafts = np.concatenate([image.positives, image.doubtful]), simulated.shafts
    if is_projected:
        shafts = shafts[(shafts[:, 0] > -1) & (shafts[:, 0] < len(stack))] * (0, 1, 1, 1)
        stack, spines = stack.max(axis=0, keepdims=True), spines * (0, 1, 1)
    image = replace(image, stack=stack, positives=spines, doubtful=spines[:0], shafts=shafts)
    return image.at_working_scale(working_um)


def _read_rules(folder: Path) -> dict[str, float]:
    try:
        rules = json.loads((folder / "scoring.json").read_text())
        return {name: float(rules[name]) for name in ("pixel_um", "near_um", *rules)}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder}: not a folder of labelled images ({error})") from error


def _read_points(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, dtype={"image": str, "z": float, "y": float, "x": float})
        table = table.dropna(subset=["image", "y", "x"])
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path}: not a table of points ({error})") from error
    if table.empty:
        raise InputError(f"{path}: holds no points")
    return table if "z" in table else table.assign(z=0.0)


def _read_image(path: Path) -> np.ndarray:
    """As (planes, rows, columns)."""
    is_read, planes = cv2.imreadmulti(str(path), flags=cv2.IMREAD_ANYDEPTH)
    if not is_read:
        raise InputError(f"{path}: missing, or not an image")
    return np.stack(planes)


def _around(points: np.ndarray, shape: tuple[int, ...], reach: float) -> np.ndarray:
    near = np.zeros(shape, np.uint8)
    for _, y, x in points:
        cv2.circle(near, (round(x), round(y)), round(reach), 1, cv2.FILLED)
    return near > 0
