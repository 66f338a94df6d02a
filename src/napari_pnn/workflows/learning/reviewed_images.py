"""What people have decided on each image. Whatever they have not decided is unknown."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from skimage.measure import points_in_poly

from napari_pnn.detector.detections import Detections
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.rescoring import rescore
from napari_pnn.detector.scoring import SPINE_REACH, Labels, Matching, Reach
from napari_pnn.spines.centrelines import WEIGHTS_APART, Centreline, assign, is_near
from napari_pnn.study.cache import digest
from napari_pnn.study.dendrites import Dendrite, DendriteSettings
from napari_pnn.study.records import Image, Kind, Point, Role, Shape, Status
from napari_pnn.study.settings import Rule
from napari_pnn.study.store import Study
from napari_pnn.workflows.points.review import undecided
from napari_pnn.workflows.points.shapes import mask_of

COMPLETE_REGION = "complete region"
"""The role of a shape in which the accepted points are all there are."""
ENOUGH_LABELS = 20
"""Fewer points than this, where labels are complete, say too little about a model."""
_NET_REACH = Reach(10.0, 10.0)
_MASK_STEP_UM = 0.25


def reach_of(kind: Kind) -> Reach:
    return SPINE_REACH if kind is Kind.SPINES else _NET_REACH


def noun_of(kind: Kind, role: Role = Role.PRIMARY) -> str:
    return "cell" if role == Role.CELL else "spine" if kind is Kind.SPINES else "net"


@dataclass(frozen=True)
class Region:
    """A drawn outline, and the planes on which it has been reviewed."""

    shape: Shape
    first_plane: int
    last_plane: int

    @classmethod
    def of(cls, shape: Shape, image: Image, decided: np.ndarray, reach: Reach) -> Self:
        """Whoever outlines one dendrite has not reviewed others that cross far above or below."""
        depths = decided[points_in_poly(decided[:, 1:], shape.outline), 0]
        if not len(depths):
            return cls(shape, 0, image.planes - 1)
        more = max(1, reach.depth_um / image.voxel_um[0])
        return cls(shape, image.plane_at(depths.min() - more), image.plane_at(depths.max() + more))

    def holds(self, zyx: np.ndarray) -> np.ndarray:
        planes = zyx[:, 0].round()
        in_depth = (planes >= self.first_plane) & (planes <= self.last_plane)
        return in_depth & points_in_poly(zyx[:, 1:], self.shape.outline)

    def paint(self, mask: np.ndarray, image: Image) -> None:
        mask[self.first_plane : self.last_plane + 1] |= mask_of([self.shape], image)


@dataclass(frozen=True)
class CompleteDendrites:
    """All that is nearer to a complete dendrite than to any other, and within a spine's reach."""

    centrelines: Sequence[Centreline]
    complete: Sequence[int]
    voxel_um: np.ndarray
    reach_um: float

    @classmethod
    def of(cls, study: Study, image: Image) -> Self | None:
        dendrites = [d for d in study.records(Dendrite, image) if d.status != Status.REJECTED]
        if not (complete := [n for n, dendrite in enumerate(dendrites) if dendrite.complete]):
            return None
        lines = [Centreline(dendrite.path * image.voxel_um) for dendrite in dendrites]
        reach_um = study.settings_for(DendriteSettings).spine_reach_um
        return cls(lines, complete, image.voxel_um, reach_um)

    def holds(self, zyx: np.ndarray) -> np.ndarray:
        nearest = assign(zyx * self.voxel_um, self.centrelines, self.reach_um).dendrite
        return np.isin(nearest, self.complete)

    def paint(self, mask: np.ndarray, image: Image) -> None:
        size = np.array([image.height, image.width])
        coarse = np.ceil(size * min(image.pixel_um / _MASK_STEP_UM, 1)).astype(int)
        grid = np.indices((1, *coarse), float).reshape(3, -1).T
        grid[:, 1:] = (grid[:, 1:] + 0.5) * size / coarse - 0.5
        lines = [self.centrelines[number].points for number in self.complete]
        beside = is_near(grid * self.voxel_um, [line * (0, 1, 1) for line in lines], self.reach_um)
        depths = np.vstack(lines)[:, 0]
        for z in range(image.planes):
            if np.abs(depths - z * self.voxel_um[0]).min() * WEIGHTS_APART[0] <= self.reach_um:
                plane = np.zeros(len(grid), np.uint8)
                plane[beside] = self.holds(np.add(grid[beside], (z, 0, 0)))
                mask[z] |= cv2.resize(plane.reshape(coarse), mask.shape[:0:-1]) > 0


