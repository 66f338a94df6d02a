"""ScanImage 3 to 2023: a TIFF whose pages only its settings can sort.

Pages run through the channels, then the frames of one slice, then the slices, and after any
frames in which the objective flies back, through the next volume.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_pnn.formats.images.source import Channel, Source, acquisition
from napari_pnn.formats.images.tiff_metadata import Metadata, resolution_metadata
from napari_pnn.formats.images.tiff_pages import PageFinder, check_page_chain, source_of_pages
from napari_pnn.formats.images.units import microns

_SETTING = re.compile(r"^(?:state|(?:scanimage\.)?SI\d?)\.([\w.]+) *= *(.*)", re.MULTILINE)
_NUMBER = re.compile(r"-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)", re.IGNORECASE)
# Each setting by its names in the releases from 2020, from 2015, 4 and 3.
_NAMES = {
    "channels": ("hChannels.channelSave", "channelsSave"),
    "slices": (
        *("hStackManager.actualNumSlices", "hStackManager.numSlices"),
        *("stackNumSlices", "acq.numberOfZSlices"),
    ),
    "frames": ("hStackManager.framesPerSlice", "acqNumFrames", "acq.numberOfFrames"),
    "averaged": ("hScan2D.logAverageFactor", "acqNumAveragedFrames", "acq.numAvgFramesSave"),
    "frames a file": ("hScan2D.logFramesPerFile", "loggingFramesPerFile", "acq.framesPerFile"),
    "step": (
        *("hStackManager.actualStackZStepSize", "hStackManager.stackZStepSize"),
        *("stackZStepSize", "acq.zStepSize"),
    ),
    "fast": ("hFastZ.enable", "fastZEnable"),
    "discards": ("hFastZ.discardFlybackFrames", "fastZDiscardFlybackFrames"),
    "discarded": ("hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames"),
    "laser": ("hBeams.powers", "beamPowers"),
}


class Settings(dict[str, str]):
    """As MATLAB wrote them. Empty for any other program's TIFF."""

    @classmethod
    def of(cls, page: tifffile.TiffPage) -> "Settings":
        for text in (page.software, page.description):
            if text.lstrip().startswith("{") and '"hStackManager"' in text:
                return cls(_flattened(json.loads(text).get("SI", {})))
        found = cls(_SETTING.findall(f"{page.software}\n{page.description}".replace("\r", "\n")))
        return found if found.numbers("slices") or found.numbers("channels") else cls()

    def numbers(self, name: str) -> list[float]:
        for spelling in _NAMES.get(name, (name,)):
            text = self.get(spelling, "").replace("true", "1").replace("false", "0")
            if found := _NUMBER.findall(text):
                return list(map(float, found))
        return []

    def number(self, name: str, default: float = 0) -> float:
        return next(iter(self.numbers(name)), default)

    @property
    def saved_channels(self) -> list[int]:
        listed = [int(number) for number in self.numbers("channels")]
        ticked = [n for n in range(1, 5) if self.number(f"acq.savingChannel{n}")]
        counted = range(1, int(self.number("acq.numberOfChannelsSave", 1)) + 1)
        return listed or ticked or list(counted[:4]) or [1]


