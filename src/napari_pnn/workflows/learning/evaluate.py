"""Checking a model: how well it finds what people have accepted, and pictures of what it sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path

import numpy as np
import pandas as pd
from skimage.util import montage

from napari_pnn.calibration import check_size
from napari_pnn.detector.card import read_card
from napari_pnn.detector.scoring import (
    Curve,
    Figures,
    Matching,
    Reach,
    figures,
    pooled,
    precision_recall,
)
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, silent
from napari_pnn.study.records import Image, Role
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import load_stack
from napari_pnn.workflows.common.columns import POSITION_COLUMNS, position_columns
from napari_pnn.workflows.common.outcome import counted, require_some
from napari_pnn.workflows.learning.reviewed_images import (
    ENOUGH_LABELS,
    ReviewedImage,
    noun_of,
    reach_of,
    reviewed_images,
)
from napari_pnn.workflows.learning.teach import seen_by
from napari_pnn.workflows.points.detection import detect_images
from napari_pnn.workflows.points.models import find_model, rule_of


@dataclass(frozen=True)
class Evaluation:
    model: str
    threshold: float
    noun: str
    reach: Reach
    matchings: Mapping[ReviewedImage, Matching]
    seen: set[str]
    """The keys of the images that the model was trained on."""
    has_learned_here: bool = False
    """Whether its rule was learned from this study's decisions."""
    problems: Sequence[str] = ()

    @property
    def figures(self) -> Figures | None:
        """Where labels are complete; None if that is nowhere."""
        complete = [
            m.where_complete for each, m in self.matchings.items() if each.has_complete_part
        ]
        return figures(pooled(complete), self.threshold) if complete else None

    @property
    def curve(self) -> Curve:
        return precision_recall(pooled([m.where_complete for m in self.matchings.values()]))

    @property
    def summary(self) -> str:
        noun, labels = self.noun, sum(each.complete_labels for each in self.matchings)
        known = pooled([matching.where_known for matching in self.matchings.values()])
        lines = [
            f"“{self.model}” at threshold {self.threshold:.2f}; "
            f"the matching distance is {self.reach.radius_um:g} µm."
        ]
        if complete := self.figures:
            images = counted(sum(each.has_complete_part for each in self.matchings), "image")
            lines += [
                f"Where labels are complete ({counted(labels, noun)} in {images}): "
                f"precision {complete.precision:.3f}, recall {complete.recall:.3f}, "
                f"F1 {complete.f1:.3f}, AP {complete.ap:.3f}, {_position_error(complete)}."
            ]
            lines += [f"That is too few {noun}s to rely on."] * (labels < ENOUGH_LABELS)
        else:
            lines += ["Precision, F1 and AP are unknown until an image, or a part, is complete."]
        if known.labels > labels:
            overall = figures(known, self.threshold)
            lines += [
                f"Of all {counted(known.labels, f'accepted {noun}')}: "
                f"recall {overall.recall:.3f}, {_position_error(overall)}."
            ]
        unseen = {each: m for each, m in self.matchings.items() if each.key not in self.seen}
        if trained := len(self.matchings) - len(unseen):
            lines += [
                f"It was trained on {trained} of these images, so the figures are optimistic."
            ]
            if fair := replace(self, matchings=unseen).figures:
                lines[-1] += f" On the others, F1 is {fair.f1:.3f}."
        if self.has_learned_here:
            lines += ["Its rule was learned from these decisions, so the figures are optimistic."]
        return "\n".join(lines)

    def curve_table(self) -> pd.DataFrame:
        curve = self.curve
        return pd.DataFrame(
            {"threshold": curve.thresholds, "precision": curve.precision, "recall": curve.recall}
        )

    def mistakes_table(self) -> pd.DataFrame:
        rows = [
            {**position_columns(each.image, (z, y, x)), "mistake": mistake}
            for each, matching in self.matchings.items()
            for mistake, find in (("miss", matching.misses), ("false alarm", matching.false_alarms))
            for z, y, x in find(self.threshold).tolist()
        ]
        return pd.DataFrame(rows, columns=[*POSITION_COLUMNS, "mistake"])


def evaluate_model(
    study: Study,
    model: str | Path | None = None,
    *,
    radius_um: float | None = None,
    role: Role = Role.PRIMARY,
    progress: Progress = silent,
) -> Evaluation:
    """Run a model, by default the study's, on every reviewed image. The study does not change."""
    folder, noun = find_model(model, study, role), noun_of(study.kind, role)
    rule, reach = rule_of(study, folder, role), reach_of(study.kind)
    if radius_um is not None:
        check_size("radius", radius_um)
        reach = replace(reach, radius_um=radius_um)
    reviewed = {each.image.id: each for each in reviewed_images(study, role)}
    if not any(each.accepted for each in reviewed.values()):
        raise InputError(f"{study.folder}: no accepted {noun}s to test on; review first")
    progress(0, "Loading the model")
    problems: list[str] = []
    images = [each.image for each in reviewed.values()]
    found = {
        i.id: replace(d, shafts=None)
        for i, d in detect_images(study, folder, images, role, problems, progress)
    }
    matchings = {
        each: each.matching(found[number], rule, reach)
        for number, each in reviewed.items()
        if number in found
    }
    require_some(len(matchings), problems)
    card = read_card(folder)
    seen, has_learned = seen_by(study, card.digest), list(rule.learned) != card.learned
    return Evaluation(
        card.name, rule.threshold, noun, reach, matchings, seen, has_learned, problems
    )


def model_scores(
    study: Study, image: Image, model: str | Path | None = None, *, progress: Progress = silent
) -> tuple[np.ndarray, int]:
    """The score on every plane at every nth pixel, and that n. The model sees no finer."""
    progress(0, "Loading the model")
    from napari_pnn.detector.model import load_model
    from napari_pnn.detector.prediction import score_map

    loaded, stack = load_model(find_model(model, study)), load_stack(study, image)
    scores = score_map(loaded, stack, image.pixel_um, image.z_um, progress=progress)
    every = max(1, round(loaded.card.pixel_um / image.pixel_um))
    return scores[:, ::every, ::every].astype(np.float16), every


def model_filters(
    study: Study, model: str | Path | None = None, *, progress: Progress = silent
) -> np.ndarray:
    """The first layer's filters as one picture. In each tile, the planes seen lie side by side."""
    progress(0, "Loading the model")
    from napari_pnn.detector.model import first_layer_filters, load_model

    filters = first_layer_filters(load_model(find_model(model, study)))
    side_by_side = np.stack([np.hstack(list(planes)) for planes in filters])
    columns = 4 if filters.shape[1] > 1 else 8
    grid = -(-len(filters) // columns), columns
    return montage(side_by_side, fill=-np.abs(filters).max(), padding_width=1, grid_shape=grid)


def _position_error(result: Figures) -> str:
    return (
        "no true positives"
        if isnan(result.error_um)
        else f"position error {result.error_um:.2f} µm"
    )