@dataclass(frozen=True, eq=False)
class ReviewedImage:
    image: Image
    """In the channel that shows its points."""
    points: Sequence[Point]
    """Those that a person has accepted or rejected."""
    complete_parts: Sequence[Region | CompleteDendrites] = ()

    @property
    def key(self) -> str:
        """The same for the same pixels, under any name."""
        return digest(self.image.pixel_identity)

    @property
    def place(self) -> Hashable:
        """The same spines on another day, or at another time, would only test a model's memory."""
        return self.image.site or (self.image.fingerprint, self.image.series)

    @cached_property
    def labels(self) -> Labels:
        rejected = [point for point in self.points if point.status == Status.REJECTED]
        excluded = [p for p in self.points if p.status == Status.ACCEPTED and p.excluded]
        return Labels(
            accepted=_positions([point for point in self.points if point.is_counted]),
            rejected=_positions(rejected),
            doubtful=_positions(excluded),
            voxel_um=self.image.voxel_um,
            is_complete_at=self.is_complete_at,
        )

    @property
    def accepted(self) -> int:
        return len(self.labels.accepted)

    @property
    def rejected(self) -> int:
        return len(self.labels.rejected)

    @property
    def decisions(self) -> int:
        return self.accepted + self.rejected

    @property
    def has_complete_part(self) -> bool:
        return bool(self.image.complete or self.complete_parts)

    @cached_property
    def complete_labels(self) -> int:
        return int(self.is_complete_at(self.labels.accepted).sum())

    def is_complete_at(self, zyx: np.ndarray) -> np.ndarray:
        inside = np.full(len(zyx), bool(self.image.complete))
        for part in self.complete_parts:
            inside |= part.holds(zyx)
        return inside

    def matching(self, found: Detections, rule: Rule, reach: Reach) -> Matching:
        """What becomes of a network's detections under a rule, whatever its threshold."""
        scores = rescore(found.scores, found.features, rule.learned)
        counts = rule.over_shaft | ~found.over_shaft
        return Matching(found.zyx[counts], scores[counts], self.labels, reach)

    def for_training(self, stack: np.ndarray) -> LabelledImage:
        image, labels = self.image, self.labels
        return LabelledImage(
            stack,
            image.pixel_um,
            image.z_um,
            positives=labels.accepted,
            negatives=labels.rejected,
            doubtful=labels.doubtful,
            complete=bool(image.complete) or (self.has_complete_part and self._mask()),
            # Every decision is seen about as often, and a complete but empty image is still seen.
            weight=self.decisions + 5,
        )

    def _mask(self) -> np.ndarray:
        mask = np.zeros((self.image.planes, self.image.height, self.image.width), bool)
        for part in self.complete_parts:
            part.paint(mask, self.image)
        return mask


def reviewed_images(study: Study, role: Role = Role.PRIMARY) -> list[ReviewedImage]:
    """One for each image on which anything has been decided."""
    images = (_reviewed(study, image, role) for image in study.images() if role in image.roles)
    return [each for each in images if each.decisions or each.has_complete_part]


def undecided_in_regions(study: Study, image: Image) -> list[Point]:
    """The proposals that a drawn region declares wrong, unless somebody accepts them."""
    if image.complete or not study.shapes(COMPLETE_REGION, image):
        return []
    waiting, reviewed = undecided(study, image), _reviewed(study, image, Role.PRIMARY)
    regions = [part for part in reviewed.complete_parts if isinstance(part, Region)]
    inside = replace(reviewed, complete_parts=regions).is_complete_at(_positions(waiting))
    return [point for point, is_inside in zip(waiting, inside, strict=True) if is_inside]


def _reviewed(study: Study, image: Image, role: Role) -> ReviewedImage:
    points = study.decided_points(image, role)
    parts: list[Region | CompleteDendrites] = []
    if role == Role.PRIMARY:
        for shape in study.shapes(COMPLETE_REGION, image):
            parts.append(Region.of(shape, image, _positions(points), reach_of(study.kind)))
        if dendrites := CompleteDendrites.of(study, image):
            parts.append(dendrites)
    reviewed = ReviewedImage(image.stained(role), points, parts)
    # What was accepted unseen is truth only where somebody has since declared the labels complete.
    is_vouched_for = reviewed.is_complete_at(_positions(points))
    seen = [p for p, holds in zip(points, is_vouched_for, strict=True) if holds or not p.unreviewed]
    return replace(reviewed, points=seen)


def _positions(points: Sequence[Point]) -> np.ndarray:
    return np.array([point.position for point in points], float).reshape(-1, 3)
