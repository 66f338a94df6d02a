"""File > Open Sample."""

from typing import Any

import numpy as np

from napari_pnn.pnn.crops import WORKING_PIXEL_UM
from napari_pnn.simulation.nets import simulate_field
from napari_pnn.ui.review.point_style import IMPORTED
from napari_pnn.workflows.demo import sparsely_labelled_dendrites

LayerData = tuple[np.ndarray, dict[str, Any], str]


def simulated_nets() -> list[LayerData]:
    field = simulate_field(0, np.linspace(0.1, 0.9, 5).tolist())
    where = {"scale": (WORKING_PIXEL_UM,) * 2, "units": ("um",) * 2}
    return [(field.pixels, {"name": "simulated nets", **where}, "image")]


def simulated_dendrites() -> list[LayerData]:
    scene = sparsely_labelled_dendrites(seed=0)
    where = {"scale": (scene.z_um, scene.pixel_um, scene.pixel_um), "units": ("um",) * 3}
    look = {"symbol": IMPORTED.symbol, "border_color": IMPORTED.colour, "face_color": "transparent"}
    return [
        (scene.stack, {"name": "simulated dendrites", **where}, "image"),
        (scene.labels, {"name": "simulated sparse labels", "size": 15, **look, **where}, "points"),
    ]
