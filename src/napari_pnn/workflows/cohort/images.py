"""From a file to an image that can be measured: its series, channel, calibration and pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import Final, Literal

import numpy as np

from napari_pnn.calibration import check_size
from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import (
    Series,
    choose_channel,
    choose_series,
    choose_time,
    fingerprint,
    image_name,
    image_path,
    list_series,
    read_stack,
)
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.previews import ALL, with_previews
from napari_pnn.workflows.common.outcome import noting

UNKNOWN: Final = "unknown"


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about the files. A size given here overrules a file's own.

    `series` and `time` may be "all", which makes an image of each.
    """

    channel: str | None = None
    series: str | None = None
    pixel_um: float | None = None
    z_um: float | Literal["unknown"] | None = None
    time: str | None = None
    stack: bool | None = None  # whether the numbered files of a folder are planes
    overrule_files: bool = True  # False: the sizes are only for files that state none
    interactive: bool = False  # choices come with previews, and what may stay open is asked too

    def __post_init__(self) -> None:
        for what, size in [("pixel size", self.pixel_um), ("z step", self.z_um)]:
            if size is not None and size != UNKNOWN:
                check_size(what, size)

    def settle(self, given: float | None, stated: float | None) -> float | None:
        return (given or stated) if self.overrule_files else (stated or given)


ASKING = ReadOptions(overrule_files=False, interactive=True)
"""As the docks read: files are believed, and the user is asked for the rest."""


def inspect_images(file: Path, path: str, options: ReadOptions, problems: list[str]) -> list[Image]:
    """The records of what `options` pick from a file. `path` is how they are to refer to it."""
    found = list_series(file)
    name = path
    if (own_name := image_name(file)) != PurePath(path).name:
        name = (PurePath(path).parent / own_name).as_posix()
    with with_previews(file, found, options.interactive):
        chosen = found if is_all(options.series) else [choose_series(file, found, options.series)]
    images, content = [], fingerprint(file)
    for series in chosen:
        # A slash would read as a folder.
        label = f" [{series.name.replace('/', ' - ')}]" * (len(chosen) > 1)
        with noting(problems), with_previews(file, [series], options.interactive):
            images += _records(Path(f"{file}{label}"), series, options, name + label, path, content)
    return images


def inspect_image(file: Path, name: str, options: ReadOptions) -> Image:
    """The record of the one image that `options` pick from a file."""
    problems: list[str] = []
    images = inspect_images(file, name, options, problems)
    if problems:
        raise InputError(problems[0])
    if len(images) > 1:
        raise InputError(f"{file}: this takes one series and time point, not {ALL}")
    return images[0]


def inspect_files(
    files: Sequence[str | Path], options: ReadOptions, problems: list[str]
) -> list[Image]:
    """The images of loose files, named as given. Planes of one stack count once."""
    images, seen = [], set()
    for file in files:
        if (known_as := image_path(Path(file))) not in seen:
            seen.add(known_as)
            with noting(problems):
                images += inspect_images(Path(file), str(file), options, problems)
    return images


def _records(
    shown: Path, series: Series, options: ReadOptions, name: str, path: str, content: str
) -> list[Image]:
    if series.obstacle:
        raise InputError(f"{shown}: {series.obstacle}")
    channel = choose_channel(shown, series, options.channel)
    if is_all(options.time):
        times = list(range(series.times))
    else:
        times = [choose_time(shown, series, options.time)]
    pixel_um, z_um = _calibration(shown, series, options)
    return [
        Image(
            name=name + f" [t{time + 1}]" * (len(times) > 1),
            path=path,
            series=series.index,
            channel=channel,
            time=time,
            fingerprint=content,
            planes=series.planes,
            height=series.height,
            width=series.width,
            dtype=series.dtype,
            bits=series.bits,
            pixel_um=pixel_um,
            z_um=z_um,
            acquisition=series.acquisition[channel],
        )
        for time in times
    ]


def _calibration(file: Path, series: Series, options: ReadOptions) -> tuple[float, float | None]:
    pixel_um = options.settle(options.pixel_um, series.pixel_um)
    if pixel_um is None:
        raise MissingChoiceError(f"{file}: the file does not state its pixel size", "pixel_um")
    if series.planes == 1:
        return pixel_um, None
    if options.interactive and options.z_um is None and series.z_um is None:
        raise MissingChoiceError(f"{file}: the file does not state its z step", "z_um")
    return pixel_um, options.settle(None if options.z_um == UNKNOWN else options.z_um, series.z_um)


def is_all(wanted: str | None) -> bool:
    return (wanted or "").strip().casefold() == ALL


def check_agreement(study: Study, options: ReadOptions) -> None:
    """How a study's images are read was settled when they joined it."""
    names = ("channel", "series", "time", "pixel_um", "z_um")
    given = {name: value for name in names if (value := getattr(options, name))}
    described = cache(list_series)
    for image in study.images() if given else ():
        file = study.file_of(image)
        for name, value in given.items():
            if name in ("series", "time") and is_all(value):
                continue
            if name == "series":
                value = choose_series(file, described(file), value).index
            elif name in ("channel", "time"):
                choose = choose_channel if name == "channel" else choose_time
                value = choose(file, described(file)[image.series], value)
            if value != getattr(image, name) and (name != "z_um" or image.planes > 1):
                raise InputError(f"{study.folder}: {image.name} joined with another {name}")


def read_pixels(file: Path, image: Image) -> np.ndarray:
    """The (z, y, x) stack, provided that the file is still the one that the points belong to.

    A large one is read as it is indexed, and has none of an array's methods.
    """
    _check_unchanged(file, image)
    return read_stack(file, image.series, image.channel, image.time)


def _check_unchanged(file: Path, image: Image) -> None:
    if not file.exists():
        raise InputError(f"{file}: the image is missing; put it back, or relink the study")
    if fingerprint(file) != image.fingerprint:
        raise InputError(
            f"{file}: the file has changed since it joined the study; restore it, or relink it"
        )


def load_stack(study: Study, image: Image) -> np.ndarray:
    return read_pixels(study.file_of(image), image)


def read_channels(file: Path, image: Image) -> dict[str, np.ndarray]:
    """Every channel's stack by its name, the study's own among them."""
    _check_unchanged(file, image)
    names = list_series(file)[image.series].channels
    return {name: read_stack(file, image.series, n, image.time) for n, name in enumerate(names)}
