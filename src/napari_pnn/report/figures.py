"""The figures of a paper, in which the animal is the unit: SuperPlots, distributions and curves.

Margins are fixed in inches, so that a journal gets panels of one size, and no layout is solved.
"""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_pnn.report.wording import number, p_equals
from napari_pnn.stats.measures import Profile
from napari_pnn.stats.results import Result, Results

GROUP_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_LINE_STYLES = ("-", "--", ":", "-.")
_PANEL_HEIGHT, _LEFT, _RIGHT, _BELOW, _ABOVE = 2.3, 0.85, 0.15, 0.7, 0.25  # inches
_LEGEND_WIDTH, _PAGE_WIDTH = 1.8, 10
_FONT: dict[str, Any] = {"fontsize": 9, "parse_math": False}  # a group called "$5" is not a formula
_MOST_BRACKETS = 6
_MOST_VECTOR_DOTS = 3000
_CURVE_STEPS = 200


class Example(NamedTuple):
    """A picture that stands for a group."""

    label: str
    pixels: np.ndarray
    pixel_um: float


def superplot(results: Results, subsets: Sequence[Result]) -> Figure:
    """A panel for each subset of one measure: items, animals, mean ± SEM, and p."""
    factors = subsets[0].factors
    width = 0.5 + max(len(each.cells) for each in subsets) * (0.85 if len(factors) == 1 else 0.55)
    figure, panels = _panels(len(subsets), max(width, 2), has_legend=len(factors) == 2)
    for axes, result in zip(panels, subsets, strict=True):
        places = _draw_animals(axes, result, _colours(results, factors[-1].name))
        _draw_p_values(axes, results.tests_of(result), result, places)
        across = "" if factors[0].name == "group" else factors[0].name
        _label(axes, across, result.measure.label, result.subset)
    if len(factors) == 2:
        _legend(figure, panels[0], factors[1].name)
    return figure


def cumulative(results: Results, subsets: Sequence[Result]) -> Figure:
    """Each group's line is the mean of its animals' distributions, so that all weigh alike."""
    figure, panels = _panels(len(subsets), 2.6, has_legend=True)
    for axes, result in zip(panels, subsets, strict=True):
        value, items = result.measure.value, result.measure.items
        low, high = np.quantile(items[value].to_numpy(float), [0, 0.995])
        grid = np.linspace(low, high, _CURVE_STEPS)
        for cell in result.cells:
            animals = result.rows_in(cell, items).groupby(result.animal)[value]
            curves = [
                np.searchsorted(np.sort(own.to_numpy(float)), grid, "right") / len(own)
                for _, own in animals
            ]
            style = _line_style(results, result, cell)
            for curve in curves:
                axes.plot(grid, curve, color=style["color"], linewidth=0.5, alpha=0.35)
            if curves:
                axes.plot(grid, np.mean(curves, axis=0), linewidth=1.8, **style)
        _label(axes, result.measure.label, "Cumulative fraction", result.subset)
    _legend(figure, panels[0])
    return figure


def shares(parts: Sequence[Result], title: str) -> Figure:
    """A bar for each group, stacked from its animals' mean share of each part."""
    cells = parts[0].cells
    figure, (axes,) = _panels(1, 0.5 + 0.85 * len(cells), has_legend=True)
    below = np.zeros(len(cells))
    greys = np.linspace(0.25, 0.92, len(parts))  # colours would be taken for groups
    for part, grey in zip(parts, greys, strict=True):
        heights = np.nan_to_num([part.rows_in(cell)["value"].mean() for cell in cells])
        style: dict[str, Any] = {"color": str(grey), "edgecolor": "black", "linewidth": 0.5}
        axes.bar(range(len(cells)), heights, 0.65, below, label=part.measure.label, **style)
        below += heights
    axes.set_xticks(range(len(cells)), [fill(", ".join(cell), 12) for cell in cells], **_FONT)
    _label(axes, y=title, title=parts[0].subset)
    _legend(figure, axes)
    return figure


