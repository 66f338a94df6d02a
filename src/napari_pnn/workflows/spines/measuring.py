"""The outline, sizes, type and brightness of every spine of a study."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from napari_pnn.progress import Progress
from napari_pnn.spines.morphology.measures import (
    Correction,
    Flag,
    Light,
    Shape,
    measure_spines,
    positive_threshold,
)
from napari_pnn.spines.morphology.outlines import Outline
from napari_pnn.spines.morphology.types import TypeRules, shipped_card, type_sizes
from napari_pnn.study.cache import Arrays
from napari_pnn.study.dendrites import DendriteSettings
from napari_pnn.study.records import Image, Point, Position
from napari_pnn.study.shapes import ChannelSettings, ShapeCorrection
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.images import read_channels
from napari_pnn.workflows.common.batches import Method, Task, run_batch
from napari_pnn.workflows.spines.layout import Census

Row = dict[str, Any]
MANUAL, AUTOMATIC = "manual", "automatic"
HEAD_TO_SHAFT, HEAD_BRIGHTNESS = "head_to_shaft_", "head_brightness_"
MEAN_BRIGHTNESS, THRESHOLD, POSITIVE = "mean_brightness_", "brightness_threshold_", "is_positive_"
CHANNEL_COLUMNS = (HEAD_TO_SHAFT, HEAD_BRIGHTNESS, MEAN_BRIGHTNESS, THRESHOLD, POSITIVE)
"""Each is followed by a channel's name."""
OUTLINE_COLUMNS = (
    *(f"{part}_{axis}_px" for part in ("base", "head", "tip") for axis in "zyx"),
    "outline_px",
)

_SAME_SPINE_UM = 0.6
_READ_WHOLE_FROM = 20  # spines; for fewer, only their surroundings are read from a large file
_LIGHT = "light in "


class Site(NamedTuple):
    """All that a spine's shape depends on, beside the pixels."""

    image_id: int
    position: Position
    correction: Correction = Correction()


@dataclass(frozen=True)
class SpineShapes:
    """Measured shapes, with the study's rules that turn them into rows of a table."""

    shapes: Mapping[Site, Shape]
    sites: Mapping[int, Site]
    """By the id of a point."""
    types: Mapping[Site, str]
    thresholds: Mapping[str, float]
    """By the name of each second channel."""
    resolution_um: float

    @classmethod
    def of(cls, study: Study, shapes: Mapping[Site, Shape], sites: Mapping[int, Site]) -> Self:
        """This reads no pixels, so it can follow each change of a limit."""
        whole = {site: one for site, one in shapes.items() if one.has_head and one.has_length}
        names = study.settings_for(TypeRules).classify(
            type_sizes([shape.outline for shape in whole.values()])
        )
        lights = defaultdict(list)
        for shape in filter(None, map(shapes.get, sites.values())):
            for name, light in shape.second_channels.items():
                lights[name].append(light)
        chosen = study.settings_for(ChannelSettings).positive_thresholds
        thresholds = {name: chosen.get(name) or positive_threshold(lights[name]) for name in lights}
        resolution_um = study.settings_for(DendriteSettings).resolution_um
        types = dict(zip(whole, names.tolist(), strict=True))
        return cls(shapes, sites, types, thresholds, resolution_um)

    def shape_of(self, point: Point) -> Shape | None:
        return self.shapes.get(self.sites[point.id])

    def type_of(self, point: Point) -> str:
        """A person's choice wins."""
        return point.tag or self.types.get(self.sites[point.id], "")

    def row_at(self, site: Site) -> Row:
        """`flags` is a list here."""
        name, shape = self.types.get(site, ""), self.shapes.get(site)
        row: Row = {"type": name, "type_source": name and AUTOMATIC, "automatic_type": name}
        if shape is None:
            return row | {"shape_corrected": False, "flags": ["not measured"], "in_averages": False}
        row |= shape.sizes(self.resolution_um)
        flags = shape.flags(self.resolution_um).words
        for channel, light in sorted(shape.lights.items()):
            flags += [f"saturated in {channel}"] * bool(light.is_saturated)
            row[HEAD_TO_SHAFT + channel] = light.head_to_shaft
            row[HEAD_BRIGHTNESS + channel] = light.head
            if channel == shape.channel:
                row["integrated_to_shaft"] = light.integrated_to_shaft
            else:
                row[MEAN_BRIGHTNESS + channel] = light.mean
                if channel in self.thresholds:
                    row[THRESHOLD + channel] = self.thresholds[channel]
                    row[POSITIVE + channel] = light.mean >= self.thresholds[channel]
        has_value = shape.has_head or shape.has_length
        return row | {
            "shape_corrected": shape.is_corrected,
            "flags": flags,
            "in_averages": has_value,
        }

    def outline_rows(self, image: Image, points: Iterable[Point]) -> Iterator[Row]:
        """In pixels. The outline is Well-Known Text, which has x before y."""
        for point in points:
            if (shape := self.shape_of(point)) and shape.is_outlined:
                outline, voxel_um = shape.outline, image.voxel_um
                polygon = shapely.Polygon((outline.polygon / voxel_um[1:])[:, ::-1]).simplify(0.05)
                nodes = outline.axis[[0, outline.head, -1]] / voxel_um
                values = *nodes.flat, shapely.to_wkt(polygon, rounding_precision=2)
                yield dict(zip(OUTLINE_COLUMNS, values, strict=True), id=point.id)


