"""Whether acquisition is confounded with group, and so could pass for biology."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn.progress import Progress
from napari_pnn.report.wording import listed, number
from napari_pnn.stats.confounds import Imbalance, category_imbalances, measure_imbalances
from napari_pnn.stats.design import Design
from napari_pnn.stats.image_quality import quality_of
from napari_pnn.stats.results import MOST_LEVELS
from napari_pnn.study.cache import Arrays
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.cohort.images import read_pixels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.common.columns import table_of
from napari_pnn.workflows.common.outcome import some_of

_CHECKS = {
    # What a column is called, and the share by which groups may differ. Estimates get more room.
    "pixel_um": ("pixel size (µm)", 0.01),
    "z_step_um": ("z step (µm)", 0.01),
    "noise": ("noise", 0.1),
    "signal_to_noise": ("signal-to-noise ratio", 0.15),
    "resolution_um": ("estimated resolution (µm)", 0.1),
    "saturated_percent": ("saturation (% of pixels)", 0.5),
    "laser": ("laser power", 0.01),
    "gain": ("gain", 0.01),
    "offset": ("offset", 0.01),
    "exposure_ms": ("exposure (ms)", 0.01),
}
_HARMLESS_SATURATION_PERCENT = 0.05
_WINDOW_PX = 768
_PLANES_TRIED = 9


def acquisition_table(study: Study, progress: Progress) -> pd.DataFrame:
    """A row an image. One that cannot be read has only what the study knows of it."""
    images = study.images()
    method = Method("Checking image quality", 1, _quality)
    measured = dict(run_batch(study, method, [Task(image) for image in images], [], progress))
    rows = [
        {"pixel_um": image.pixel_um, "z_step_um": image.z_um if image.planes > 1 else None}
        | {name: value.item() for name, value in measured.get(place, {}).items()}
        | image.acquisition
        for place, image in enumerate(images)
    ]
    known = [name for name in _CHECKS if any(pd.notna(row.get(name)) for row in rows)]
    table = table_of(zip(images, rows, strict=True), ("image", "animal", "group", *known))
    return table.astype(dict.fromkeys(known, float))


def confounds(table: pd.DataFrame, design: Design) -> list[str]:
    warnings = []
    for factor in design.factors:
        if factor not in table or table[factor].nunique() > MOST_LEVELS:
            continue
        who = table[design.animal].agg("/".join, axis=1).where(table["animal"] != "", "")
        by_level = table.assign(animal=who, group=table[factor])
        found = {
            label: measure_imbalances(by_level, name, tolerance)
            for name, (label, tolerance) in _CHECKS.items()
            if name in table
            and (name != "saturated_percent" or table[name].max() > _HARMLESS_SATURATION_PERCENT)
        }
        if (batch := column_named("batch", list(table.columns))) and batch != factor:
            found["staining batch"] = category_imbalances(by_level, batch)
        if cases := [f"{k} ({some_of(list(map(_case, v)), 3)})" for k, v in found.items() if v]:
            warnings.append(
                f"Acquisition is confounded with {factor}: {listed(cases)}. This can change "
                "counts, sizes and intensities, so a difference may not be biological."
            )
    return warnings


def _case(imbalance: Imbalance) -> str:
    if imbalance.means is None:
        return listed(imbalance.groups)
    pairs = zip(imbalance.means, imbalance.groups, strict=True)
    return ", ".join(f"{number(mean)} in {group}" for mean, group in pairs)


def _quality(file: Path, image: Image, _: Sequence[None]) -> list[Arrays]:
    """In the middle of the field, on the plane with most contrast."""
    stack = read_pixels(file, image)
    top, left = (max(0, (size - _WINDOW_PX) // 2) for size in (image.height, image.width))
    planes = np.unique(np.linspace(0, image.planes - 1, _PLANES_TRIED).round().astype(int))
    windows = (
        np.asarray(stack[z, top : top + _WINDOW_PX, left : left + _WINDOW_PX])
        for z in planes.tolist()
    )
    quality = quality_of(max(windows, key=lambda one: np.nan_to_num(one, posinf=0, neginf=0).std()))
    found = {
        "noise": quality.noise,
        "signal_to_noise": quality.signal_to_noise,
        "resolution_um": quality.resolution_px * image.pixel_um,
        "saturated_percent": 100 * quality.saturated_share,
    }
    return [{name: np.array([value]) for name, value in found.items()}]
