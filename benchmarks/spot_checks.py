"""Replay real labels as the person who makes spot checks.

    python benchmarks/spot_checks.py [--scratch DIR] [--draws N]

Each source is one animal, and 20% of its units are checked. Map Manager's are the stretches of its
traced dendrites, and the nets' the tiles of two fields. A plane of the other sources shows about
one stretch, and is one unit. Cohorts for the null test are drawn from Map Manager's units.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from labelled_studies import SHARED, LabelledStudy
from scipy.spatial.distance import cdist
from scipy.stats import ttest_ind

from napari_pnn import Study, detect_study, new_study
from napari_pnn.spines.centrelines import Centreline
from napari_pnn.stats.spot_checks import estimate
from napari_pnn.study.dendrites import Dendrite, DendriteSettings
from napari_pnn.study.records import Origin, Point, Status
from napari_pnn.workflows.nets.spot_checks import tiles_of
from napari_pnn.workflows.points.spot_checks import weighted_proposals
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.spot_checks import Stretches

SHARE, LOST, ANIMALS, UNITS = 0.2, 0.3, 6, 60
NEAR_UM = 3.2
"""From a label. Further off, these sources leave dendrites unlabelled."""
TILE_UM = 150
"""Half the usual side, as the two labelled fields are small."""


def planes(source):
    """Rows of size, weighted automatic count and labelled count."""
    rows = []
    for image in source.images:
        found, labels = weighted_proposals(source.study, image), source.labels_of(image)
        apart_um = cdist(found[:, 1:3], labels[:, 1:]).min(axis=1, initial=np.inf) * image.pixel_um
        rows.append((1, found[apart_um <= NEAR_UM, 3].sum(), len(labels)))
    return rows


def stretches(source):
    traced, rows = pd.read_csv(source.folder / "dendrites.csv"), []
    details = {"origin": Origin.IMPORTED, "status": Status.ACCEPTED}
    for image in source.images:
        dendrites = [
            Dendrite(
                id=n, image_id=image.id, number=n, legs=[nodes[[*"zyx"]].values.tolist()], **details
            )
            for n, nodes in traced[traced.image == image.name].groupby("segment")
        ]
        lines = [Centreline(dendrite.path * image.voxel_um) for dendrite in dendrites]
        layout = Layout(image, dendrites, lines, DendriteSettings.spine_reach_um)
        labels = [Point.at(image, at, **details) for at in source.labels_of(image)]
        pieces = Stretches(layout).pieces(weighted_proposals(source.study, image), labels)
        rows += [(piece.size, piece.automatic, piece.counted) for piece in pieces]
    return rows


def tiles(scratch):
    folder, path = SHARED / "data/fields/labelled", Path(scratch, "nets")
    if not path.exists():
        new_study(path, folder, "fields")
    marks, rows = pd.read_csv(folder / "points.csv").query("needed"), []
    with Study(path) as study:
        detect_study(study)
        for image in study.images():
            found = weighted_proposals(study, image)
            labelled = marks[marks.image == image.name].assign(z=0)[[*"zyx"]].to_numpy()
            for tile in tiles_of(image, TILE_UM):
                area = np.subtract(tile.high, tile.low).prod() * image.pixel_um**2
                rows.append(
                    (area, found[tile.holds(found[:, :3]), 3].sum(), tile.holds(labelled).sum())
                )
    return rows


def sample(rng, animals, units):
    return rng.permuted(
        np.tile(np.arange(units) < round(SHARE * units), (animals, 1)), axis=1
    ).ravel()


def one_animal(name, units, draws, rng):
    size, automatic, truth = units.T
    errors, alone, covered = [], [], []
    for _ in range(draws):
        checked = sample(rng, 1, len(size))
        result = estimate(
            np.zeros(len(size), int), size, automatic, np.where(checked, truth, np.nan)
        )
        errors.append(result.total[0] - truth.sum())
        covered.append(abs(errors[-1]) <= result.margin[0])
        alone.append(truth[checked].sum() / size[checked].sum() * size.sum())
    print(
        f"{name}: {len(size)} units, r {np.corrcoef(automatic / size, truth / size)[0, 1]:.2f}, "
        f"bias {np.mean(errors) / truth.sum():+.1%}, covered {np.mean(covered):.1%}, "
        f"variance {np.var(errors) / np.var(alone):.2f} of the sample alone"
    )


def null_test(units, draws, rng):
    """Animals differ in density, groups do not, and one group's detections are thinned."""
    animal = np.repeat(np.arange(2 * ANIMALS), UNITS)
    density = units[:, 2] / units[:, 0]
    p = {"full review": [], "automatic counts": [], "spot checks": []}
    for _ in range(draws):
        tilts = np.exp(np.outer(rng.normal(0, 0.3, 2 * ANIMALS), density / density.std()))
        drawn = [rng.choice(units, UNITS, p=tilt / tilt.sum()) for tilt in tilts]
        size, automatic, truth = np.vstack(drawn).T
        whole = np.ceil(automatic).astype(int)
        automatic *= rng.binomial(whole, 1 - LOST * (animal >= ANIMALS)) / np.maximum(whole, 1)
        counted = np.where(sample(rng, 2 * ANIMALS, UNITS), truth, np.nan)
        corrected = estimate(animal, size, automatic, counted).counts
        for values, counts in zip(p.values(), (truth, automatic, corrected), strict=True):
            means = np.bincount(animal, counts) / np.bincount(animal, size)
            values.append(ttest_ind(*means.reshape(2, -1), equal_var=False).pvalue)
    rates = ", ".join(
        f"{basis} {np.mean(np.less(values, 0.05)):.1%}" for basis, values in p.items()
    )
    print(f"p < 0.05 with no true difference: {rates}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--scratch", help="keeps the detected studies between runs")
    args = parser.parse_args()
    units, rng = {}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for name in ["mapmanager-test", "smirnov-test", "dendritic2-val", "gong-val"]:
            source = LabelledStudy(name, args.scratch or scratch)
            with source.study:
                units[name] = np.array((stretches if "map" in name else planes)(source), float)
        units["nets"] = np.array(tiles(args.scratch or scratch), float)
    for name, rows in units.items():
        one_animal(name, rows, args.draws, rng)
    null_test(units["mapmanager-test"], args.draws, rng)


if __name__ == "__main__":
    main()
