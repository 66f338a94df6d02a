"""From a file to an image that can be measured: its series, channel, calibration and pixels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Final, Literal, NamedTuple, TypeVar, cast

import numpy as np

from napari_pnn.calibration import check_size, is_plausible
from napari_pnn.errors import InputError, MissingChoiceError
from napari_pnn.formats.images import (
    PLANES,
    Series,
    choose_channel,
    choose_series,
    choose_time,
    fingerprint,
    image_name,
    image_path,
    list_series,
    read_pyramid,
    read_stack,
)
from napari_pnn.formats.images.lazy import LazyArray
from napari_pnn.study.records import Image
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.previews import ALL, with_previews
from napari_pnn.workflows.common.outcome import noting

UNKNOWN: Final = "unknown"
_SQUARE_WITHIN = 1e-3  # headers round their sizes
Read = TypeVar("Read")


class Scale(NamedTuple):
    """What a user has set on a layer, in µm. None leaves the file's own."""

    z_um: float | None
    y_um: float | None
    pixel_um: float | None


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about the files. A size given here overrules a file's own.

    `series` and `time` may be "all", which makes an image of each. `channel` or `time` may be
    "planes", where the channels, colours or frames are really the planes of a z-stack.
    """

    channel: str | None = None
    series: str | None = None
    pixel_um: float | None = None
    z_um: float | Literal["unknown"] | None = None
    time: str | None = None
    stack: bool | None = None  # whether the numbered files of a folder are planes
    dark_on_light: bool | None = None  # of dendrites; None: as the pixels show
    overrule_files: bool = True  # False: the sizes are only for files that state none
    interactive: bool = False  # choices come with previews, and what may stay open is asked too
    cell_channel: str | None = None  # in fields of nets, the stain of the cells
    levels: Sequence[str] | None = None  # the column for each level of folders, or "skip"
    scales: Mapping[Path, Scale] = field(default_factory=dict)  # as if those files stated them

    def __post_init__(self) -> None:
        for what, size in [("pixel size", self.pixel_um), ("z step", self.z_um)]:
            if size is not None and size != UNKNOWN:
                check_size(what, size)

    @property
    def planes_from(self) -> str | None:
        """None leaves it to what is most likely. To choose a channel says that there are some."""
        for option in ("time", "channel"):
            if _says(getattr(self, option), PLANES):
                return option
        return "" if self.channel else None


ASKING = ReadOptions(overrule_files=False, interactive=True)
"""As the docks read: files are believed, and the user is asked for the rest."""


def inspect_images(file: Path, path: str, options: ReadOptions, problems: list[str]) -> list[Image]:
    """The records of what `options` pick from a file. `path` is how they are to refer to it."""
    found = list_series(file, options.planes_from)
    if scale := options.scales.get(file):
        sizes = {name: size for name, size in scale._asdict().items() if size}
        found = [replace(series, **sizes) for series in found]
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
    channel = _chosen(choose_channel, shown, series, options.channel)
    if is_all(options.time):
        times = list(range(series.times))
    else:
        times = [_chosen(choose_time, shown, series, options.time)]
    pixel_um, z_um = _size(shown, series, options, "pixel_um"), None
    if pixel_um is None:
        raise MissingChoiceError(f"{shown}: the file does not state its pixel size", "pixel_um")
    if series.planes > 1:
        z_um = _size(shown, series, options, "z_um")
        if z_um is None and options.interactive and options.z_um != UNKNOWN:
            raise MissingChoiceError(f"{shown}: the file does not state its z step", "z_um")
    aspect = series.y_um / series.pixel_um if series.y_um and series.pixel_um else 1.0
    return [
        Image(
            name=name + f" [t{time + 1}]" * (len(times) > 1),
            path=path,
            series=series.index,
            channel=channel,
            cell_channel=cell_channel_of(shown, series, channel, options.cell_channel),
            time=time,
            planes_from=series.planes_from,
            fingerprint=content,
            planes=series.planes,
            height=series.height,
            width=series.width,
            dtype=series.dtype,
            bits=series.bits,
            pixel_um=pixel_um,
            aspect=aspect if abs(aspect - 1) > _SQUARE_WITHIN else 1.0,
            z_um=z_um,
            acquisition=series.acquisition[channel],
        )
        for time in times
    ]


def _chosen(
    choose: Callable[[Path, Series, str | None], int],
    file: Path,
    series: Series,
    wanted: str | None,
) -> int:
    if not _says(wanted, PLANES):
        return choose(file, series, wanted)
    try:
        return choose(file, series, None)
    except MissingChoiceError as error:
        cause = f"has {series.planes} planes of its own, so choose a {error.option}"
        raise InputError(f"{file}: {cause}") from None


def cell_channel_of(file: Path, series: Series, channel: int, wanted: str | None) -> int | None:
    if wanted is None:
        return None
    if (cell_channel := choose_channel(file, series, wanted)) == channel:
        raise InputError(f"{file}: the cells need another channel than the nets, not {wanted!r}")
    return cell_channel


def _size(file: Path, series: Series, options: ReadOptions, name: str) -> float | None:
    """The pixel size or the z step: the user's, or else the file's if that can be true."""
    given, stated = getattr(options, name), getattr(series, name)
    if stated and is_plausible(stated):
        return given if given and given != UNKNOWN and options.overrule_files else stated
    if stated and given is None:
        what = "pixel size" if name == "pixel_um" else "z step"
        cause = f"{file}: states a {what} of {stated:g} µm, which cannot be right"
        if options.interactive:
            raise MissingChoiceError(cause, name)
        raise InputError(f"{cause}; correct the file, or give --{name.replace('_', '-')}")
    return None if given == UNKNOWN else given


def is_all(wanted: str | None) -> bool:
    return _says(wanted, ALL)


def _says(wanted: str | None, word: str) -> bool:
    return (wanted or "").strip().casefold() == word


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
                value = choose_series(file, described(file, image.planes_from), value).index
            elif name in ("channel", "time"):
                series = described(file, image.planes_from)[image.series]
                choose = choose_channel if name == "channel" else choose_time
                value = _chosen(choose, file, series, value)
            if value != getattr(image, name) and (name != "z_um" or image.planes > 1):
                raise InputError(f"{study.folder}: {image.name} joined with another {name}")


def series_of(file: Path, image: Image) -> Series:
    """What the image's file says of it."""

    def describe(alone: bool) -> Series:
        return list_series(file, image.planes_from, alone=alone)[image.series]

    return _as_it_joined(file, image, describe, lambda series: series.planes)


