"""The methods paragraph, from what was really run."""

from collections.abc import Iterator
from importlib.metadata import version

from napari_pnn.pnn.grid_search import FOLDS_BEYOND, MOST_TO_LEAVE_ONE_OUT
from napari_pnn.report import comparison
from napari_pnn.report.wording import listed, number
from napari_pnn.stats.groups import group_names, named
from napari_pnn.study.records import Origin
from napari_pnn.workflows.common.outcome import counted
from napari_pnn.workflows.nets.analysis.findings import Findings
from napari_pnn.workflows.nets.analysis.results import HND, NetAnalysis, Rows


def methods_paragraph(found: Findings, excluded: int) -> str:
    analysis = found.analysis
    sentences = [*_describing(found, excluded), *_classifying(analysis)]
    if analysis.tests:
        sentences.append(comparison.METHODS)
    if analysis.by:
        sentences.append(f"The analysis was also run separately by {analysis.by}.")
    software = f"napari-pnn {version('napari-pnn')}"
    return " ".join([*sentences, f"All was done in {software} (seed {analysis.settings['seed']})."])


def _describing(found: Findings, excluded: int) -> Iterator[str]:
    s, nets = found.analysis.settings, found.net_table
    in_group = named(nets).groupby("group")["animal"].nunique()
    animals = [f"{counted(in_group[name], 'animal')} in {name}" for name in group_names(nets)]
    yield (
        f"We analysed {counted(len(nets), 'perineuronal net')}"
        + (f" from {listed(animals)}" if animals else "")
        + (f", after excluding {excluded:,}." if excluded else ".")
    )
    if proposed := sum(net.point.origin == Origin.MODEL for net in found.nets):
        yield f"Of these, {proposed:,} were proposed by a detector and accepted on review."
    plane = {None: "a single plane", "max": "a maximum projection", "mean": "a mean projection"}
    yield (
        f"Each was taken from {plane[s['projection']]} at {number(s['working_pixel_um'])} µm a "
        f"pixel, in a crop of up to {number(s['crop_um'])} µm, on a scale of 0–255 set by the "
        "bit depth, with no normalisation by image."
    )
    yield (
        f"Difference-of-Gaussians keypoints (peak threshold {s['peak']:g}, edge threshold "
        f"{s['edge']:g}) were described by histograms of nearest distances (HND; "
        f"{s['neighbours']} neighbours, {s['bins']} bins up to "
        f"{number(s['reach_px'] * s['working_pixel_um'])} µm), "
        f"{'divided by their sum' if s['normalise'] else 'as raw counts'}."
    )
    if s["vocabulary"] and nets["pattern"].notna().any():
        count = len(s["vocabulary"]["centres"])
        yield f"Each net was given the nearest of {count} patterns fitted to another cohort."
    elif nets["pattern"].notna().any():
        yield f"Nets were sorted into {counted(s['patterns'], 'pattern')} by k-means."
    yield "WFA intensity was the mean within a net's outline less that of its background."


def _classifying(analysis: NetAnalysis) -> Iterator[str]:
    result, s = analysis.whole, analysis.settings
    if result.reason:
        return
    yield (
        f"To tell {' from '.join(result.groups)}, each animal was described by the "
        f"{'counts' if s['bag_of_counts'] else 'shares'} of its nets"
        + (f" (at most {result.most_nets}, drawn at random)" if result.most_nets else "")
        + f" in L = {_sizes(result.scores)} k-means patterns, and classified by an RBF support "
        f"vector machine{' with balanced class weights' if s['balanced_classes'] else ''}, "
        f"leaving one animal out, in {counted(s['classifier_repeats'], 'repeat')}."
    )
    is_small = sum(result.animals) - 1 <= MOST_TO_LEAVE_ONE_OUT
    yield (
        "The patterns, C (1e-8 to 1e8) and γ (1e-4 to 1e4) were chosen without the test animal, "
        f"the last two by {'leave-one-out' if is_small else f'stratified {FOLDS_BEYOND}-fold'} "
        "validation, with ties going to the smallest C and then the smallest γ. The same was "
        "done with each animal's mean WFA intensity alone, and its mean keypoint count alone."
    )
    if result.p_values:
        shuffles = (
            f"all {result.labellings}" if result.is_exact else f"{result.labellings - 1} random"
        )
        yield (
            "The best balanced accuracy over L in the first repeat was compared with that of "
            f"{shuffles} labellings of the animals."
        )
    if result.further_calls:
        groups = listed(dict.fromkeys(call["group"] for call in result.further_calls))
        yield (
            f"The animals of {groups} were predicted by models trained on both groups, for "
            f"L = {_sizes(result.further_calls)}."
        )


def _sizes(rows: Rows) -> str:
    return listed(sorted({row["patterns"] for row in rows if row["features"] == HND}))
