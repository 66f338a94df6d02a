"""What the report says about a study's patterns. The Patterns page shows the same sections."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from napari_pnn.pnn import embedding, pattern_count
from napari_pnn.pnn.patterns import draw_representatives
from napari_pnn.progress import Progress, silent
from napari_pnn.report import figures, pattern_plots
from napari_pnn.report.blocks import Block, Gallery, Paragraph, Plot, Section, Table
from napari_pnn.report.findings import share_measures
from napari_pnn.report.wording import MISSING, number
from napari_pnn.stats.design import Design
from napari_pnn.stats.groups import group_names
from napari_pnn.stats.results import MOST_LEVELS, analyse
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.describing import Net, crop_pixels
from napari_pnn.workflows.nets.exploring import Exploration, map_nets, score_pattern_counts
from napari_pnn.workflows.nets.mesh import LABELS, in_words
from napari_pnn.workflows.nets.patterns import Clustering
from napari_pnn.workflows.nets.vocabulary import fit_of_vocabulary

_MOST_PATTERNS_SHOWN = 12


def pattern_sections(study: Study, nets: Sequence[Net], clustering: Clustering) -> list[Section]:
    """`nets` and `clustering` are what `cluster_nets` returns."""
    exploration = Exploration.of(study, nets, clustering)
    return [
        _representatives_section(study, nets, exploration),
        _map_section(study, exploration),
        *group_sections(exploration),
        *count_sections(exploration),
    ]


def group_sections(exploration: Exploration, *, progress: Progress = silent) -> list[Section]:
    """Mean HND and pattern shares, by group and animal."""
    shares, hnds = exploration.shares_by_animal(), exploration.hnd_by_animal()
    settings, count = exploration.settings, exploration.clustering.count
    caption = "Dots are animals, and bars the means of animals."
    blocks: list[Block] = []
    if 0 < len(group_names(shares)) <= MOST_LEVELS:
        labels = {f"pattern_{n}": f"Pattern {n}" for n in range(1, count + 1)}
        parts = analyse(share_measures(shares, labels, "Patterns"), Design(), with_tests=False)
        figure = figures.shares(parts.results, "Share of nets")
        blocks.append(Plot("pattern shares", "Pattern shares: the means of animals.", figure))
    else:
        advice = f"Name animals and 1 to {MOST_LEVELS} groups in the Study dock to see shares."
        blocks.append(Paragraph(advice))
    if hnds.group.nunique() <= MOST_LEVELS:
        figure = pattern_plots.hnd_figure(
            hnds, exploration.hnds.shape[1:], settings.working_pixel_um, settings.reach_px
        )
        blocks.append(Plot("mean hnd", f"Mean HND by group. {caption}", figure))
    blocks += [
        Table("pattern shares by animal", "Pattern shares of each animal", shares, is_folded=True),
        Table("hnd by animal", "Mean HND of each animal", hnds, is_folded=True),
    ]
    return [Section("Patterns by group", blocks)]


def count_sections(exploration: Exploration, *, progress: Progress = silent) -> list[Section]:
    """Silhouette and stability for each number of patterns."""
    title, current = "The number of patterns", exploration.clustering.count
    if not (scores := score_pattern_counts(exploration, progress=progress)):
        return [Section(title, [Paragraph("Evaluating it needs at least 8 nets that differ.")])]
    best = pattern_count.best_supported(scores)
    verdict = (
        f"Of the stable numbers of patterns, {best} has the highest silhouette."
        if best
        else "No number of patterns is stable: the nets may be too few, or vary only by degrees."
    )
    caption = (
        "Silhouette: how distinct the patterns are, up to 1. Stability: how well patterns found in "
        "two random halves of the nets agree (adjusted Rand index, mean and SD); from the dotted "
        "line up they count as stable."
    )
    if len(exploration.nets) > pattern_count.MOST_NETS:
        caption += f" From a random {pattern_count.MOST_NETS:,} nets."
    advice = "Choose by these measures, not by the result of a comparison of groups."
    blocks: list[Block] = [
        Paragraph(f"{verdict} This study uses {current}. {advice}"),
        Plot("number of patterns", caption, pattern_plots.count_figure(scores, current)),
        Table("number of patterns", "The same as numbers", pd.DataFrame(scores), is_folded=True),
    ]
    return [Section(title, blocks)]


def _representatives_section(
    study: Study, nets: Sequence[Net], exploration: Exploration
) -> Section:
    clustering, patterns = exploration.clustering, exploration.nets.pattern.to_numpy()
    rows = draw_representatives(exploration.descriptors, patterns, seed=exploration.settings.seed)
    introduction = (
        "Patterns are numbered from the fewest keypoints to the most. Typical nets are drawn at "
        "random, favouring the densest part of each pattern, and shown at one scale of brightness."
    )
    blocks: list[Block] = [Paragraph(introduction)]
    if borrowed := fit_of_vocabulary(study, exploration.descriptors):
        blocks.append(Paragraph(borrowed))
    medians = dict(exploration.mesh_by_pattern().iterrows())
    blocks.append(_mesh_table(exploration))
    for pattern in np.unique(patterns)[:_MOST_PATTERNS_SHOWN]:
        typical = [nets[row] for row in rows[patterns[rows] == pattern]]
        size = counted(int((patterns == pattern).sum()), "net")
        caption = f"Pattern {pattern}: {len(typical)} of {size}"
        if words := in_words(medians[pattern]):
            caption += f". Medians: {words}"
        blocks.append(Gallery(caption, crop_pixels(study, typical), clustering.display_range))
    listing = exploration.nets.iloc[rows].drop(columns="image_id")
    blocks.append(Table("representatives", "The typical nets, in order", listing, is_folded=True))
    return Section("Patterns", blocks)


def _mesh_table(exploration: Exploration) -> Table:
    low, medians, high = map(exploration.mesh_by_pattern, (0.25, 0.5, 0.75))
    ranges = medians.map(number) + " (" + low.map(number) + "–" + high.map(number) + ")"
    shown = ranges.where(medians.notna(), MISSING).rename(columns=LABELS).reset_index()
    caption = "The mesh of each pattern: the median of its nets, with the interquartile range."
    return Table("mesh by pattern", caption, medians.reset_index(), shown)


def _map_section(study: Study, exploration: Exploration) -> Section:
    places = map_nets(study, exploration)
    caption = (
        "Each dot is a net, placed by t-SNE so that nets with a similar HND lie together. "
        "The axes, and distances between clusters, mean nothing."
    )
    if len(places) > embedding.MOST_FITTED:
        caption += (
            f" A random {embedding.MOST_FITTED:,} were laid out, and the rest put among them."
        )
    table = exploration.nets.drop(columns="image_id").assign(map_x=places[:, 0], map_y=places[:, 1])
    blocks: list[Block] = [
        Plot("map", caption, pattern_plots.map_figure(exploration.nets, places)),
        Table("map", "Each net's place on the map", table, is_folded=True),
    ]
    return Section("Map of the nets", blocks)
