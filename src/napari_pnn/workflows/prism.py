"""Wide tables for GraphPad Prism, in which the animal, and not the image, is the sample."""

from collections.abc import Iterable

import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.study.records import Image, Kind, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.patterns import cluster_nets

Measure = list[tuple[Image, float]]
"""A value for each image or net, with the image that it is from."""


def prism_tables(study: Study, progress: Progress) -> dict[str, pd.DataFrame]:
    measures = {} if study.kind is Kind.NETS else _counts(study)
    if study.kind is not Kind.SPINES and study.tallies():
        measures |= _net_measures(study, progress)
    if not measures:
        raise InputError(f"{study.folder}: no image is marked as done, so there is no count yet")
    tables = {}
    for name, measure in measures.items():
        tables[f"prism_{name}"], tables[f"prism_{name}_nested"] = wide_tables(measure)
    return tables


def wide_tables(measure: Iterable[tuple[Image, float]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Animals' means in a column for each group, and all values in a column for each animal."""
    values: dict[str, dict[str, list[float]]] = {}
    for image, value in measure:
        if not image.animal:
            raise InputError(f"{image.name}: has no animal yet; name it in the Study dock")
        values.setdefault(image.group or "all", {}).setdefault(image.animal, []).append(value)
    means = {
        group: pd.Series([sum(own) / len(own) for own in animals.values()])
        for group, animals in values.items()
    }
    nested = {
        f"{group}: {animal}": pd.Series(own)
        for group, animals in values.items()
        for animal, own in animals.items()
    }
    return pd.DataFrame(means), pd.DataFrame(nested)


def _counts(study: Study) -> dict[str, Measure]:
    """Only an image that is done has a count."""
    counts: Measure = [
        (image, sum(p.status == Status.ACCEPTED and not p.excluded for p in study.points(image)))
        for image in study.images()
        if image.complete
    ]
    return {"count": counts} if counts else {}


def _net_measures(study: Study, progress: Progress) -> dict[str, Measure]:
    nets, clustering = cluster_nets(study, progress=progress)
    pattern_of = clustering.pattern_of
    measures: dict[str, Measure] = {"keypoints": [(net.image, len(net.keypoints)) for net in nets]}
    for pattern in range(1, clustering.count + 1):
        percent = [(net.image, 100.0 * (pattern_of[net.point.id] == pattern)) for net in nets]
        measures[f"pattern_{pattern}_percent"] = percent
    return measures
