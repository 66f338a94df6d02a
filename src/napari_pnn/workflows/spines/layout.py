"""The dendrites of one image, and which spines belong to which."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.spines.branching import Branch, branches
from napari_pnn.spines.centrelines import (
    NO_DENDRITE,
    WEIGHTS_APART,
    Assignment,
    Centreline,
    assign,
)
from napari_pnn.study.dendrites import Attachment, Dendrite, DendriteSettings, Soma
from napari_pnn.study.records import Image, Point, Position, Status
from napari_pnn.study.store import Study, require_spines
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.common.outcome import some_of

SHORTEST_UM = 1.0
WEIGHTS_OF_A_CLICK = np.array([0.1, 1, 1])
"""The plane in view says little about what is meant, except where two dendrites cross."""
_SHORTEST_PROPOSAL_UM = 3.0  # of what is left where it gives way
_FEWEST_SPINES_PER_UM = 0.03  # on a dendrite that nobody checked; one stray point is too few


@dataclass(frozen=True)
class Layout:
    image: Image
    dendrites: list[Dendrite]
    centrelines: list[Centreline]
    reach_um: float
    attachments: Mapping[int, int] = field(default_factory=dict)
    """By a point's id, the id of the dendrite that a person gave it to."""
    somata: Sequence[Soma] = ()
    bare: frozenset[int] = frozenset()
    """The ids of a complete image's dendrites that nobody checked, and that bear no spines.

    Such a fibre may be an axon. Completing the image says nothing about it.
    """

    @classmethod
    def of(cls, study: Study, image: Image) -> Self:
        """People's dendrites come first, so that a proposal gives way where they overlap it."""
        layout = cls(
            image,
            [],
            [],
            study.settings_for(DendriteSettings).spine_reach_um,
            {one.point_id: one.dendrite_id for one in study.records(Attachment, image)},
            study.records(Soma, image),
        )
        stored = study.records(Dendrite, image)
        for status in (Status.ACCEPTED, Status.PROPOSED):
            accepted = list(layout.centrelines)
            for dendrite in (one for one in stored if one.status == status):
                line = Centreline(dendrite.path * image.voxel_um, layout.centrelines, accepted)
                if status is Status.ACCEPTED or line.length_um >= _SHORTEST_PROPOSAL_UM:
                    layout.dendrites.append(dendrite)
                    layout.centrelines.append(line)
        if image.complete and any(one.status == Status.PROPOSED for one in layout.dendrites):
            spines = [p.position for p in study.points(image) if p.status == Status.ACCEPTED]
            return replace(layout, bare=layout._bare_fibres(spines))
        return layout

    def index(self, dendrite: Dendrite) -> int:
        """Its place in `dendrites` and `centrelines`."""
        return [one.id for one in self.dendrites].index(dendrite.id)

    def stored(self, dendrite: Dendrite) -> Dendrite:
        """The record in hand may be older than its row."""
        for stored in self.dendrites:
            if stored.id == dendrite.id:
                return stored
        raise InputError(f"Dendrite {dendrite.number} is no longer there.")

    def assign(
        self, positions: Sequence[Position] | np.ndarray, among: Sequence[int] | None = None
    ) -> Assignment:
        """By nearness alone. The assignment's `dendrite` counts through `dendrites`."""
        places_um = np.reshape(positions, (-1, 3)) * self.image.voxel_um
        numbers = range(len(self.dendrites)) if among is None else among
        found = assign(places_um, [self.centrelines[n] for n in numbers], self.reach_um)
        return replace(found, dendrite=np.array([*numbers, NO_DENDRITE])[found.dendrite])

    def assign_points(self, points: Sequence[Point]) -> Assignment:
        """As `assign`, but a person's choice holds, and a bare fibre takes no other's spines."""
        positions = [point.position for point in points]
        found = self.assign(positions)
        if self.bare:
            spiny = [n for n, one in enumerate(self.dendrites) if one.id not in self.bare]
            better = self.assign(positions, spiny)
            rows = better.dendrite != NO_DENDRITE
            found.dendrite[rows], found.foot[rows] = better.dendrite[rows], better.foot[rows]
        numbers = {dendrite.id: n for n, dendrite in enumerate(self.dendrites)}
        for row, point in enumerate(points):
            if (number := numbers.get(self.attachments.get(point.id, -1))) is not None:
                apart = self.centrelines[number].points - point.position * self.image.voxel_um
                found.dendrite[row] = number
                found.foot[row] = np.linalg.norm(apart * WEIGHTS_APART, axis=1).argmin()
        return found

    def nearest(
        self, position: Position, among: Sequence[int] | None = None, within_um: float = np.inf
    ) -> int:
        """The place of the dendrite that a click means, or `NO_DENDRITE`."""
        place = np.multiply(position, self.image.voxel_um)
        apart = {
            n: np.linalg.norm(
                (self.centrelines[n].points - place) * WEIGHTS_OF_A_CLICK, axis=1
            ).min()
            for n in (range(len(self.dendrites)) if among is None else among)
        }
        near = [n for n in apart if apart[n] <= within_um]
        return min(near, key=apart.__getitem__, default=NO_DENDRITE)

    def spines_on(self, dendrite: Dendrite, points: Sequence[Point]) -> list[Point]:
        own = [n for n, one in enumerate(self.dendrites) if one.id == dendrite.id]
        numbers = self.assign_points(points).dendrite.tolist()
        return [point for point, number in zip(points, numbers, strict=True) if number in own]

    @cached_property
    def branches(self) -> list[Branch | None]:
        """For each dendrite, its place in the tree of a marked soma."""
        places = np.reshape([(soma.z, soma.y, soma.x) for soma in self.somata], (-1, 3))
        return branches(self.centrelines, places * self.image.voxel_um)

    def is_complete(self, dendrite: Dendrite) -> bool:
        return bool(dendrite.complete or (self.image.complete and dendrite.id not in self.bare))

    def _bare_fibres(self, spines: Sequence[Position]) -> frozenset[int]:
        """Where a fibre crosses a dendrite, it is nearest to a few of that one's spines.

        So the spiniest dendrites choose first, and a proposal needs spines that none of them reach.
        """
        counts = Counter(self.assign(spines).dendrite.tolist())
        proposed = [n for n, one in enumerate(self.dendrites) if one.status == Status.PROPOSED]
        spiny = [n for n in range(len(self.dendrites)) if n not in proposed]
        left = np.reshape(spines, (-1, 3))[self.assign(spines, spiny).dendrite == NO_DENDRITE]
        bare = set()
        for number in sorted(proposed, key=lambda n: -counts[n]):
            is_own = self.assign(left, [number]).dendrite == number
            if is_own.sum() >= _FEWEST_SPINES_PER_UM * self.centrelines[number].length_um:
                left = left[~is_own]
            else:
                bare.add(self.dendrites[number].id)
        return frozenset(bare)


