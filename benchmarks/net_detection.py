"""The shipped models of nets and cells: on real marks, and on simulated cortex.

python benchmarks/net_detection.py
"""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

import napari_pnn as pnn
from napari_pnn.detector.model import load_model
from napari_pnn.detector.prediction import detect
from napari_pnn.formats.images import list_series
from napari_pnn.pnn.tissue import pair_cells_with_nets
from napari_pnn.simulation.nets import simulate_cortex, simulate_field

SHARED = Path(__file__).parents[2] / "shared"
FIELDS, UNSEEN = 10, 2_000_000


def main():
    folder = SHARED / "data/fields/labelled"
    model, rows = load_model(pnn.find_model("nets")), []
    for file in folder.glob("*.tif"):
        places = detect(model, tifffile.imread(file)[None], list_series(file)[0].pixel_um).zyx
        rows += [(file.name, y, x) for _, y, x in places]
    found = pd.DataFrame(rows, columns=["image", "y_px", "x_px"])
    figures = runpy.run_path(SHARED / "score_nets.py")["score"](folder, found)
    print("Real nets:", pd.Series(figures).round(3).to_dict())

    fields = [simulate_cortex(UNSEEN + seed, 0.7) for seed in range(FIELDS)]
    for channel, stain in enumerate(("nets", "cells")):
        model, counts = load_model(pnn.find_model(stain)), np.zeros(3)
        for field in fields:
            places = detect(model, field.channels[channel][None], 1.0).zyx[:, 1:]
            truth = getattr(field, stain)
            counts += len(pair_cells_with_nets(places, truth)), len(places), len(truth)
        print(f"Simulated {stain}: precision and recall", (counts[0] / counts[1:]).round(3))

    model = load_model(pnn.find_model("nets"))
    bare = (
        simulate_field(UNSEEN + seed, [], size=500, pixel_um=1).pixels for seed in range(FIELDS)
    )
    false = sum(len(detect(model, pixels[None], 1.0).scores) for pixels in bare)
    print(f"Bare neuropil: {false / (FIELDS * 0.25):.1f} false nets per mm²")


if __name__ == "__main__":
    main()
