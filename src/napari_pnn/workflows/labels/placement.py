"""From label files to points on a study's images. Nothing is stored here."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.labels import Choices, Label, LabelFile, find_label_files, read_label_file
from napari_pnn.formats.labels.imagej import origin_px
from napari_pnn.formats.tables import place
from napari_pnn.progress import Progress, track
from napari_pnn.study.records import OVER_SHAFT, REGION, Image, Kind, Origin, Point, Shape, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting
from napari_pnn.workflows.common.output import written_files
from napari_pnn.workflows.labels.names import Target, TargetFinder
from napari_pnn.workflows.labels.planes import StackLayout, stack_layout

MARK_UM = {Kind.SPINES: 1.5, Kind.FIELDS: 25.0, Kind.NETS: 25.0}
"""The side of a point's box, and the diameter of its ring."""
_LARGEST_OBJECT_MARKS = 4
_WHOLE_PIXEL_WITHIN = 0.06  # Fiji rounds its µm
_POINT_TABLES = ("points.csv", "proposals.csv", "rejected.csv")
_STAGE = "; if Imaris counts from the stage, set Min to 0 in its Image Properties and export again"
_ROW = re.compile(r"row (\d+):")
_LONGEST_RUN_LISTED = 10


class Row(NamedTuple):
    """Where a label came from, and the point that it would become."""

    source: str
    row: int
    point: Point
    lacks_plane: bool = False


@dataclass
class Placement:
    """`rows` are by image id. An image that a file says is empty has an empty list."""

    rows: dict[int, list[Row]] = field(default_factory=lambda: defaultdict(list))
    regions: list[Shape] = field(default_factory=list)
    bad_rows: list[str] = field(default_factory=list)
    bad_files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def bad_row_lines(self) -> list[str]:
        """With a long run of rows that have the same fault as one line."""
        lines = []
        for _, same in groupby(self.bad_rows, lambda line: _ROW.sub("", line, count=1)):
            run = list(same)
            if len(run) > _LONGEST_RUN_LISTED:
                last = _ROW.findall(run[-1])[0]
                run = [_ROW.sub(rf"row \1 and {len(run) - 1:,} more up to row {last}:", run[0], 1)]
            lines += run
        return lines


def place_labels(
    study: Study, path: Path, image: str | None, choices: Choices, progress: Progress
) -> Placement:
    """Of a file, or of a folder, in which a file that cannot be read does not stop the rest."""
    placer = _Placer(study, image, choices, folder=path if path.is_dir() else None)
    if not path.is_dir():
        placer.place(read_label_file(path, choices))
        return placer.placement
    # Of an export's tables, the others hold counts, or the labels before they were corrected.
    skipped = {f for f in written_files(path) if f.suffix == ".csv" and f.name not in _POINT_TABLES}
    files = [file for file in find_label_files(path) if file not in skipped]
    for file in track(files, progress, "Reading labels"):
        with noting(placer.placement.bad_files):
            placer.place(read_label_file(file, choices))
    return placer.placement