def curves(results: Results, profile: Profile, subsets: Sequence[Result]) -> Figure:
    """The mean ± SEM of animals along the profile's axis."""
    figure, panels = _panels(len(subsets), 2.8, has_legend=True)
    drawstyle = "steps-post" if profile.is_stepped else "default"
    for axes, result in zip(panels, subsets, strict=True):
        keys = list(dict.fromkeys([*results.design.factors, *result.animal, profile.along]))
        animals = result.measure.means(keys).reset_index()
        for cell in result.cells:
            at = result.rows_in(cell, animals).groupby(profile.along)["value"].agg(["mean", "sem"])
            style, x = _line_style(results, result, cell), at.index.to_numpy(float)
            axes.plot(x, at["mean"], drawstyle=drawstyle, **style)
            axes.errorbar(x, at["mean"], at["sem"], fmt="o", color=style["color"], ms=3, capsize=2)
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        _label(axes, profile.label, result.measure.label, result.subset)
    _legend(figure, panels[0])
    return figure


def pictures(examples: Sequence[Example], display_range: tuple[float, float]) -> Figure:
    """All at one scale and one brightness: strips one above another, and squares side by side."""
    sizes = np.array([np.multiply(one.pixels.shape, one.pixel_um) for one in examples])
    height_um, width_um = sizes.max(axis=0)
    columns = 1 if width_um > 2 * height_um else min(len(examples), 4)
    width = 6.5 if width_um > 2 * height_um else 2.0
    height, rows = width * height_um / width_um, -(-len(examples) // columns)
    figure = Figure(figsize=(columns * (width + 0.1), rows * (height + 0.35)))
    bar_um = max(size for size in (0.5, 1, 2, 5, 10, 20, 50, 100) if size <= max(width_um / 4, 0.5))
    for place, (example, (down, across)) in enumerate(zip(examples, sizes, strict=True)):
        row, column = divmod(place, columns)
        box = column * (width + 0.1) + 0.05, (rows - 1 - row) * (height + 0.35) + 0.05
        axes = figure.add_axes(_share_of(figure, *box, width, height))
        low, high = display_range
        axes.imshow(example.pixels, "gray", vmin=low, vmax=high, extent=(0, across, down, 0))
        right, bottom = across - 0.03 * width_um, 0.93 * down
        axes.plot([right - bar_um, right], [bottom] * 2, color="white", linewidth=2.5)
        axes.set(xlim=(0, width_um), ylim=(height_um, 0))
        axes.set_title(f"{example.label} (bar {number(bar_um)} µm)", loc="left", pad=3, **_FONT)
        axes.set_axis_off()
    return figure


def _draw_animals(
    axes: Axes, result: Result, colours: Mapping[str, str]
) -> dict[tuple[str, ...], float]:
    """Each animal has a strip of its own. Gives the place of each combination of levels."""
    measure, (first, *others) = result.measure, result.factors
    beside = len(others[0].levels) if others else 1
    places, dots, jitter = {}, [], np.random.default_rng(0)
    for count, cell in enumerate(result.cells):
        room, animals = 0.85 / beside, result.rows_in(cell)
        places[cell] = place = count // beside + room * (count % beside - (beside - 1) / 2)
        if animals.empty:
            continue
        colour, strip = colours[cell[-1]], 0.75 * room / len(animals)
        animals = animals.assign(
            x=place + strip * (np.arange(len(animals)) - (len(animals) - 1) / 2)
        )
        items = result.rows_in(cell, measure.items)[[*result.animal, measure.value]]
        if len(items) > len(animals) and not measure.is_share:
            x = items.merge(animals[[*result.animal, "x"]], on=result.animal, how="left")["x"]
            x += jitter.uniform(-0.3, 0.3, len(items)) * strip
            small = axes.scatter(x, items[measure.value].astype(float), 5, colour, alpha=0.3, lw=0)
            small.set_rasterized(len(measure.items) > _MOST_VECTOR_DOTS)
        values = animals["value"]
        label = cell[-1] if cell[-1] not in axes.get_legend_handles_labels()[1] else None
        axes.scatter(animals["x"], values, 34, colour, edgecolors="black", zorder=3, label=label)
        axes.hlines(values.mean(), place - 0.4 * room, place + 0.4 * room, "black", lw=1.3)
        if len(values) > 1:
            ends = values.mean() + np.array([-1, 1]) * values.sem()
            axes.vlines(place, ends[0], ends[1], "black", linewidth=1, zorder=4)
            axes.hlines(ends, place - 0.12 * room, place + 0.12 * room, "black", lw=1, zorder=4)
        dots.append(animals)
    if any(factor.is_repeated for factor in result.factors):
        for _, own in pd.concat(dots).groupby(result.animal):
            axes.plot(own["x"], own["value"], color="grey", linewidth=0.5, zorder=2)
    axes.set_xticks(range(len(first.levels)), [fill(n, 12) for n in first.levels], **_FONT)
    axes.set_xlim(-0.6, len(first.levels) - 0.4)
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    return places


def _draw_p_values(
    axes: Axes, tests: pd.DataFrame, result: Result, places: Mapping[tuple[str, ...], float]
) -> None:
    """Brackets for the comparisons of neighbouring colours, as long as they can be read."""
    own = tests[(tests["factor"] == result.factors[-1].name) & tests["p_holm"].notna()]
    if len(own) > _MOST_BRACKETS:
        return
    low, high = axes.get_ylim()
    rise, tiers = 0.1 * (high - low), own.groupby("within").cumcount()
    for tier, test in zip(tiers, own.to_dict("records"), strict=True):
        within = [test["within"]] * (len(result.factors) - 1)
        a, b = (places[(*within, test[level])] for level in ("level_a", "level_b"))
        y = high + rise * (tier + 0.2)
        axes.vlines([a, b], y - rise / 6, y, "black", linewidth=0.7)
        axes.hlines(y, a, b, "black", linewidth=0.7)
        axes.text((a + b) / 2, y, p_equals(test["p_holm"]), ha="center", va="bottom", fontsize=8)
    axes.set_ylim(low, high + rise * (tiers.max() + 1.1 if len(own) else 0))


def _colours(results: Results, factor: str) -> dict[str, str]:
    """By the level's place in the whole study, so that it has one colour in every figure."""
    levels = results.design.ordered(n for each in results.results for n in each.animals[factor])
    return {name: GROUP_COLOURS[n % len(GROUP_COLOURS)] for n, name in enumerate(levels)}


def _line_style(results: Results, result: Result, cell: Sequence[str]) -> dict[str, Any]:
    dashes = result.factors[0].levels.index(cell[0]) if len(cell) == 2 else 0
    return {
        "color": _colours(results, result.factors[-1].name).get(cell[-1], "black"),
        "linestyle": _LINE_STYLES[dashes % len(_LINE_STYLES)],
        "label": ", ".join(cell),
    }


def _panels(count: int, width: float, *, has_legend: bool = False) -> tuple[Figure, list[Axes]]:
    across, down = _LEFT + width + _RIGHT, _BELOW + _PANEL_HEIGHT + _ABOVE
    columns = min(count, max(1, int(_PAGE_WIDTH // across)))
    rows = -(-count // columns)
    figure = Figure(figsize=(columns * across + _LEGEND_WIDTH * has_legend, rows * down))
    corners = [(n % columns * across, (rows - 1 - n // columns) * down) for n in range(count)]
    return figure, [
        figure.add_axes(_share_of(figure, x + _LEFT, y + _BELOW, width, _PANEL_HEIGHT))
        for x, y in corners
    ]


def _share_of(figure: Figure, *box: float) -> tuple[float, float, float, float]:
    left, bottom, width, height = np.divide(box, np.tile(figure.get_size_inches(), 2))
    return left, bottom, width, height


def _label(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(x, **_FONT)
    axes.set_ylabel(fill(y, 34), **_FONT)
    axes.set_title(title, y=1, **_FONT)
    axes.tick_params(labelsize=_FONT["fontsize"])
    axes.spines[["top", "right"]].set_visible(False)


def _legend(figure: Figure, axes: Axes, title: str | None = None) -> None:
    handles, labels = axes.get_legend_handles_labels()
    corner = 1 - _LEGEND_WIDTH / figure.get_figwidth(), 1 - _ABOVE / figure.get_figheight()
    legend = figure.legend(
        handles,
        [fill(label, 16) for label in labels],
        title=title,
        loc="upper left",
        bbox_to_anchor=corner,
        frameon=False,
        borderaxespad=0,
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(**_FONT)
