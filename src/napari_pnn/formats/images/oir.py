"""Olympus OIR, read here because oirfile needs Python 3.12 and loads all planes at once.

The format has no public specification; its layout is known from oirfile and Bio-Formats.
An index at the end lists blocks. Some hold XML, and pairs of others a strip of pixels and its
label, such as `z003t001_0_1_<channel id>_<strip>`. Above 1 GB it goes on in `name_00001` and so on.
"""

import glob
import itertools
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.images.source import Channel, Source, acquisition, damaged
from napari_pnn.formats.images.units import microns

_METADATA, _FRAME, _LABEL, _PIXELS = 0, 1, 3, 4
_LABEL_PARTS = re.compile(r"((?:[tzl]\d+)*).*_([0-9a-f-]+)_(\d+)")
_DTYPES = {1: "u1", 2: "<u2", 4: "<f4"}
_LONGEST_XML = 2**26
_FULL_PART_BYTES = 10**9


class _Strip(NamedTuple):
    number: int
    file: Path
    start: int
    length: int


class _Contents:
    """What a file and its continuations hold. Planes go by time, z, channel id and wavelength."""

    def __init__(self, path: Path) -> None:
        self.planes: dict[tuple[int, int, tuple[str, int]], list[_Strip]] = defaultdict(list)
        self.frames: list[bytes] = []
        self.metadata: list[bytes] = []
        more = (path.with_name(f"{path.stem}_{n:05d}") for n in itertools.count(1))
        self.parts = [path, *itertools.takewhile(Path.is_file, more)]
        self.next_part = path.with_name(f"{path.stem}_{len(self.parts):05d}")
        for part in self.parts:
            self._scan(part)

    def _scan(self, path: Path) -> None:
        with path.open("rb") as file:
            size, index = struct.unpack("<32xQQ", file.read(48))
            if not index < size <= path.stat().st_size:
                raise damaged(path, "it ends too early")
            file.seek(index + 4)
            starts = np.fromfile(file, "<u8", (size - index - 4) // 8).tolist()
            label = ""
            for start in itertools.takewhile(lambda start: 0 < start < size, starts):
                file.seek(start)
                length, kind = struct.unpack("<II", file.read(8))
                if start + 8 + length > size:
                    raise damaged(path, "a block runs past its end")
                if kind == _LABEL:
                    (letters,) = struct.unpack("<8xI", file.read(12))
                    label = file.read(min(letters, length)).decode()
                elif kind == _PIXELS:
                    self._note(label, path, start + 8, length)
                elif kind in (_METADATA, _FRAME):
                    kept = self.frames if kind == _FRAME else self.metadata
                    kept.append(file.read(min(length, _LONGEST_XML)))

    def _note(self, label: str, file: Path, start: int, length: int) -> None:
        if (parts := _LABEL_PARTS.fullmatch(label)) and not label.startswith("REF"):
            at = {axis: int(number) for axis, number in re.findall(r"([tzl])(\d+)", parts[1])}
            place = at.get("t", 0), at.get("z", 0), (parts[2], at.get("l", 0))
            self.planes[place].append(_Strip(int(parts[3]), file, start, length))


@contextmanager
def open_oir(path: Path) -> Iterator[list[Source]]:
    contents = _Contents(path)
    if not (contents.planes and contents.frames):
        raise damaged(path, "it has no pixels")
    frame = next(_documents(contents.frames))
    height, width, depth, bits = (
        int(frame.findtext(f".//{{*}}{tag}") or 0)
        for tag in ("height", "width", "depth", "bitCounts")
    )
    dtype = np.dtype(_DTYPES[depth])
    documents = (one for one in _documents(contents.metadata) if "imageProperties" in one.tag)
    image = next(documents, Element("none"))
    described: dict[str, Element] = {}
    for channel in image.iterfind(".//{*}channel[@id]"):
        described.setdefault(channel.attrib["id"], channel)
    orders = {key: int(channel.get("order") or 0) for key, channel in described.items()}
    times, zs, channels = (sorted(set(axis)) for axis in zip(*contents.planes, strict=True))
    channels.sort(key=lambda channel: orders.get(channel[0], len(orders)))
    _check_parts(path, contents, image, len(times), len(zs))
    held = sum(
        sum(strip.length for strip in strips) >= height * width * depth > 0
        for strips in contents.planes.values()
    )
    if held < (declared := len(times) * len(zs) * len(channels)):
        raise damaged(path, f"it holds {held} of its {declared} planes")

    def plane(time: int, z: int, channel: int) -> np.ndarray:
        strips = sorted(contents.planes[times[time], zs[z], channels[channel]])
        parts = [np.fromfile(s.file, np.uint8, s.length, offset=s.start) for s in strips]
        return np.concatenate(parts)[: height * width * depth].view(dtype).reshape(height, width)

    yield [
        Source(
            times=len(times),
            planes=len(zs),
            height=height,
            width=width,
            dtype=dtype,
            plane=plane,
            channels=[_channel(image, key, described.get(key)) for key, _ in channels],
            bits=bits,
            x_um=_pixel_um(image, "x"),
            y_um=_pixel_um(image, "y"),
            z_um=_step_um(contents.frames, image),
        )
    ]


def _check_parts(path: Path, contents: _Contents, image: Element, times: int, planes: int) -> None:
    """Each part is a whole file, so only the size that was set for the scan tells of a lost one."""

    def lacks(name: str, held: int) -> bool:
        sizes = [int(axis.findtext("{*}maxSize") or 0) for axis in _axes(image, name)]
        return held < min(filter(None, sizes), default=0)

    # A time series is often stopped early, and then its last part is not full.
    is_full = contents.parts[-1].stat().st_size > _FULL_PART_BYTES
    later = path.parent.glob(f"{glob.escape(path.stem)}_0000[0-9]")
    if (
        (planes > 1 and lacks("ZSTACK", planes))
        or (is_full and lacks("TIMELAPSE", times))
        or any(part.name > contents.next_part.name for part in later)
    ):
        raise InputError(
            f"{path}: holds fewer planes than were set for the scan; "
            f"it continues in {contents.next_part.name}, which must lie beside it"
        )


def _axes(image: Element, name: str) -> Iterator[Element]:
    for axis in image.iterfind(".//{*}axis"):
        is_on = "false" not in (axis.get("enable"), axis.get("paramEnable"))
        if is_on and axis.findtext("{*}axis") == name:
            yield axis


def _documents(blocks: list[bytes]) -> Iterator[Element]:
    """A block holds XML documents with binary fields between them, and after the last."""
    for block in blocks:
        for text in block.split(b"<?xml")[1:]:
            body = text.partition(b"?>")[2]
            if root := re.search(rb"<([\w:.-]+)", body):
                content, end, _ = body.rpartition(b"</" + root[1] + b">")
                with suppress(ElementTree.ParseError):
                    yield ElementTree.fromstring((content + end).decode(errors="replace"))


def _pixel_um(image: Element, axis: str) -> float | None:
    length = image.findtext(f".//{{*}}length/{{*}}{axis}")
    return microns(length, image.findtext(f".//{{*}}pixelUnit/{{*}}{axis}") or "um")


def _step_um(frames: list[bytes], image: Element) -> float | None:
    """Between the first two heights at which frames were taken, or else as it was set."""
    heights: set[float] = set()
    for frame in _documents(frames):
        for value in frame.iterfind(".//{*}axisValue"):
            if value.findtext("{*}axisType") == "ZSTACK":
                heights.add(float(value.findtext("{*}position") or 0))
        if len(heights) > 1:
            return microns(round(max(heights) - min(heights), 6), "um")
    return next((microns(axis.findtext("{*}step"), "um") for axis in _axes(image, "ZSTACK")), None)


def _channel(image: Element, key: str, described: Element | None) -> Channel:
    laser = image.findtext(f".//{{*}}channel[@id='{key}']//{{*}}laserDataId")
    lasers = (one for one in image.iterfind(".//{*}mainLaser") if one.get("laserDataId") == laser)
    detector = f".//{{*}}pmt[@channelId='{key}']/{{*}}"
    return Channel(
        "" if described is None else described.findtext("{*}name", ""),
        acquisition(
            laser=next((one.findtext("{*}transmissivity") for one in lasers), None),
            gain=image.findtext(f"{detector}voltage"),
            offset=image.findtext(f"{detector}offset"),
        ),
    )
