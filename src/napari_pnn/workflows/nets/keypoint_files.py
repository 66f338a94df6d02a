"""Keypoints of loose image files, on their pixels as they are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.pnn.keypoints import find_keypoints
from napari_pnn.progress import Progress, silent
from napari_pnn.study.records import Image
from napari_pnn.study.settings import Settings
from napari_pnn.workflows.cohort.images import ReadOptions, inspect_files, read_pixels
from napari_pnn.workflows.common.outcome import Outcome, counted, noting, require_some
from napari_pnn.workflows.common.parallel import on_all_cores
from napari_pnn.workflows.nets.bit_depth import peaks_of, shared_scales, stated_scale

_COLUMNS = ["y_px", "x_px", "sigma_px"]


def keypoints_in_files(
    files: Sequence[str | Path],
    *,
    options: ReadOptions | None = None,
    bits: int | None = None,
    peak: float = Settings.peak,
    edge: float = Settings.edge,
    progress: Progress = silent,
) -> tuple[pd.DataFrame, Outcome]:
    """Nothing is cropped or resampled, so no pixel size is needed. Depth scales to 0–255."""
    options = replace(options or ReadOptions(), pixel_um=1.0)  # all results are in pixels
    problems: list[str] = []
    images: list[Image] = []
    peaks = {}
    for image in inspect_files(files, options, problems):
        with noting(problems):
            if image.planes > 1:
                raise InputError(f"{image.name}: this is a z-stack, and keypoints lie in one plane")
            if not stated_scale(image, bits):
                peaks[len(images)], _ = peaks_of(Path(image.path), image)
            images.append(replace(image, id=len(images)))
    shared = shared_scales(images, peaks)
    scales = [stated_scale(image, bits) or shared[image.dtype] for image in images]

    def search(job: tuple[Image, float]) -> pd.DataFrame | None:
        image, scale = job
        with noting(problems, about=image.name):
            plane = np.nan_to_num(read_pixels(Path(image.path), image)[0].astype(np.float32))
            found = find_keypoints(plane * np.float32(255 / scale), peak, edge)
            return pd.DataFrame(found.round(4), columns=_COLUMNS).assign(image=image.name)
        return None

    jobs = list(zip(images, scales, strict=True))
    found = [t for t in on_all_cores(search, jobs, progress, "Finding keypoints") if t is not None]
    require_some(len(found), problems)
    table = (pd.concat(found) if found else pd.DataFrame()).reindex(columns=["image", *_COLUMNS])
    summary = f"Found {counted(len(table), 'keypoint')} in {counted(len(found), 'image')}."
    return table, Outcome(summary, problems)
