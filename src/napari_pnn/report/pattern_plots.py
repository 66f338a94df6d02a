"""The figures of a study's patterns, for the dock and the report alike."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from natsort import natsorted

from napari_pnn.pnn.hnd import SHORTEST_PX
from napari_pnn.pnn.pattern_count import STABLE, CountScore
from napari_pnn.report.figures import GROUP_COLOURS
from napari_pnn.report.pattern_colours import pattern_colour
from napari_pnn.stats.design import Design
from napari_pnn.stats.groups import group_names

_MOST_IN_LEGEND = 24
_MOST_VECTOR_DOTS = 3000


def animal_labels(nets: pd.DataFrame) -> pd.Series:
    """An animal is known by its name within its group."""
    return (nets.group + " / " + nets.animal).str.strip(" /").replace("", "(none)")


def map_figure(nets: pd.DataFrame, places: np.ndarray) -> Figure:
    figure = Figure(figsize=(9.5, 4.4), layout="constrained")
    colourings = ("pattern", "group", "animal")
    for axes, colour_by in zip(figure.subplots(1, 3), colourings, strict=True):
        draw_map(axes, nets, places, colour_by)
        axes.set_title(f"By {colour_by}")
    return figure


def draw_map(
    axes: Axes,
    nets: pd.DataFrame,
    places: np.ndarray,
    colour_by: str,
    animal: str | None = None,
    most_in_legend: int = _MOST_IN_LEGEND,
) -> None:
    """A dot for each net, coloured by pattern, group or animal. Beside `animal`, the rest fade."""
    labels, colour_of = _colouring(nets, colour_by)
    stands_out = (animal_labels(nets) == animal).to_numpy()
    size = np.clip(6000 / len(nets), 4, 30)
    opacities = np.where(stands_out, 1, 0.25 if animal else 0.85)
    # Shuffled, or whichever group comes last would cover the others.
    order = np.random.default_rng(0).permutation(len(nets))
    order = order[np.argsort(stands_out[order], kind="stable")]
    axes.scatter(
        places[order, 0],
        places[order, 1],
        s=np.where(stands_out[order], 1.5 * size + 8, size),
        c=to_rgba_array(labels.map(colour_of).tolist(), opacities)[order],
        linewidths=0,
        rasterized=len(nets) > _MOST_VECTOR_DOTS,
    )
    axes.set(xticks=[], yticks=[])
    if len(colour_of) <= most_in_legend:
        columns = 3 if max(map(len, colour_of)) <= 11 else 2
        _legend(axes, colour_of, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns)


def hnd_figure(
    animals: pd.DataFrame, shape: tuple[int, ...], pixel_um: float, reach_px: float
) -> Figure:
    """From a row for each animal, with the columns `hnd_K_N`: a panel for each neighbour."""
    neighbours, bins = shape
    edges = np.linspace(SHORTEST_PX, reach_px, bins + 1) * pixel_um
    colour_of = _group_colours(animals)
    width = 0.8 / len(colour_of)
    figure = Figure(figsize=(9.5, 3.3), layout="constrained")
    panels = figure.subplots(1, neighbours, sharey=True, squeeze=False)[0]
    for neighbour, axes in enumerate(panels, start=1):
        for place, (group, colour) in enumerate(colour_of.items()):
            own = animals[animals.group.replace("", "(none)") == group]
            values = own[[f"hnd_{neighbour}_{n + 1}" for n in range(bins)]].to_numpy()
            centres = np.arange(bins) + 0.1 + width * (place + 0.5)
            spread = ((np.arange(len(own)) + 0.5) / len(own) - 0.5) * 0.7 * width
            axes.bar(centres, values.mean(axis=0), width, color=colour, alpha=0.4)
            axes.scatter(centres + spread[:, None], values, 9, colour, linewidths=0, zorder=3)
        ticks = range(0, bins + 1, -(-bins // 4))
        axes.set_xticks(ticks, [f"{edges[tick]:.1f}" for tick in ticks])
        axes.set_title(f"Neighbour {neighbour}" if neighbours <= 8 else str(neighbour), size=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Mean HND")
    figure.supxlabel("Distance to the neighbour (µm)", size=10)
    if len(colour_of) <= _MOST_IN_LEGEND:
        _legend(figure, colour_of, loc="outside upper center", ncols=6)
    return figure


def count_figure(scores: Sequence[CountScore], current: int) -> Figure:
    table = pd.DataFrame(scores)
    figure = Figure(figsize=(7.5, 2.9), layout="constrained")
    distinct, stable = figure.subplots(1, 2)
    distinct.plot(table.patterns, table.silhouette, "o-", color=GROUP_COLOURS[0])
    distinct.set_ylabel("Silhouette")
    stable.errorbar(
        table.patterns, table.stability, table.stability_sd, fmt="o-", color=GROUP_COLOURS[0]
    )
    stable.axhline(STABLE, color="grey", linestyle=":")
    stable.set(ylabel="Stability", ylim=(0, 1.05))
    for axes in (distinct, stable):
        if current in table.patterns.to_numpy():
            axes.axvspan(current - 0.25, current + 0.25, color="grey", alpha=0.25, linewidth=0)
        axes.set(xlabel="Number of patterns", xticks=table.patterns)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _colouring(nets: pd.DataFrame, colour_by: str) -> tuple[pd.Series, dict[str, str]]:
    """Each net's label, and each label's colour."""
    if colour_by == "pattern":
        colours = {f"Pattern {n}": pattern_colour(n) for n in sorted(set(nets.pattern))}
        return "Pattern " + nets.pattern.astype(str), colours
    if colour_by == "group":
        return nets.group.replace("", "(none)"), _group_colours(nets)
    labels, paired = animal_labels(nets), colormaps["tab20"](np.arange(20))
    palette = map(to_hex, [*paired[::2], *paired[1::2]])
    return labels, dict(zip(natsorted(set(labels)), cycle(palette)))


def _group_colours(nets: pd.DataFrame) -> dict[str, str]:
    """As in the SuperPlots, which know only the groups that have animals."""
    others = natsorted(set(nets.group.replace("", "(none)")))
    names = dict.fromkeys([*Design().ordered(group_names(nets)), *others])
    return dict(zip(names, cycle(GROUP_COLOURS)))


def _legend(owner: Axes | Figure, colour_of: dict[str, str], **placing: Any) -> None:
    dots = [Line2D([], [], color=c, marker="o", linestyle="") for c in colour_of.values()]
    tight: dict[str, Any] = {
        "handletextpad": 0,
        "columnspacing": 0.5,
        "borderpad": 0,
        "labelspacing": 0.2,
    }
    # The names are set afterwards, as a legend drops those that start with an underscore.
    legend = owner.legend(dots, ["-"] * len(dots), frameon=False, fontsize=8, **tight | placing)
    for text, name in zip(legend.get_texts(), colour_of, strict=True):
        text.set(text=name if len(name) <= 24 else f"…{name[-23:]}", parse_math=False)
