"""Accuracy beside its baselines, and confusion matrices."""

from collections.abc import Sequence
from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from napari_pnn.report.figures import GROUP_COLOURS

_BASELINE_GREY = "#9aa4b1"
_MATRICES_PER_ROW = 3


def accuracy_plot(scores: pd.DataFrame, animals: Sequence[int]) -> Figure:
    """`scores` has features, patterns (missing for a baseline), accuracy, lowest and highest."""
    figure = Figure(figsize=(6.5, 1.0 + 0.33 * len(scores)), layout="constrained")
    axes = figure.add_subplot()
    is_baseline, accuracy = scores["patterns"].isna(), scores["accuracy"]
    labels = scores["features"] + (", L = " + scores["patterns"].astype(str)).mask(
        is_baseline, " alone"
    )
    colours = [_BASELINE_GREY if each else GROUP_COLOURS[0] for each in is_baseline]
    axes.barh(labels, accuracy, 0.62, color=colours)
    axes.hlines(range(len(scores)), scores["lowest"], scores["highest"], "black", linewidth=1.5)
    chance = max(animals) / sum(animals)
    axes.axvline(chance, color="black", linestyle=":", linewidth=1)
    axes.text(
        chance,
        1,
        "chance",
        transform=axes.get_xaxis_transform(),
        ha="center",
        va="bottom",
        size=8,
    )
    axes.set(xlim=(0, 1), xlabel="Animals classified correctly")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def confusion_plot(confusion: pd.DataFrame, groups: Sequence[str]) -> Figure:
    """`confusion` has a model's name, a true group and two counts in its first four columns."""
    models = list(confusion.groupby(confusion.iloc[:, 0], sort=False))
    rows, names = -(-len(models) // _MATRICES_PER_ROW), [fill(group, 12) for group in groups]
    figure = Figure(figsize=(7.5, 0.5 + 1.9 * rows), layout="constrained")
    for place, (title, part) in enumerate(models):
        axes = figure.add_subplot(rows, _MATRICES_PER_ROW, place + 1)
        counts = part.set_index(part.columns[1]).loc[list(groups)].iloc[:, 1:3].to_numpy(int)
        shares = counts / counts.sum(axis=1, keepdims=True)
        axes.pcolormesh([0, 1], [0, 1], shares, cmap="Blues", vmin=0, vmax=1.15)
        for true, called in ((0, 0), (0, 1), (1, 0), (1, 1)):
            share = shares[true, called]
            text, colour = (
                f"{counts[true, called]}\n{share:.0%}",
                "white" if share > 0.65 else "black",
            )
            axes.text(called, true, text, ha="center", va="center", color=colour, size=9)
        axes.set_title(str(title), size=10)
        axes.set_xticks([0, 1], names, parse_math=False, size=9)
        axes.set_yticks([0, 1], names, parse_math=False, size=9)
        axes.tick_params(length=0, labelleft=place % _MATRICES_PER_ROW == 0)
        axes.invert_yaxis()
    figure.supxlabel("Called", size=10)
    figure.supylabel("True group", size=10)
    return figure