@dataclass(frozen=True)
class Census:
    """All that is counted in one image."""

    layout: Layout
    points: list[Point]
    """Accepted, rejected or undecided."""
    automatic: list[Position] | None
    """What the study's model found, whatever people made of it. None if it has not looked."""

    @classmethod
    def of(cls, study: Study, image: Image) -> Self:
        census = cls.on(Layout.of(study, image), study.points(image), study.settings.threshold)
        return replace(census, automatic=study.automatic_positions(image))

    @classmethod
    def on(cls, layout: Layout, points: Sequence[Point], threshold: float) -> Self:
        passed = [p for p in points if p.status != Status.PROPOSED or p.is_undecided(threshold)]
        return cls(layout, passed, None)

    @property
    def spines(self) -> list[Point]:
        return [point for point in self.points if point.status != Status.REJECTED]


def without_z_step(images: Sequence[Image]) -> list[Image]:
    return [image for image in images if image.planes > 1 and image.z_um is None]


def require_z_step(images: Sequence[Image]) -> None:
    if unknown := without_z_step(images):
        names = some_of([image.name for image in unknown], 3)
        raise MissingChoiceError(f"{names}: the z step is unknown, and lengths need it", "z_um")


def ready_to_measure(study: Study, images: Sequence[Image], z_um: float | None) -> list[Image]:
    """The images as now stored. `z_um` becomes the z step of those that have none."""
    require_spines(study)
    images = [study.image(image.id) for image in images]
    if z_um is None:
        require_z_step(images)
        return images
    calibrate(study, without_z_step(images), z_um=z_um)
    return [study.image(image.id) for image in images]
