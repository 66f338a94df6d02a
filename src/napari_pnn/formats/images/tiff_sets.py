"""TIFFs that name each other as parts of one data set: OME's, and Micro-Manager's."""

import glob
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from napari_pnn.errors import InputError
from napari_pnn.formats.images.source import Channel, Source, damaged
from napari_pnn.formats.images.tiff_metadata import Metadata, ome_metadata, ome_plane_count
from napari_pnn.formats.images.tiff_pages import PageFinder, PageList, open_pages, source_of_pages
from napari_pnn.formats.images.units import microns

_MOST_OME_PLANES = 5_000_000
_MICROMANAGER = "_MMStack"


@dataclass(frozen=True)
class Part:
    """One series of a data set."""

    name: str
    pages: PageList
    metadata: Metadata
    planes: int  # as many as it should have

    @property
    def files(self) -> set[Path]:
        return {file for file, _ in self.pages.values()}

    def source(self, path: Path, find: PageFinder) -> Source:
        source = source_of_pages(path, self.pages, find, self.metadata, self.name)
        if source.planes < self.planes:
            raise damaged(path, f"it holds {source.planes} of its {self.planes} planes")
        return source


def linked_files(path: Path) -> list[Path]:
    """All the files that hold the data set's pixels and are there, in an order of their own."""
    with open_pages(path) as tiff:
        parts = data_set(path, tiff)
    files = sorted({file for part in parts for file in part.files})
    return [file for file in files if file.is_file()] if path in files else [path]


def data_set(path: Path, tiff: tifffile.TiffFile) -> list[Part]:
    """Empty for a file that tifffile can read by itself."""
    if tiff.is_mmstack:
        return _micromanager(path, tiff)
    root, master = ome_root(path, tiff), path
    if root is not None and (stub := root.find("{*}BinaryOnly")) is not None:
        master = _beside(path, stub.get("MetadataFile", ""))
        root = _master_root(master) if master.is_file() else None
    if root is None:
        return []
    if master == path and len({link.text for link in root.iterfind(".//{*}TiffData/{*}UUID")}) < 2:
        return []
    parts = [_ome_part(master, root, image) for image in ome_images(root)]
    # Some positions may have been copied without the others.
    parts = [part for part in parts if any(map(Path.is_file, part.files))]
    return parts if any(path in part.files for part in parts) else []


def ome_root(path: Path, tiff: tifffile.TiffFile) -> Element | None:
    return _parsed(path, xml) if (xml := tiff.ome_metadata) else None


def ome_images(root: Element) -> list[Element]:
    """Those whose pixels are in a TIFF, which is how tifffile counts series."""
    return [one for one in root.iterfind("{*}Image") if one.findall("{*}Pixels/{*}TiffData")]


def _master_root(master: Path) -> Element | None:
    if master.suffix.lower() == ".ome":
        return _parsed(master, master.read_text(encoding="utf-8-sig", errors="replace"))
    with open_pages(master) as tiff:
        return ome_root(master, tiff)


def _parsed(path: Path, xml: str) -> Element | None:
    # Lists as long as the header claims are made before any plane is looked for.
    if (claimed := ome_plane_count(xml)) > _MOST_OME_PLANES:
        raise InputError(f"{path}: claims {claimed:,} planes; the limit is {_MOST_OME_PLANES:,}")
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return None  # the pages can still be read as they are


def _ome_part(master: Path, root: Element, image: Element) -> Part:
    pixels = image.findall("{*}Pixels")[0]
    order = pixels.get("DimensionOrder", "XYZCT")[:1:-1]  # the slowest axis first
    sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in order}
    samples = [int(one.get("SamplesPerPixel", 1)) for one in pixels.iterfind("{*}Channel")]
    sizes["C"] = max(1, sizes["C"] // max(samples, default=1))
    shape, total = tuple(sizes.values()), int(np.prod(list(sizes.values())))
    runs = []
    for data in pixels.iterfind("{*}TiffData"):
        first = [int(data.get(f"First{axis}", 0)) for axis in order]
        if all(0 <= index < size for index, size in zip(first, shape, strict=True)):
            runs.append((int(np.ravel_multi_index(first, shape)), data))
    pages = {}
    runs.sort(key=lambda run: run[0])
    for (start, data), (end, _) in zip(runs, [*runs[1:], (total, None)], strict=False):
        stated = data.get("PlaneCount") or data.get("NumPlanes") or ("IFD" in data.attrib)
        count, page = min(int(stated) or total, end - start), int(data.get("IFD", 0))
        link = data.find("{*}UUID")
        # By its UUID a file knows itself even after it was renamed.
        is_own = link is None or (link.text and link.text == root.get("UUID"))
        file = master if is_own or link is None else _beside(master, link.get("FileName", ""))
        at = dict(zip(order, np.unravel_index(range(start, start + count), shape), strict=True))
        for n, place in enumerate(zip(*(at[axis].tolist() for axis in "TZC"), strict=True)):
            pages[place] = file, page + n
    return Part(image.get("Name", ""), pages, ome_metadata(pixels), sizes["Z"])


def _beside(path: Path, name: str) -> Path:
    return path.parent / (PureWindowsPath(name).name or path.name)


def _micromanager(path: Path, tiff: tifffile.TiffFile) -> list[Part]:
    """Each stage position is a series. Every file has an index of its own pages."""
    settings = tiff.micromanager_metadata or {}
    summary, first = settings["Summary"], tiff.pages.first.tags.valueof("MicroManagerMetadata", {})
    prefix, mark, _ = path.name.partition(_MICROMANAGER)
    files = sorted(path.parent.glob(f"{glob.escape(prefix + mark)}*.tif")) if mark else [path]
    by_position: dict[int, dict[tuple[int, int, int], tuple[Path, int]]] = defaultdict(dict)
    for file in files:
        for number, (channel, z, time, position) in enumerate(_index(file)):
            by_position[position].setdefault((time, z, channel), (file, number))
    pixel_um = microns(summary.get("PixelSize_um") or first.get("PixelSizeUm"), "um")
    metadata = Metadata(
        x_um=pixel_um,
        y_um=pixel_um,
        z_um=microns(summary.get("z-step_um"), "um"),
        bits=summary.get("BitDepth") or first.get("BitDepth"),
        channels=tuple(map(Channel, summary.get("ChNames") or ())),
    )
    stops = summary.get("InitialPositionList") or summary.get("StagePositions") or ()
    labels = {number: stop.get("Label", "") for number, stop in enumerate(stops)}
    return [
        Part(labels.get(position, ""), pages, metadata, int(summary.get("Slices", 1)))
        for position, pages in sorted(by_position.items())
    ]


def _index(file: Path) -> Iterator[list[int]]:
    """Channel, z, time and position of each page. Unused rows have no place in the file."""
    with file.open("rb") as handle:
        rows = tifffile.read_micromanager_metadata(handle, {"IndexMap"}).get("IndexMap")
    if rows is None:
        raise damaged(file, "it lacks the index of its pages")
    rows = rows[rows[:, 4] > 0]
    return iter(rows[rows[:, 4].argsort(), :4].tolist())
