"""Learn a rule from decisions on half of a source, and score the other half.

    python benchmarks/learning.py [--scratch DIR] [--splits N] [SET ...]

The labels decide, and only near a label: elsewhere the sources leave dendrites unlabelled.
"Scattered" decides proposals at random. "By image" completes image after image, adding what was
missed. The halves share no field, or in Map Manager no segment.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from labelled_studies import LabelledStudy
from scipy.cluster.hierarchy import fcluster, linkage

from napari_pnn import Study, learn_rule, new_study
from napari_pnn.detector.scoring import SPINE_REACH, Reach, pair
from napari_pnn.formats.images import write_tiff
from napari_pnn.study.records import Point, Status
from napari_pnn.workflows.cohort.animals import assign
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose

SETS = ["smirnov-test", "mapmanager-test", "dendritic2-val", "gong-val"]
RUNS = [("scattered", 30), ("scattered", 100), ("by image", 100)]
SMIRNOV_FIELDS = 17


def fields_of(source):
    """Smirnov's files do not name their field, but the planes of one look alike."""
    if source.folder.name != "smirnov-test":
        return np.arange(len(source.images))
    planes = [cv2.imread(str(source.study.file_of(image)), 0) for image in source.images]
    small = [cv2.resize(plane, (24, 24), interpolation=cv2.INTER_AREA).ravel() for plane in planes]
    return fcluster(
        linkage(np.array(small, float), "single", "correlation"), SMIRNOV_FIELDS, "maxclust"
    )


def halves(source, fields, split):
    """Two of (images, segment). Each odd split is the one before it, the other way round."""
    if source.folder.name == "mapmanager-test":
        both = [(source.images, 2), (source.images, 4)]
    else:
        names = np.random.default_rng(split // 2).permutation(np.unique(fields))
        is_first = np.isin(fields, names[: len(names) // 2])
        both = [(list(np.compress(side, source.images)), None) for side in (is_first, ~is_first)]
    return both[:: -1 if split % 2 else 1]


def decide(source, images, segment, way, decisions, rng):
    study = source.study
    shown = [p for image in rng.permutation(images) for p in review.undecided(study, image)]
    hit, near = source.judge(shown, segment)

    def settle(rows):
        for status, verdict in ((Status.ACCEPTED, True), (Status.REJECTED, False)):
            review.decide(study, [shown[n] for n in rows if hit[n] == verdict], status)

    if way == "scattered":
        settle(rng.permutation(np.flatnonzero(near))[:decisions])
        return
    ids = np.array([point.image_id for point in shown])
    reach = Reach(1.2, 2.5) if segment else SPINE_REACH
    for image in map(study.image, dict.fromkeys(ids.tolist())):
        own, labels = np.flatnonzero(near & (ids == image.id)), source.labels_of(image, segment)
        right = np.reshape([shown[n].position for n in own[hit[own]]], (-1, 3))
        missed = labels[pair(labels, np.zeros(len(labels)), right, image.voxel_um, reach) < 0]
        settle(own)
        review.revise(study, image, add=[at for at in missed.tolist() if image.contains(at)])
        if (decisions := decisions - len(own) - len(missed)) <= 0:
            break


def figures(source, images, segment):
    """Of the automatic count: F1 near, and its size over the labels'."""
    threshold, details = source.study.settings.threshold, {"origin": "", "status": ""}
    counted = [
        Point.at(image, row[:3], score=row[3], **details)
        for image in images
        for row in source.study.scored_proposals(image)
        if row[3] >= threshold
    ]
    hit, near = source.judge(counted, segment)
    labels = sum(len(source.labels_of(image, segment)) for image in images)
    return 2 * hit.sum() / (near.sum() + labels), near.sum() / labels


def run(source, splits):
    study, fields = source.study, fields_of(source)
    for image, field in zip(source.images, fields, strict=True):
        assign(study, [image], site="1" if "mapmanager" in source.folder.name else str(field))
    for way, decisions in RUNS:
        rows = []
        for split in range(splits):
            taught, scored = halves(source, fields, split)
            before, start = figures(source, *scored), study.history.revision
            decide(source, *taught, way, decisions, np.random.default_rng(split))
            is_used = learn_rule(study).learning.is_better
            rows.append([*before, *figures(source, *scored), is_used])
            for _ in range(study.history.revision - start):
                study.history.undo()
        old, old_count, new, new_count, used = np.transpose(rows)
        print(
            f"{source.folder.name}, {decisions} {way}: F1 {old.mean():.3f} to {new.mean():.3f} "
            f"({new.min():.2f}–{new.max():.2f}, worst change {(new - old).min():+.2f}), count "
            f"{old_count.mean():.2f} to {new_count.mean():.2f} ({new_count.min():.2f}–"
            f"{new_count.max():.2f}), rule used in {used.sum():.0f} of {splits}",
            flush=True,
        )


def time_rescoring(scratch, images=100, each=500, features=46):
    """A new rule is one setting. Counting what it leaves undecided scores every proposal."""
    rng = np.random.default_rng(0)
    for number in range(images):
        write_tiff(scratch / f"images/{number}.tif", np.full((99, 99), number, np.uint8), 0.1)
    new_study(scratch / "study", scratch / "images", "spines")
    with Study(scratch / "study") as study:
        for image in study.images():
            found = (rng.random((each, 4)) * (0, 98, 98, 1)).tolist()
            propose(study, image, found, "m", features=rng.random((each, features)))
        start = time.process_time()
        with study.history.edit("Learn") as edit:
            edit.set(model="m", threshold=0.5, learned=rng.normal(0, 0.1, features + 2).tolist())
        review.awaiting_review(study)
        print(f"Scoring {images * each:,} proposals anew: {time.process_time() - start:.3f} CPU-s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--scratch", help="keeps the detected studies between runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.sets:
            source = LabelledStudy(name, args.scratch or scratch)
            with source.study:
                run(source, args.splits)
        time_rescoring(Path(scratch))


if __name__ == "__main__":
    main()
