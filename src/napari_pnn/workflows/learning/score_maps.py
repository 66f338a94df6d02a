"""Pictures of what a model sees."""

from pathlib import Path

import numpy as np
from skimage.util import montage

from napari_pnn.progress import Progress, silent
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.points.models import find_model


def model_scores(
    study: Study, image: Image, model: str | Path | None = None, *, progress: Progress = silent
) -> tuple[np.ndarray, int]:
    """The score on every plane at every nth pixel, and that n. The model sees no finer."""
    progress(0, "Loading the model")
    from napari_pnn.detector.model import load_model
    from napari_pnn.detector.prediction import score_map

    loaded, stack = load_model(find_model(model, study)), load_stack(study, image)
    scores = score_map(loaded, stack, image.pixel_um, image.z_um, progress=progress)
    every = max(1, round(loaded.card.pixel_um / image.pixel_um))
    return scores[:, ::every, ::every].astype(np.float16), every


def model_filters(
    study: Study, model: str | Path | None = None, *, progress: Progress = silent
) -> np.ndarray:
    """The first layer's filters as one picture. In each tile, the planes seen lie side by side."""
    progress(0, "Loading the model")
    from napari_pnn.detector.model import first_layer_filters, load_model

    filters = first_layer_filters(load_model(find_model(model, study)))
    side_by_side = np.stack([np.hstack(list(planes)) for planes in filters])
    columns = 4 if filters.shape[1] > 1 else 8
    grid = -(-len(filters) // columns), columns
    return montage(side_by_side, fill=-np.abs(filters).max(), padding_width=1, grid_shape=grid)
