"""Wide tables for GraphPad Prism, in which the animal, and not the image, is the sample."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.study.records import Image, Kind
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets.patterns import cluster_if_possible
from napari_pnn.workflows.spines.layout import without_z_step
from napari_pnn.workflows.spines.measuring import Census
from napari_pnn.workflows.spines.tables import dendrite_rows


class Value(NamedTuple):
    """Of an image, or of a net or a dendrite in it. The weight is its share in an animal's mean."""

    image: Image
    value: float
    weight: float = 1.0


def prism_tables(study: Study, progress: Progress) -> dict[str, pd.DataFrame]:
    measures = {} if study.kind is Kind.NETS else {"count": list(_counts(study))}
    if study.kind is Kind.SPINES:
        measures["spines_per_um"] = list(_densities(study))
    elif any(not excluded for (excluded,) in study.accepted_values("excluded")):
        measures |= _net_measures(study, progress)
    tables = {}
    for name, values in measures.items():
        if values:
            tables[f"prism_{name}"], tables[f"prism_{name}_nested"] = _wide_tables(values)
    if not tables:
        raise InputError(f"{study.folder}: no image is marked as done, so there is no count yet")
    return tables


def _wide_tables(values: Sequence[Value]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Animals' means in a column for each group, and all values in a column for each animal."""
    groups: dict[str, dict[str, list[Value]]] = {}
    for one in values:
        if not one.image.animal:
            raise InputError(f"{one.image.name}: has no animal yet; name it in the Study dock")
        groups.setdefault(one.image.group or "all", {}).setdefault(one.image.animal, []).append(one)
    means = {group: pd.Series(map(_mean, animals.values())) for group, animals in groups.items()}
    nested = {
        f"{group}: {animal}": pd.Series(one.value for one in own)
        for group, animals in groups.items()
        for animal, own in animals.items()
    }
    return pd.DataFrame(means), pd.DataFrame(nested)


def _mean(values: Sequence[Value]) -> float:
    return float(np.average([one.value for one in values], weights=[one.weight for one in values]))


def _counts(study: Study) -> Iterator[Value]:
    """Only an image that is done has a count."""
    for image in study.images():
        if image.complete:
            points = study.points(image)
            yield Value(image, sum(p.is_counted for p in points))


def _densities(study: Study) -> Iterator[Value]:
    """Of reviewed dendrites. Weighed by length, their mean is all spines over all length."""
    for image in study.images():
        for row in dendrite_rows(Census.of(study, image)):
            if math.isnan(row["reviewed_per_um"]):
                continue
            if without_z_step([image]):
                raise InputError(f"{image.name}: has no z step yet; set it in the Study dock")
            yield Value(image, row["reviewed_per_um"], row["length_um"])


def _net_measures(study: Study, progress: Progress) -> dict[str, list[Value]]:
    nets, clustering, _ = cluster_if_possible(study, progress)
    nets = [net for net in nets if net.is_resolved]
    measures = {"keypoints": [Value(net.image, len(net.keypoints)) for net in nets]}
    if clustering is None:
        return measures
    patterns = list(zip(nets, clustering.patterns, strict=True))
    for number in range(1, clustering.count + 1):
        percent = [Value(net.image, 100.0 * (pattern == number)) for net, pattern in patterns]
        measures[f"pattern_{number}_percent"] = percent
    return measures
