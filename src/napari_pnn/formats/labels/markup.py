"""The two XML formats, Cell Counter and Pascal VOC, as they are read."""

import math
import re
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring

from napari_pnn.errors import InputError
from napari_pnn.formats.labels.label import Label, LabelFile, as_tag

_BARE_AMPERSAND = re.compile(r"&(?!(amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_NAME = re.compile(r"(<(Image_Filename|Name)>)(.{0,1000}?)(?=</\2>)")


def read_xml(path: Path, text: str) -> LabelFile:
    # Cell Counter writes titles as they are, without XML's escapes.
    text = _BARE_AMPERSAND.sub("&amp;", text)
    text = _NAME.sub(lambda name: name[1] + name[3].replace("<", "&lt;"), text)
    try:
        root = fromstring(text.strip())
    except (ParseError, ValueError) as error:
        raise InputError(f"{path}: is cut short, damaged or not plain XML ({error})") from error
    reader = {"CellCounter_Marker_File": _cell_counter, "annotation": _voc}.get(root.tag)
    if reader is None:
        raise InputError(f"{path}: is XML, but neither Cell Counter's nor Pascal VOC")
    image = _text(root, "Image_Properties/Image_Filename") or _text(root, "filename") or None
    return LabelFile(path, reader(path, root, image), image=image)


def _cell_counter(path: Path, root: Element, image: str | None) -> list[Label]:
    labels: list[Label] = []
    for kind in root.iterfind("Marker_Data/Marker_Type"):
        counter, name = _text(kind, "Type"), _text(kind, "Name")
        for marker in kind.iterfind("Marker"):
            row = len(labels) + 1
            z, y, x = _numbers(path, row, marker, "MarkerZ", "MarkerY", "MarkerX")
            label = Label(row, image, z - 1 if z else None, y, x, z_units="flat")
            label.tag = "" if name == f"Type {counter}" else name
            label.extras["counter"] = counter
            labels.append(label)
    return labels


def _voc(path: Path, root: Element, image: str | None) -> list[Label]:
    labels = []
    for row, item in enumerate(root.iterfind("object"), start=1):
        sides = (f"bndbox/{side}" for side in ("ymin", "ymax", "xmin", "xmax"))
        top, bottom, left, right = _numbers(path, row, item, *sides)
        y, x = (top + bottom) / 2, (left + right) / 2
        if item.find("centre") is not None:
            exact = _numbers(path, row, item, "centre/y", "centre/x")
            if math.dist(exact, (y, x)) < 1:  # or the box has been moved since it was exported
                y, x = exact
        tag = as_tag(_text(item, "name"))
        labels.append(Label(row, image, None, y, x, from_corner=True, tag=tag))
    return labels


def _text(parent: Element, child: str) -> str:
    return parent.findtext(child, "").strip()


def _numbers(path: Path, row: int, parent: Element, *children: str) -> list[float]:
    try:
        numbers = [float(_text(parent, child)) for child in children]
        if all(map(math.isfinite, numbers)):
            return numbers
    except ValueError:
        pass
    raise InputError(f"{path}, {parent.tag} {row}: needs numbers for {', '.join(children)}")
