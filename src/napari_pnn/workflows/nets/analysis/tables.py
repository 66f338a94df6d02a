"""`nets.csv` and `animals.csv`, and the count of exclusions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from natsort import natsorted

from napari_pnn.stats.groups import ANIMAL
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.columns import LAB_SUFFIX
from napari_pnn.workflows.nets.analysis.choices import TAG
from napari_pnn.workflows.nets.analysis.results import HND, Classification
from napari_pnn.workflows.nets.analysis.settings import HEADLINE_SIZE
from napari_pnn.workflows.nets.describing import Net, marked_nets
from napari_pnn.workflows.nets.patterns import Clustering, net_table


def nets_with_measures(
    nets: Sequence[Net], clustering: Clustering | None, intensities: pd.DataFrame
) -> pd.DataFrame:
    """Without a clustering, `pattern` stays empty."""
    table = net_table(nets, clustering or Clustering([], [0] * len(nets), (0, 0), "", []))
    if clustering is None:
        table["pattern"] = pd.NA
    added = intensities.assign(**{TAG: [net.point.tag for net in nets]})
    return with_columns(table, added)


def with_columns(table: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """A lab's column that is named like one of ours is kept, with a suffix."""
    return table.rename(columns=_making_way_for(ours)).join(ours)


def column_of(table: pd.DataFrame, name: str) -> str:
    """The name that a lab's column has in the table."""
    return name + LAB_SUFFIX if name + LAB_SUFFIX in table else name


def pattern_indicators(nets: pd.DataFrame, clustering: Clustering | None) -> pd.DataFrame:
    """1 where a net has that pattern, else 0, so that an animal's mean is its share."""
    patterns = range(1, clustering.count + 1) if clustering else ()
    shares = {f"pattern_{n}_share": (nets["pattern"] == n).astype(float) for n in patterns}
    return pd.DataFrame(shares, index=nets.index)


def animal_table(
    nets: pd.DataFrame, measures: Sequence[str], extras: Sequence[str], result: Classification
) -> pd.DataFrame:
    """Each animal's means, the group that most repeats called it, and the lab's own columns."""
    animals = nets[nets["animal"] != ""].groupby(ANIMAL)
    table = animals[list(measures)].mean()
    table.insert(0, "nets", animals.size())
    called_second = pd.Series(np.nan, table.index)
    for call in result.calls + result.further_calls:
        if (call["features"], call["patterns"]) == (HND, HEADLINE_SIZE):
            called_second[call["group"], call["animal"]] = call["called_second"] / call["repeats"]
    sides = {-1: result.groups[0], 0: "undecided", 1: result.groups[1]} if result.calls else {}
    table["predicted"] = (called_second - 0.5).apply(np.sign).map(sides)
    table["predicted_share"] = np.maximum(called_second, 1 - called_second)
    joined = animals[list(extras)].agg(_distinct)
    table = table.join(joined.rename(columns=_making_way_for(table))) if extras else table
    return table.loc[natsorted(table.index)].swaplevel().reset_index()


def exclusion_table(study: Study) -> pd.DataFrame:
    """How many nets of each group were excluded, by reason."""
    groups = {image.id: image.group or "(none)" for image in study.images()}
    nets = pd.DataFrame(
        [(groups[point.image_id], point.excluded) for point in marked_nets(study)],
        columns=["group", "reason"],
    )
    rows = []
    for group, reasons in nets.groupby("group")["reason"]:
        counts = reasons[reasons != ""].value_counts()
        why = "; ".join(f"{reason} ({count})" for reason, count in counts.items())
        rows.append((group, len(reasons), counts.sum(), why))
    return pd.DataFrame(rows, columns=["group", "marked", "excluded", "reasons"])


def _making_way_for(ours: pd.DataFrame) -> dict[str, str]:
    return {name: name + LAB_SUFFIX for name in ours.columns}


def _distinct(values: pd.Series) -> str:
    return "; ".join(natsorted(filter(None, values.dropna().unique())))
