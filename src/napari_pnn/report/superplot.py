"""SuperPlots: every item as a small dot, and the animal means, which are tested, on top."""

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_pnn.stats.groups import animal_means, group_names, named

GROUP_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_GROUP_WIDTH = 0.7
_PAGE_INCHES = 11
_MOST_VECTOR_DOTS = 3000


def superplot(
    items: pd.DataFrame, measures: Mapping[str, str], groups: Sequence[str] | None = None
) -> Figure:
    """A panel for each measure, given as column: axis label. `groups` fixes order and colours."""
    groups = group_names(items) if groups is None else groups
    width = 0.8 + 0.95 * max(len(groups), 2)
    columns = min(len(measures), max(1, int(_PAGE_INCHES // width)))
    rows = -(-len(measures) // columns)
    figure = Figure(figsize=(width * columns, 3.1 * rows), layout="constrained")
    for number, (measure, label) in enumerate(measures.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        draw_superplot(axes, items, measure, groups)
        axes.set_ylabel(fill(label, 34), parse_math=False)
    return figure


def draw_superplot(axes: Axes, items: pd.DataFrame, measure: str, groups: Sequence[str]) -> None:
    """Each animal has a strip of its own, and a bar marks the mean of a group's animal means."""
    items = named(items)
    items = items[np.isfinite(items[measure].astype(float))]
    means, jitter = animal_means(items, [measure]), np.random.default_rng(0)
    for place, group in enumerate(groups):
        animals, own = means[means["group"] == group], items[items["group"] == group]
        if animals.empty:
            continue
        colour, strip = GROUP_COLOURS[place % len(GROUP_COLOURS)], _GROUP_WIDTH / len(animals)
        centres = place - _GROUP_WIDTH / 2 + strip * (np.arange(len(animals)) + 0.5)
        if len(own) > len(animals):
            x = own["animal"].map(dict(zip(animals["animal"], centres, strict=True)))
            x = x + jitter.uniform(-0.3, 0.3, len(own)) * strip
            dots = axes.scatter(x, own[measure].astype(float), 6, colour, alpha=0.3, linewidths=0)
            dots.set_rasterized(len(items) > _MOST_VECTOR_DOTS)
        axes.hlines(animals[measure].mean(), place - 0.42, place + 0.42, "black", linewidth=1.3)
        axes.scatter(centres, animals[measure], 42, colour, edgecolors="black", zorder=3)
    axes.set_xticks(range(len(groups)), [fill(group, 12) for group in groups], parse_math=False)
    axes.set_xlim(-0.6, max(len(groups), 1) - 0.4)
    axes.spines[["top", "right"]].set_visible(False)
