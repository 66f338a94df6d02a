"""From a file to an image that can be measured: its series, channel, calibration and pixels."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import (
    choose_channel,
    choose_series,
    fingerprint,
    list_series,
    read_stack,
)
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study

# From electron microscopy to a slide scanner's overview; beyond it the unit must be wrong.
PLAUSIBLE_UM = (0.001, 100.0)


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about the files. A size given here overrules a file's own."""

    channel: str | None = None
    series: str | None = None
    pixel_um: float | None = None
    z_um: float | None = None
    overrule_files: bool = True  # False: the sizes are only for files that state none

    def __post_init__(self) -> None:
        for what, size in [("pixel size", self.pixel_um), ("z step", self.z_um)]:
            if size is not None:
                check_size(what, size)

    def settle(self, given: float | None, stated: float | None) -> float | None:
        return (given or stated) if self.overrule_files else (stated or given)


def check_size(what: str, size_um: float) -> None:
    low, high = PLAUSIBLE_UM
    if not (math.isfinite(size_um) and low <= size_um <= high):
        raise InputError(f"The {what} must lie between {low:g} and {high:g} µm, not {size_um:g}.")


def inspect_image(file: Path, name: str, options: ReadOptions) -> Image:
    """The record of a file, from its header. An unknown pixel size is asked for."""
    series = choose_series(file, list_series(file), options.series)
    channel = choose_channel(file, series, options.channel)
    pixel_um = options.settle(options.pixel_um, series.pixel_um)
    if pixel_um is None:
        raise MissingChoiceError(f"{file}: the file does not state its pixel size", "pixel_um")
    return Image(
        name=name,
        path=name,
        series=series.index,
        channel=channel,
        fingerprint=fingerprint(file),
        planes=series.planes,
        height=series.height,
        width=series.width,
        dtype=np.dtype(series.dtype).name,
        bits=series.bits,
        pixel_um=pixel_um,
        z_um=options.settle(options.z_um, series.z_um) if series.planes > 1 else None,
    )


def check_agreement(study: Study, options: ReadOptions) -> None:
    """How a study's images are read was settled when they joined it."""
    if options == ReadOptions():
        return
    settled = study.settings
    for image in study.images():
        asked = inspect_image(
            study.file_of(image),
            image.name,
            ReadOptions(
                options.channel or settled.channel,
                options.series or settled.series,
                options.pixel_um or image.pixel_um,
                options.z_um or image.z_um,
            ),
        )
        for field in ("channel", "series", "pixel_um", "z_um"):
            if getattr(asked, field) != getattr(image, field):
                raise InputError(f"{study.folder}: {image.name} joined with another {field}")


def read_pixels(file: Path, image: Image) -> np.ndarray:
    """The (z, y, x) stack, provided that the file is still the one that the points belong to."""
    if not file.exists():
        raise InputError(f"{file}: the image is missing; put it back where it was")
    if fingerprint(file) != image.fingerprint:
        raise InputError(f"{file}: the file has changed since it joined the study; restore it")
    return read_stack(file, image.series, image.channel)


def load_stack(study: Study, image: Image) -> np.ndarray:
    return read_pixels(study.file_of(image), image)


def read_channels(file: Path, image: Image) -> dict[str, np.ndarray]:
    """Every channel's stack by its name, the study's own among them."""
    names = list_series(file)[image.series].channels
    return {name: read_pixels(file, replace(image, channel=n)) for n, name in enumerate(names)}


class ImageFinder:
    """Finds the image that a table or a user names, by its path or by any unique end of it."""

    def __init__(self, images: Iterable[Image]) -> None:
        self._by_name: dict[str, Image] = {}
        self._by_ending: dict[tuple[str, ...], list[Image]] = defaultdict(list)
        for image in images:
            self._by_name[image.name] = image
            parts = _parts(image.name)
            bare = (*parts[:-1], PurePosixPath(parts[-1]).stem)
            for ending in {way[start:] for way in (parts, bare) for start in range(len(way))}:
                self._by_ending[ending].append(image)

    def find(self, name: str) -> Image:
        if name in self._by_name:
            return self._by_name[name]
        parts = _parts(name)
        # A longer path, as from another computer, must end in all of the image's own.
        matches = (
            self._by_ending.get(parts)
            or [
                image
                for start in range(1, len(parts))
                for image in self._by_ending.get(parts[start:], ())
                if _parts(image.name) == parts[start:]
            ][:1]
        )
        if not matches:
            raise InputError(f"no image {name!r} in the study")
        if len(matches) > 1:
            raise InputError(f"{name!r} could be {matches[0].name} or {matches[1].name}")
        return matches[0]


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.strip().replace("\\", "/").casefold()).parts
