"""What people have decided on each image. Whatever they have not decided is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from skimage.measure import points_in_poly

from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.slabs import plane_spacing
from napari_pnn.study.cache import digest
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Image, Kind, Point, Shape, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.points.review import undecided
from napari_pnn.workflows.points.shapes import mask_of
from napari_pnn.workflows.spines.layout import Layout

COMPLETE_REGION = "complete region"
"""The role of a shape in which the accepted points are all there are."""


@dataclass(frozen=True)
class Target:
    """What a study's points mark, and how near to one a detection must be to have found it."""

    noun: str
    radius_um: float
    radius_z_um: float


TARGETS = {Kind.SPINES: Target("spine", 0.8, 2.0), Kind.FIELDS: Target("net", 10.0, 10.0)}


@dataclass(frozen=True)
class Region:
    """A drawn outline, and the planes on which it has been reviewed."""

    shape: Shape
    first_plane: int
    last_plane: int

    def holds(self, zyx: np.ndarray) -> np.ndarray:
        planes = zyx[:, 0].round()
        in_depth = (planes >= self.first_plane) & (planes <= self.last_plane)
        return in_depth & points_in_poly(zyx[:, 1:], self.shape.outline)


@dataclass(frozen=True, eq=False)
class Lesson:
    """Points are (n, 3) rows of z, y, x in pixels."""

    image: Image
    accepted: np.ndarray
    rejected: np.ndarray
    excluded: np.ndarray
    """Accepted, but left out of analyses: neither right nor wrong to find."""
    regions: Sequence[Region]
    layout: Layout | None = None
    """The image's dendrites, if any of them is marked complete."""

    @property
    def key(self) -> str:
        """The same for the same pixels, under any name."""
        return digest(self.image.pixel_identity)

    @property
    def decisions(self) -> int:
        return len(self.accepted) + len(self.rejected)

    @property
    def has_complete_part(self) -> bool:
        return bool(self.image.complete or self.regions or self.layout)

    @cached_property
    def complete_labels(self) -> int:
        return int(self.is_complete_at(self.accepted).sum())

    def is_complete_at(self, zyx: np.ndarray) -> np.ndarray:
        inside = np.full(len(zyx), bool(self.image.complete))
        for region in self.regions:
            inside |= region.holds(zyx)
        if self.layout:
            inside |= self.layout.is_complete_at(zyx)
        return inside

    def labelled(self, stack: np.ndarray) -> LabelledImage:
        image = self.image
        return LabelledImage(
            stack,
            image.pixel_um,
            image.z_um,
            positives=self.accepted,
            negatives=self.rejected,
            doubtful=self.excluded,
            complete=bool(image.complete) or (self.has_complete_part and self._mask()),
            # Every decision is seen about as often, and a complete but empty image is still seen.
            weight=self.decisions + 5,
        )

    def _mask(self) -> np.ndarray:
        image = self.image
        mask = np.zeros((image.planes, image.height, image.width), bool)
        for region in self.regions:
            mask[region.first_plane : region.last_plane + 1] |= mask_of([region.shape], image)
        if self.layout:
            mask |= self.layout.complete_mask()
        return mask


def lessons_of(study: Study) -> list[Lesson]:
    """One for each image on which anything has been decided."""
    with study.snapshot():
        lessons = [_lesson(study, image) for image in study.images()]
    return [lesson for lesson in lessons if lesson.decisions or lesson.has_complete_part]


def undecided_in_regions(study: Study, image: Image) -> list[Point]:
    """The proposals that a drawn region declares wrong, unless somebody accepts them."""
    if image.complete or not study.shapes(COMPLETE_REGION, image):
        return []
    waiting = undecided(study, image)
    inside = replace(_lesson(study, image), layout=None).is_complete_at(_positions(waiting))
    return [point for point, is_inside in zip(waiting, inside, strict=True) if is_inside]


def _lesson(study: Study, image: Image) -> Lesson:
    points = study.points(image)
    accepted = [point for point in points if point.status == Status.ACCEPTED]
    decided = _positions([point for point in points if point.status != Status.PROPOSED])
    reach_um = TARGETS[study.kind].radius_z_um
    has_complete_dendrite = any(dendrite.complete for dendrite in study.records(Dendrite, image))
    return Lesson(
        image,
        accepted=_positions([point for point in accepted if not point.excluded]),
        rejected=_positions([point for point in points if point.status == Status.REJECTED]),
        excluded=_positions([point for point in accepted if point.excluded]),
        regions=[
            _region(shape, image, decided, reach_um)
            for shape in study.shapes(COMPLETE_REGION, image)
        ],
        layout=Layout.of(study, image) if has_complete_dendrite else None,
    )


def _positions(points: Sequence[Point]) -> np.ndarray:
    return np.array([point.position for point in points], float).reshape(-1, 3)


def _region(shape: Shape, image: Image, decided: np.ndarray, reach_um: float) -> Region:
    """Whoever outlines one dendrite has not reviewed others that cross far above or below it."""
    depths = decided[points_in_poly(decided[:, 1:], shape.outline), 0]
    if not len(depths):
        return Region(shape, 0, image.planes - 1)
    reach = max(1, reach_um / plane_spacing(image.pixel_um, image.z_um))
    return Region(shape, image.plane_at(depths.min() - reach), image.plane_at(depths.max() + reach))
