"""From label files to points on a study's images. Nothing is stored here."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.labels import Choices, Label, LabelFile, find_label_files, read_label_file
from napari_pnn.formats.tables import place
from napari_pnn.progress import Progress, track
from napari_pnn.study.records import Image, Origin, Point, Status
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import noting
from napari_pnn.workflows.common.output import written_files
from napari_pnn.workflows.labels.names import Target, TargetFinder
from napari_pnn.workflows.labels.planes import StackLayout, stack_layout

_POINT_TABLES = ("points.csv", "proposals.csv", "rejected.csv")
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
        self._layout: Callable[[int], StackLayout] = cache(
            lambda image_id: stack_layout(study, study.image(image_id))
        )

    def place(self, file: LabelFile) -> None:
        source = file.path.relative_to(self._folder or file.path.parent).as_posix()
        prefix = f"{source}, " if self._folder else ""
        targets = self._targets(file)
        bad_rows = list(file.bad_rows)
        if not file.labels and (empty := self._finder.for_file(file.path, self._folder)):
            self.placement.rows.setdefault(empty.image.id, [])
        for label in file.labels:
            target = targets[label.image, label.sheet]
            if self._wanted and (isinstance(target, str) or target.image.id != self._wanted.id):
                continue
            try:
                if isinstance(target, str):
                    raise InputError(target)
                point = self._point(label, target)
            except InputError as error:
                bad_rows.append(f"{place(label.sheet, label.row)}: {error}")
            else:
                lacks_plane = label.z is None and target.plane is None and target.image.planes > 1
                row = Row(source, label.row, point, lacks_plane)
                self.placement.rows[target.image.id].append(row)
        self.placement.bad_rows += [prefix + line for line in bad_rows]
        self.placement.notes += file.notes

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

    def _point(self, label: Label, target: Target) -> Point:
        image = target.image
        scale_y = scale_x = 1 / image.pixel_um if label.units == "um" else 1.0
        if label.units == "fraction":
            scale_y, scale_x = image.height, image.width
        shift = 0.5 * label.from_corner
        z = self._plane(label, image) if target.plane is None or label.z else target.plane
        position = z, label.y * scale_y - shift, label.x * scale_x - shift
        if not image.contains(position):
            size = f"{image.width} × {image.height} px" + f", {image.planes} planes" * (z != 0)
            raise InputError(f"the point lies outside {image.name} ({size})")
        known = {"animal": image.animal, "group": image.group, **image.extras}
        return Point.at(
            image,
            position,
            origin=Origin.IMPORTED,
            status=label.status or Status.ACCEPTED,
            score=label.score,
            plane_inferred=label.plane_inferred,
            tag=label.tag,
            excluded=label.excluded,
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
        if z and image.planes == 1 and layout().planes > 1:
            return 0.0  # the study sees one plane, or a projection, of a stack
        if z and label.z_units == "um":
            if image.z_um is None:
                raise InputError(f"its z is in µm, and the z step of {image.name} is unknown")
            return z / image.z_um
        return z
