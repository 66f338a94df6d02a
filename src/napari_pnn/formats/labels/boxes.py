"""Points as the boxes of Pascal VOC and YOLO. Both measure from the image's corner."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from napari_pnn.formats.access import read_whole
from napari_pnn.formats.labels.label import Label, LabelFile, as_tag
from napari_pnn.formats.tables import decoded

CLASSES_FILE = "classes.txt"


@dataclass(frozen=True)
class Box:
    """A centre and half the sides, in pixels from the corner."""

    name: str
    y: float
    x: float
    half_height: float
    half_width: float

    @classmethod
    def around(cls, name: str, y: float, x: float, side: float, shape: tuple[int, int]) -> "Box":
        """At the image's edge it shrinks on both sides, so that its centre stays the point."""
        y, x = y + 0.5, x + 0.5
        return cls(name, y, x, min(side / 2, y, shape[0] - y), min(side / 2, x, shape[1] - x))


def voc_text(picture: str, shape: tuple[int, int], boxes: Sequence[Box]) -> str:
    """Corners are whole numbers, as most readers need. `centre` keeps the exact point."""
    root = Element("annotation")
    _add(root, filename=picture, segmented=0)
    _add(SubElement(root, "size"), width=shape[1], height=shape[0], depth=1)
    for box in boxes:
        item = SubElement(root, "object")
        _add(item, name=box.name, pose="Unspecified", truncated=0, difficult=0)
        left, right = _whole_sides(box.x, box.half_width, shape[1])
        top, bottom = _whole_sides(box.y, box.half_height, shape[0])
        _add(SubElement(item, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom)
        _add(SubElement(item, "centre"), x=round(box.x, 4), y=round(box.y, 4))
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def yolo_text(shape: tuple[int, int], boxes: Sequence[Box], classes: Sequence[str]) -> str:
    height, width = shape
    return "".join(
        f"{classes.index(box.name)} {box.x / width:.9f} {box.y / height:.9f} "
        f"{2 * box.half_width / width:.9f} {2 * box.half_height / height:.9f}\n"
        for box in boxes
    )


def is_yolo(rows: Sequence[Sequence[str]]) -> bool:
    """A class, a centre and a size as fractions, and perhaps a score."""
    if len(rows[0]) not in (5, 6) or not all(row[0].isdecimal() for row in rows):
        return False
    return all("," not in "".join(row) for row in rows) and bool(
        np.median(np.array([row[1:5] for row in rows], float), axis=0).max() <= 1
    )


def read_yolo(path: Path, rows: dict[int, list[str]]) -> LabelFile:
    classes = _classes(path)
    labels = []
    for line, (number, x, y, _, _, *score) in rows.items():
        label = Label(line, None, None, float(y), float(x), "fraction", from_corner=True)
        label.score = float(score[0]) if score else None
        if name := classes.get(int(number)):
            label.tag = as_tag(name)
        elif int(number):
            label.extras["class"] = number
        labels.append(label)
    return LabelFile(path, labels)


def _classes(path: Path) -> dict[int, str]:
    """Their names are beside the file, or beside the `labels` folder that it lies in."""
    roots = [folder.parent for folder in path.resolve().parents if folder.name == "labels"]
    for folder in [path.parent, *roots[:1]]:
        if (file := folder / CLASSES_FILE).is_file():
            return dict(enumerate(map(str.strip, decoded(file, read_whole(file)).splitlines())))
    return {}


def _whole_sides(centre: float, half: float, size: int) -> tuple[int, int]:
    low = min(round(centre - half), size - 1)
    return low, min(max(round(2 * centre) - low, low + 1), size)


def _add(parent: Element, **children: object) -> None:
    for name, value in children.items():
        SubElement(parent, name).text = str(value)