def sites_of(study: Study, image: Image, points: Iterable[Point]) -> dict[int, Site]:
    """By id, each point with what a person corrected."""
    stored = {one.point_id: one for one in study.records(ShapeCorrection, image)}
    return {
        point.id: Site(
            image.id, point.position, correction_in_um(image, point, stored.get(point.id))
        )
        for point in points
    }


def correction_in_um(image: Image, point: Point, stored: ShapeCorrection | None) -> Correction:
    pixel_um = image.voxel_um[1:]
    moved = np.subtract(point.position[1:], stored.anchor) * pixel_um if stored else np.inf
    if stored is None or np.linalg.norm(moved) > _SAME_SPINE_UM:
        return Correction()
    base, tip = (
        tuple(np.multiply(at, pixel_um).tolist()) if at else None
        for at in (stored.base, stored.tip)
    )
    return Correction(
        base, tip, stored.head_diameter_px and stored.head_diameter_px * image.pixel_um
    )


def measure_censuses(
    study: Study, censuses: Sequence[Census], problems: list[str], progress: Progress
) -> SpineShapes:
    """The accepted and undecided points as corrected, and all that the model found, as it is."""
    sites: dict[int, Site] = {}
    found = []
    for census in censuses:
        image = census.layout.image
        sites |= sites_of(study, image, census.spines)
        found += [Site(image.id, position) for position in census.automatic or ()]
    shapes, failures = shapes_at(study, [*sites.values(), *found], progress)
    problems += [failure for failure in failures if failure not in problems]
    return SpineShapes.of(study, shapes, sites)


def shapes_at(
    study: Study, sites: Iterable[Site], progress: Progress
) -> tuple[dict[Site, Shape], list[str]]:
    """Those on an image that cannot be read are left out, and the causes are returned too."""
    problems: list[str] = []
    due, images = list(dict.fromkeys(sites)), {image.id: image for image in study.images()}
    weights = shipped_card().digest
    tasks = [Task(images[site.image_id], (site.position, site.correction, weights)) for site in due]
    measured = run_batch(study, Method("Measuring spines", 4, _measure), tasks, problems, progress)
    return {due[n]: _unpacked(arrays, due[n].correction) for n, arrays in measured}, problems


def _measure(file: Path, image: Image, inputs: Sequence[Any]) -> list[Arrays]:
    positions, corrections, _ = zip(*inputs, strict=True)
    channels = read_channels(file, image)
    if len(inputs) >= _READ_WHOLE_FROM:
        channels = {name: np.asarray(stack) for name, stack in channels.items()}
    own = list(channels)[image.channel]
    shapes = measure_spines(channels, own, image.voxel_um, np.array(positions), corrections)
    return list(map(_packed, shapes))


def _packed(shape: Shape) -> Arrays:
    outline = shape.outline
    numbers = (outline.head, shape.found_flags, shape.shaft_diameter_um, shape.psf_sigma_um)
    return {
        "polygon": outline.polygon.astype(np.float32),
        "axis": np.column_stack([outline.axis, outline.widths]),
        "numbers": np.array([*numbers, *shape.picture_frame]),
        "picture": shape.picture,
        "channel": np.frombuffer(shape.channel.encode(), np.uint8),
        **{_LIGHT + name: np.array(light) for name, light in shape.lights.items()},
    }


def _unpacked(arrays: Arrays, correction: Correction) -> Shape:
    head, flags, shaft_um, psf_sigma_um, *frame = arrays["numbers"].tolist()
    outline = Outline(arrays["polygon"], arrays["axis"][:, :3], arrays["axis"][:, 3], int(head))
    lights = {
        name.removeprefix(_LIGHT): Light(*values.tolist())
        for name, values in arrays.items()
        if name.startswith(_LIGHT)
    }
    channel, picture = arrays["channel"].tobytes().decode(), arrays["picture"]
    return Shape(
        outline,
        Flag(int(flags)),
        correction,
        shaft_um,
        psf_sigma_um,
        channel,
        lights,
        picture,
        np.array(frame),
    )