def scanimage_source(
    path: Path, tiff: tifffile.TiffFile, settings: Settings, find: PageFinder
) -> Source:
    check_page_chain(path, tiff, may_end_open=True)
    channels = settings.saved_channels
    frames = len(tiff.pages) // len(channels)
    slices, repeats, flyback = _volume(settings, frames)
    period = slices * repeats + flyback
    volumes = max(1, (frames + flyback) // period)
    held = min(slices, frames // repeats)  # fewer in a stack that was stopped early
    pages = {
        (v * repeats + r, z, c): (path, (v * period + z * repeats + r) * len(channels) + c)
        for v, z, r, c in product(*map(range, (volumes, held, repeats, len(channels))))
    }
    metadata = replace(
        _pixel_size(settings, tiff.pages.first),
        z_um=_step_um(settings, slices),
        channels=tuple(_channel(settings, number) for number in channels),
    )
    flaw = ""
    if slices > 1 and (share := settings.number("frames a file")) < math.inf and share % period:
        flaw = "its stack is split over several files" * (frames == share or _is_sequel(tiff))
    if settings.number("hRoiManager.mroiEnable") and _has_several_fields(tiff.pages.first):
        flaw = "its pages join several scan fields (mROI); save each field by itself"
    return replace(source_of_pages(path, pages, find, metadata), flaw=flaw)


def _volume(settings: Settings, frames_held: int) -> tuple[int, int, int]:
    """Slices, pages of a channel in each slice, and flyback frames after the last."""
    is_stack = settings.number("hStackManager.enable", default=1)
    slices = max(1, int(settings.number("slices"))) if is_stack else 1
    if slices == 1:
        return 1, 1, 0
    frames = settings.number("frames", default=1)
    # Before 3.7, averaging took in all the frames of a slice.
    averaged = settings.number("averaged", frames if settings.number("acq.averaging") else 1)
    mode = settings.get("hStackManager.stackMode")
    is_fast = "fast" in mode if mode else settings.number("fast")
    has_repeats = math.isfinite(frames) and (mode or not is_fast) and frames_held != slices
    repeats = min(max(1, int(frames // max(averaged, 1))), frames_held) if has_repeats else 1
    if with_flyback := settings.number("hStackManager.numFramesPerVolumeWithFlyback"):
        flyback = with_flyback - settings.number("hStackManager.numFramesPerVolume", with_flyback)
    else:
        flyback = settings.number("discarded") * settings.number("discards", default=1)
    return slices, repeats, max(0, int(flyback)) if is_fast else 0


def _step_um(settings: Settings, slices: int) -> float | None:
    """None where the slices were taken at depths of the user's own, unevenly."""
    step = settings.number("step")
    depths = list(dict.fromkeys(settings.numbers("hStackManager.zs")))
    if len(depths) == slices > 1:
        steps = np.abs(np.diff(depths))
        if not np.allclose(steps, abs(step), rtol=0.1):
            step = steps.mean() if np.allclose(steps, steps.mean(), rtol=0.1) else 0
    return microns(step, "um")


def _pixel_size(settings: Settings, page: tifffile.TiffPage) -> Metadata:
    """Releases before 2016 know only the angles of their mirrors."""
    corners = np.reshape(settings.numbers("hRoiManager.imagingFovUm"), (-1, 2))
    if len(corners) != 4 or settings.number("hRoiManager.mroiEnable"):
        return resolution_metadata(page)
    width_um, height_um, _ = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    x_um, y_um = width_um / page.imagewidth, height_um / page.imagelength
    return Metadata(microns(x_um, "um"), microns(y_um, "um"))


def _channel(settings: Settings, number: int) -> Channel:
    names = re.findall(r"""['"](.*?)['"]""", settings.get("hChannels.channelName", ""))
    gains, powers = settings.numbers("hPmts.gains"), settings.numbers("laser")
    return Channel(
        dict(enumerate(names, start=1)).get(number, f"Channel {number}"),
        acquisition(
            laser=sum(powers) if powers else None, gain=dict(enumerate(gains, start=1)).get(number)
        ),
    )


def _is_sequel(tiff: tifffile.TiffFile) -> bool:
    """The files of one acquisition end in _00001, _00002 and so on, after its own number."""
    part = re.search(r"_\d+_(\d+)\.\w+$", tiff.filename)
    return part is not None and int(part[1]) > 1


def _has_several_fields(page: tifffile.TiffPage) -> bool:
    groups = json.loads(page.tags.valueof("Artist") or "{}").get("RoiGroups", {})
    fields = groups.get("imagingRoiGroup", {}).get("rois")
    return isinstance(fields, list) and len(fields) > 1


def _flattened(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, json.dumps(value)
