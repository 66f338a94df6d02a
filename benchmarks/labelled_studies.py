"""Detected studies of the real labelled sets, whose labels then stand in for a reviewer."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn import ReadOptions, Study, detect_study, new_study

SHARED = Path(__file__).resolve().parents[2] / "shared"
COLUMNS = ["image", "z_px", "y_px", "x_px", "score"]


class LabelledStudy:
    """With the same `scratch` folder again, nothing is detected again."""

    def __init__(self, name, scratch):
        self.folder = SHARED / "data/spines" / name
        rules = json.loads((self.folder / "scoring.json").read_text())
        if not (path := Path(scratch, name)).exists():
            options = ReadOptions(pixel_um=rules["pixel_um"], z_um=rules.get("z_um"))
            new_study(path, self.folder / "images", "spines", options=options)
        self.study = Study(path)
        # Only Dendritic2's labellers mark spines over the shaft.
        detect_study(self.study, over_shaft=name.startswith("dendritic2"))
        self.images = self.study.images()
        self.labels = pd.read_csv(self.folder / "points.csv")
        self.labels = self.labels.assign(
            z=self.labels.get("z", 0.0), segment=self.labels.get("segment")
        )
        self._match = runpy.run_path(str(SHARED / "score_points.py"))["match"]

    def labels_of(self, image, segment=None):
        rows = self.labels[self.labels.image == image.name]
        return (rows[rows.segment == segment] if segment else rows)[[*"zyx"]].to_numpy()

    def judge(self, points, segment=None):
        """By the shared scorer, whether each point hits a label, and whether it is near one."""
        names = {image.id: image.name for image in self.images}
        # The scorer returns only scores, so each gets one of its own that keeps the order.
        rank = np.argsort(np.argsort([point.score for point in points], kind="stable"))
        rows = [(names[p.image_id], *p.position, n) for p, n in zip(points, rank, strict=True)]
        judged = self._match(self.folder, pd.DataFrame(rows, columns=COLUMNS), segment)[0]
        judged = judged.set_index("score").loc[rank]
        return judged.hit.to_numpy(bool), judged.near.to_numpy(bool)
