"""Small studies for tests."""

import numpy as np

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_net


def blank_study(folder, planes=8):
    for name in ("control/m1/a.tif", "treated/m2/b.tif"):
        write_tiff(folder / "images" / name, np.zeros((planes, 100, 100), np.uint8), 0.1, 1.0)
    new_study(folder / "study", folder / "images", "spines")
    return Study(folder / "study")


def net_study(folder, count=12, name="{group}/{animal}/net{number}.tif"):
    """Simulated cropped nets from weak to strong, the stronger half in group `g2`."""
    for number, strength in enumerate(np.linspace(0.05, 0.95, count)):
        group = f"g{1 + 2 * number // count}"
        file = folder / "images" / name.format(group=group, animal=f"m{number % 2}", number=number)
        write_tiff(file, simulate_net(number, strength), 0.124)
    new_study(folder / "study", folder / "images", "nets")
    return Study(folder / "study")


def state(study):
    """All that undo must bring back."""
    images = study.images()
    detections = [study.detection(image) for image in images]
    return images, study.points(), study.imported_labels(), detections, study.settings