class _Placer:
    def __init__(
        self, study: Study, wanted: str | None, choices: Choices, folder: Path | None
    ) -> None:
        self.placement = Placement()
        self._images = study.images()
        self._finder = TargetFinder(self._images, choices.first_plane)
        self._wanted = self._finder.named(wanted).image if wanted else None
        self._folder = folder
        self._kind = study.kind
        self._file: Callable[[int], Path] = cache(lambda key: study.file_of(study.image(key)))
        self._fijis_origin_px, self._stage_um = cache(origin_px), cache(_stage_um)
        self._layout: Callable[[int], StackLayout] = cache(
            lambda image_id: stack_layout(study, study.image(image_id))
        )

    def place(self, file: LabelFile) -> None:
        source = file.path.relative_to(self._folder or file.path.parent).as_posix()
        prefix = f"{source}, " if self._folder else ""
        targets = self._targets(file)
        faults: list[tuple[str, int, str]] = []
        if not file.labels:
            empty = self._for_whole_file(file, file.image) or self._named(file.image or "")
            if isinstance(empty, Target) and not file.bad_rows:
                self.placement.rows.setdefault(empty.image.id, [])
        by_target = defaultdict(list)
        for label in file.labels:
            by_target[label.image, label.sheet].append(label)
        for key, labels in by_target.items():
            target = targets[key]
            if self._wanted and (isinstance(target, str) or target.image.id != self._wanted.id):
                continue
            if isinstance(target, str):
                faults += [(label.sheet, label.row, target) for label in labels]
                continue
            labels = self._without_regions(file, labels, target.image)
            self._settle_centroids(labels, target.image)
            for label in labels:
                if label.from_stage:
                    z, y, x = self._stage_um(self._file(target.image.id))
                    label.z, label.y, label.x = (
                        None if label.z is None else label.z - z,
                        label.y - y,
                        label.x - x,
                    )
                if target.image.planes_from == "time" and label.time is not None:
                    label.z, label.z_units, label.time = label.time, "plane", None
                try:
                    point = self._point(label, target)
                except InputError as error:
                    faults.append((label.sheet, label.row, str(error)))
                else:
                    lacks_plane = label.z is None and target.plane is None
                    row = Row(source, label.row, point, lacks_plane and target.image.planes > 1)
                    self.placement.rows[target.image.id].append(row)
        bad_rows = [f"{place(sheet, row)}: {cause}" for sheet, row, cause in sorted(faults)]
        self.placement.bad_rows += [prefix + line for line in file.bad_rows + bad_rows]
        self.placement.notes += file.notes

    def _without_regions(self, file: LabelFile, labels: list[Label], image: Image) -> list[Label]:
        """An area stands for a point if it has a spine's or a net's size, and no points beside."""
        points = [label for label in labels if label.outline is None]
        largest_px = _LARGEST_OBJECT_MARKS * MARK_UM[self._kind] / image.pixel_um
        largest_px = min(largest_px, max(image.height, image.width) / 3)
        objects = []
        for label in labels:
            if label.outline is None:
                continue
            if not points and np.ptp(label.outline, axis=0).max() <= largest_px:
                objects.append(label)
            elif file.can_hold_regions and self._kind is Kind.FIELDS:
                self._add_region(file, label, label.outline, image)
            else:
                file.notes.append("Areas that do not stand for one point were left out.")
        if objects:
            file.notes.append("Each outlined object became a point at its centre.")
        return points or _one_for_each_object(objects)

    def _add_region(self, file: LabelFile, label: Label, outline: np.ndarray, image: Image) -> None:
        name = label.extras.get("name", label.tag)
        whole = shapely.box(-0.5, -0.5, image.height - 0.5, image.width - 0.5)
        if not shapely.make_valid(shapely.Polygon(outline)).intersects(whole):
            raise InputError(f"{file.path}: {name or 'a region'} lies outside {image.name}")
        corners = outline.round(2).tolist()
        self.placement.rows.setdefault(image.id, [])
        self.placement.regions.append(
            Shape(image_id=image.id, role=REGION, name=name, outline=corners)
        )

    def _settle_centroids(self, labels: list[Label], image: Image) -> None:
        """Clicks fall on whole pixels, and the centroids of areas do not."""
        unsettled = [label for label in labels if label.may_be_centroid]
        places = np.array([self._in_pixels(label, image) for label in unsettled])
        if (abs(places - places.round()) > _WHOLE_PIXEL_WITHIN).any():
            for label in unsettled:
                label.from_corner = True

    def _targets(self, file: LabelFile) -> dict[tuple[str | None, str], Target | str]:
        """For each image name and sheet in the file, the image, or why there is none."""
        keys = list(dict.fromkeys((label.image, label.sheet) for label in file.labels))
        named = {key: self._named(key[0] or key[1]) for key in keys}
        stated = {name for name, _ in keys}
        is_found = any(isinstance(target, Target) for target in named.values())
        # A lone sheet's name, such as "1", says less than the file's.
        is_lone_sheet = len(keys) == 1 and stated == {None}
        if len(stated) != 1 or (is_found and not is_lone_sheet):
            return named
        (name,) = stated
        if whole := self._for_whole_file(file, name):
            return dict.fromkeys(keys, whole)
        if is_found:
            return named
        if name is None and len(self._images) == 1 and not self._folder:
            return dict.fromkeys(keys, Target(self._images[0]))
        cause = "it does not say which image it is for, and no image has its name"
        if self._folder:
            return named if name else dict.fromkeys(keys, cause)
        if name:
            cause = f"row {file.labels[0].row}: {named[keys[0]]}"
        names = tuple(image.name for image in self._images)
        raise MissingChoiceError(f"{file.path}: {cause}", "image", names)

    def _for_whole_file(self, file: LabelFile, stated: str | None) -> Target | None:
        """The image that the user names, or else the file's name does."""
        own = self._finder.for_file(file.path, self._folder)
        if self._wanted and not self._folder:
            return own if own and own.image == self._wanted else Target(self._wanted)
        # XML keeps the name that an image had when it was labelled, and without its folder.
        return own if stated is None or file.path.suffix.lower() == ".xml" else None

    def _named(self, name: str) -> Target | str:
        if not name:
            return "it names no image"
        try:
            return self._finder.named(name)
        except MissingChoiceError:
            raise
        except InputError as error:
            return str(error)

    def _in_pixels(self, label: Label, image: Image) -> tuple[float, float]:
        y, x = label.y, label.x
        if label.units == "fraction":
            y, x = y * image.height, x * image.width
        elif label.units == "um":
            top, left = (
                self._fijis_origin_px(self._file(image.id)) if label.from_fijis_origin else (0, 0)
            )
            y, x = y / (image.pixel_um * image.aspect) + top, x / image.pixel_um + left
        return y - 0.5 * label.from_corner, x - 0.5 * label.from_corner

    def _point(self, label: Label, target: Target) -> Point:
        image = target.image
        z = self._plane(label, image) if target.plane is None or label.z else target.plane
        position = z, *self._in_pixels(label, image)
        if not image.contains(position):
            size = f"{image.width} × {image.height} px" + f", {image.planes} planes" * (z != 0)
            raise InputError(
                f"the point lies outside {image.name} ({size})" + _STAGE * label.from_stage
            )
        known = {"animal": image.animal, "group": image.group, **image.extras}
        return Point.at(
            image,
            position,
            origin=Origin.IMPORTED,
            status=label.status or Status.ACCEPTED,
            score=label.score,
            tag=normalize("NFC", label.tag),  # a Mac and Windows spell ü differently
            excluded="" if label.excluded == OVER_SHAFT else label.excluded,  # a setting's doing
            **dict.fromkeys(label.flags, True),
            extras={name: cell for name, cell in label.extras.items() if known.get(name) != cell},
        )

    def _plane(self, label: Label, image: Image) -> float:
        layout = partial(self._layout, image.id)
        z, time = label.z or 0.0, label.time
        if label.z is not None and label.z_units == "flat":
            time, z = divmod(int(z) // layout().channels, layout().planes)
            if time >= layout().times:
                raise InputError(f"slice {label.z + 1:g} lies outside {image.name}")
        if time is not None and time != image.time:
            raise InputError(f"it is at time point {time + 1}, and {image.name} is not")
        if z and image.planes == 1 and (label.from_stage or layout().planes > 1):
            return 0.0  # half a plane's depth, or a stack of which the study sees one plane
        if z and label.z_units == "um":
            if image.z_um is None:
                raise InputError(f"its z is in µm, and the z step of {image.name} is unknown")
            return z / image.z_um - 0.5 * label.from_stage
        return z


def _stage_um(file: Path) -> tuple[float, ...]:
    """Where Imaris has an image's corner, which only its own files say."""
    if file.suffix.lower() != ".ims":
        return 0, 0, 0
    from napari_pnn.formats.images.imaris import corner_um

    try:
        return corner_um(file)
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: its stage position cannot be read") from error


def _one_for_each_object(labels: list[Label]) -> list[Label]:
    """DeepD3 and people outline a spine on each plane that shows it. The largest outline serves."""
    if not labels:
        return []
    areas = shapely.make_valid([shapely.Polygon(label.outline) for label in labels])
    planes = np.array([label.z or 0 for label in labels])
    inner, outer = shapely.STRtree(areas).query(shapely.centroid(areas), "within")
    are_one = abs(planes[inner] - planes[outer]) == 1
    links = coo_array((are_one[are_one], (inner[are_one], outer[are_one])), (len(labels),) * 2)
    _, objects = connected_components(links, directed=False)
    largest = {objects[index]: index for index in np.argsort(shapely.area(areas))}
    return [labels[index] for index in sorted(largest.values())]