def read_pixels(file: Path, image: Image) -> np.ndarray:
    """The (z, y, x) stack, provided that the file is still the one that the points belong to.

    What is stained is bright: an image that is dark on light is inverted. A large stack is read as
    it is indexed, and has none of an array's methods.
    """
    return _bright_on_dark(read_as_recorded(file, image), image)


def _bright_on_dark(stack: np.ndarray, image: Image) -> np.ndarray:
    if not image.dark_on_light:
        return stack

    def inverted(pixels: np.ndarray) -> np.ndarray:
        if pixels.dtype.kind == "u":
            white = min(2**image.bits - 1, np.iinfo(pixels.dtype).max)
            return white - np.minimum(pixels, white)
        return -pixels if pixels.dtype.kind == "f" else ~pixels

    if isinstance(stack, np.ndarray):
        return inverted(stack)
    return cast(np.ndarray, LazyArray(stack.shape, stack.dtype, lambda z: inverted(stack[z])))


def read_as_recorded(file: Path, image: Image) -> np.ndarray:
    for size in filter(None, (image.pixel_um, image.z_um)):
        if not is_plausible(size):  # as a study of format 1 took it from the header
            raise InputError(f"{file}: a size of {size:g} µm cannot be right; correct it")
    read = partial(read_stack, file, image.series, image.channel, image.time, image.planes_from)
    return _as_it_joined(file, image, read, len)


def read_levels(file: Path, image: Image) -> list[np.ndarray]:
    """The stack at full size and, if it is large, at ever smaller ones. All are read on demand."""
    read = partial(read_pyramid, file, image.series, image.channel, image.planes_from)
    levels = _as_it_joined(file, image, read, lambda levels: levels[0].shape[1])
    return [_bright_on_dark(level[image.time], image) for level in levels]


def load_stack(study: Study, image: Image) -> np.ndarray:
    return read_pixels(study.file_of(image), image)


def read_channels(file: Path, image: Image) -> dict[str, np.ndarray]:
    """Every channel's stack by its name, the study's own among them."""
    names = series_of(file, image).channels
    return {name: read_pixels(file, replace(image, channel=n)) for n, name in enumerate(names)}


def is_in_place(file: Path, image: Image) -> bool:
    try:
        return any(fingerprint(file, alone=alone) == image.fingerprint for alone in (False, True))
    except InputError:
        return False


def _as_it_joined(
    file: Path, image: Image, read: Callable[..., Read], planes_of: Callable[[Read], int]
) -> Read:
    """A study of format 1 took each TIFF by itself, page by page, and its points count on that."""
    if not file.exists():
        raise InputError(f"{file}: the image is missing; put it back, or relink the study")
    for alone in (False, True):
        is_same = fingerprint(file, alone=alone) == image.fingerprint
        if is_same and planes_of(result := read(alone=alone)) == image.planes:
            return result
    raise InputError(
        f"{file}: the file has changed since it joined the study; "
        "restore it, accept the change, or remove the image"
    )
