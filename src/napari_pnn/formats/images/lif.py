"""Leica LIF, LOF and XLEF. Each tile is a series, and each step of a wavelength scan a channel."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from liffile import LifFile, LifImage, LifImageABC
from liffile.liffile import case_sensitive_path

from napari_pnn.formats.images.colours import colours_of
from napari_pnn.formats.images.sidecars import leica_axes
from napari_pnn.formats.images.source import (
    Channel,
    Source,
    acquisition,
    damaged,
    name_at,
    positions,
    silence,
)

silence("liffile")

_CHANNEL_AXES = ("Λ", "λ", "C")  # excitation, emission, detector


@contextmanager
def open_lif(path: Path) -> Iterator[list[Source]]:
    with LifFile(path) as lif:
        # Lifetime histograms are no LifImage, and a scan that never ran has no X.
        images = [one for one in lif.images if isinstance(one, LifImage) and "X" in one.sizes]
        yield [source for image in images for source in _sources(path, image)]


def project_files(path: Path) -> list[Path]:
    """An XLEF, and the files in which its pixels lie."""
    with LifFile(path) as lif:
        parts = (file for image in lif.images for file in _pixel_files(image))
        return list(dict.fromkeys([path, *filter(Path.is_file, parts)]))


def _pixel_files(image: LifImageABC) -> Iterator[Path]:
    for frame in image.memory_block.frames:
        file = os.path.normpath(Path(image.parent.dirname, frame.file))
        with suppress(OSError):  # LAS X writes the names in lower case
            file = file if Path(file).exists() else case_sensitive_path(file)
        yield Path(file)


def _sources(path: Path, image: LifImage) -> Iterator[Source]:
    sizes, block = image.sizes, image.memory_block
    if block.offset >= 0 and block.offset + block.size > path.stat().st_size:
        raise damaged(path, f"it ends in the middle of {image.name}")
    lost = next((file for file in _pixel_files(image) if not file.is_file()), None)
    if lost or image.nbytes > block.size:  # a scan that was stopped; the other series are good
        flaw = f"it lacks {lost.name}" if lost else "it holds fewer pixels than its header says"
        blank = np.zeros((1, 1), image.dtype)
        yield Source(
            height=1, width=1, dtype=blank.dtype, plane=lambda *_: blank, name=image.name, flaw=flaw
        )
        return
    channel_sizes = {axis: sizes[axis] for axis in _CHANNEL_AXES if axis in sizes}
    channel_places = list(positions(channel_sizes))
    described = image.xml_element.findall("./Data/Image/ImageDescription//ChannelDescription")
    described.sort(key=lambda channel: int(channel.get("BytesInc", 0)))
    channels = _channels(image, described, channel_places)
    steps = {axis: step for axis, (_, step) in leica_axes(image.xml_element).items()}

    def plane(position: dict[str, int], time: int, z: int, channel: int) -> np.ndarray:
        return _plane(image, position | channel_places[channel] | {"T": time, "Z": z})

    known = {"T", "Z", "Y", "X", "S", *_CHANNEL_AXES}
    for position in positions({axis: n for axis, n in sizes.items() if axis not in known}):
        yield Source(
            times=sizes.get("T", 1),
            planes=sizes.get("Z", 1),
            height=sizes.get("Y", 1),
            width=sizes["X"],
            dtype=image.dtype,
            plane=partial(plane, position),
            colours=colours_of(partial(plane, position)) if "S" in sizes else None,
            channels=channels,
            name=name_at(image.path, position),
            bits=max(int(channel.get("Resolution", 0)) for channel in described),
            x_um=steps.get("X"),
            y_um=steps.get("Y"),
            z_um=steps.get("Z"),
        )


def _plane(image: LifImage, at: dict[str, int]) -> np.ndarray:
    """A frame is what was scanned in one go: a plane or, in an XZ scan, a row of every plane."""
    inner = image.frames.frame_dims
    outer = {axis: at.get(axis, 0) for axis in image.dims if axis not in inner}
    within = tuple(at.get(axis, slice(None)) for axis in inner)
    if "Y" in inner:
        return image.frame(out=None, **outer)[within]
    rows = positions({"Y": image.sizes["Y"]} if "Y" in outer else {})
    return np.stack([image.frame(out=None, **outer | row)[within] for row in rows])


def _channels(
    image: LifImage, described: list[Element], places: list[dict[str, int]]
) -> list[Channel]:
    detectors = image.sizes.get("C", 1)
    settings = _settings(image.xml_element)
    channels = []
    for place in places:
        detector = place.get("C", 0)
        name = [f"{1e9 * image.coords[a][i]:.0f} nm" for a, i in place.items() if a != "C"]
        if "S" not in image.sizes and (detectors > 1 or not name):
            name.append(described[detector].get("LUTName", ""))
        channels.append(
            Channel(" ".join(name), settings[detector] if len(settings) == detectors else {})
        )
    return channels


def _settings(image: Element) -> list[dict[str, float]]:
    """For each detector in use, in the order of the channels. Laser is the sum of the lines on."""
    hardware = "./Data/Image/Attachment[@Name='HardwareSetting']/"
    scan = "ATLConfocalSettingDefinition"
    scans = image.findall(f"{hardware}/LDM_Block_Sequential_List/{scan}")
    settings = []
    for one in scans or image.findall(hardware + scan):
        powers = [float(line.get("IntensityDev", 0)) for line in one.iter("LaserLineSetting")]
        laser = math.fsum(powers) if powers else None
        settings += [
            acquisition(laser=laser, gain=detector.get("Gain"), offset=detector.get("Offset"))
            for detector in one.iterfind("./DetectorList/Detector[@IsActive='1']")
        ]
    return settings
