"""Spot checks of spines, whose units are stretches of dendrite."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from napari_pnn.progress import Progress, silent, track
from napari_pnn.spines.centrelines import NO_DENDRITE, Assignment
from napari_pnn.stats.design import Design
from napari_pnn.study.records import Image, Point
from napari_pnn.study.store import Study
from napari_pnn.workflows.points.spot_checks import Piece, SpotChecks, Unit, survey
from napari_pnn.workflows.results.comparing import last_design
from napari_pnn.workflows.spines.layout import SHORTEST_UM, Census, Layout, require_z_step
from napari_pnn.workflows.spines.tables import dendrite_table, density_measure

STRETCH_UM = 10.0


@dataclass(frozen=True)
class Stretch(Unit):
    dendrite_id: int
    along_um: tuple[float, float]


class Stretches:
    """An image's dendrites, each cut into equal stretches."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._at: list[np.ndarray] = []  # for each dendrite's each node, its stretch's number
        self.lengths_um: dict[Stretch, float] = {}
        self._by_number: dict[tuple[int, int], Stretch] = {}
        for n, (dendrite, line) in enumerate(
            zip(layout.dendrites, layout.centrelines, strict=True)
        ):
            count = max(1, round(line.along_um[-1] / STRETCH_UM))
            edges = np.linspace(0, line.along_um[-1], count + 1)
            self._at.append(np.searchsorted(edges[1:-1], line.along_um))
            if line.length_um < SHORTEST_UM or dendrite.id in layout.bare:
                continue
            lengths = np.bincount(self._at[n][1:], np.diff(line.along_um) * line.is_own[1:], count)
            shape = Unit.key_of(layout.image, dendrite.legs, count)
            for k in np.flatnonzero(lengths).tolist():
                key, along = Unit.key_of(layout.image, shape, k), (edges[k], edges[k + 1])
                stretch = self._by_number[n, k] = Stretch(layout.image.id, key, dendrite.id, along)
                self.lengths_um[stretch] = lengths[k]

    def points_on(self, stretch: Unit, points: Sequence[Point]) -> list[Point]:
        where = self._stretches_of(self._layout.assign_points(points))
        return [point for point, own in zip(points, where, strict=True) if own == stretch]

    def pieces(self, proposals: np.ndarray, points: Sequence[Point]) -> Iterator[Piece]:
        layout = self._layout
        found: dict[Stretch | None, float] = defaultdict(float)
        where = self._stretches_of(layout.assign(proposals[:, :3]))
        for own, weight in zip(where, proposals[:, 3].tolist(), strict=True):
            found[own] += weight
        counts = Counter(
            self._stretches_of(layout.assign_points([p for p in points if p.is_counted]))
        )
        for (n, _), stretch in self._by_number.items():
            dendrite, size = layout.dendrites[n], self.lengths_um[stretch]
            is_complete = layout.is_complete(dendrite)
            yield Piece(
                stretch, dendrite.number, size, found[stretch], counts[stretch], is_complete
            )

    def _stretches_of(self, where: Assignment) -> list[Stretch | None]:
        return [
            None if n == NO_DENDRITE else self._by_number.get((n, int(self._at[n][foot])))
            for n, foot in zip(where.dendrite.tolist(), where.foot.tolist(), strict=True)
        ]


def spine_spot_checks(
    study: Study,
    dendrites: pd.DataFrame | None = None,
    design: Design | None = None,
    *,
    progress: Progress = silent,
) -> SpotChecks:
    """As they stand, by default in the design of the latest analysis. No pixel is read."""
    if dendrites is None:
        require_z_step(images := study.images())
        censuses = [Census.of(study, image) for image in track(images, progress, "Counting")]
        dendrites = dendrite_table(censuses)
    density, cut = density_measure(dendrites, "automatic"), partial(_cut, study)
    return survey(study, density, "dendrite", cut, design or last_design(study), "stretch")


def _cut(study: Study, image: Image, proposals: np.ndarray) -> Iterator[Piece]:
    return Stretches(Layout.of(study, image)).pieces(proposals, study.decided_points(image))
