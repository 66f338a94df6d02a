"""What the reader of one format hands over, and the checks that all readers share."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.formats.images.colours import colour_channels

# Deflate, the best of the usual codecs on blank images, reaches about 1,000 to 1.
_MAX_COMPRESSION = 2000
_HARMLESS_BYTES = 2**28
_MAX_SERIES = 100_000


@dataclass(frozen=True)
class Channel:
    name: str = ""
    acquisition: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Level:
    """One resolution of an image, of which `read(time, z, channel, rows, columns)` gives a part."""

    height: int
    width: int
    read: Callable[[int, int, int, slice, slice], np.ndarray]

    def plane(self, time: int, z: int, channel: int) -> np.ndarray:
        return self.read(time, z, channel, slice(0, self.height), slice(0, self.width))


@dataclass(frozen=True, kw_only=True)
class Source:
    """One series of an open file.

    `plane(time, z, channel)` is (Y, X), or (Y, X, RGB) where there are `colours`, which says for
    the same three numbers which components are in use.
    """

    times: int = 1
    planes: int = 1
    height: int
    width: int
    dtype: np.dtype
    plane: Callable[[int, int, int], np.ndarray]
    colours: Callable[[int, int, int], dict[int, str]] | None = None
    levels: Sequence[Level] = ()  # largest first, where a part costs less than a whole plane
    channels: Sequence[Channel] = (Channel(),)
    name: str = ""
    bits: int | None = None
    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None
    planes_as_colours: int = 0  # how many, where a stack has most likely been saved as RGB
    flaw: str = ""  # why it cannot be measured, although the file is whole
    check: Callable[[], object] = lambda: None  # a search for damage, too slow for every opening

    @classmethod
    def of_levels(cls, levels: Sequence[Level], *, is_rgb: bool = False, **rest: Any) -> Self:
        full, smallest = levels[0], levels[-1]
        if is_rgb:
            rest["colours"] = lambda *at: colour_channels(smallest.plane(*at))
        return cls(height=full.height, width=full.width, plane=full.plane, levels=levels, **rest)

    @property
    def plane_bytes(self) -> int:
        return self.height * self.width * self.dtype.itemsize


def acquisition(**settings: float | str | None) -> dict[str, float]:
    """Those of a channel's settings that the file gives as numbers."""
    numbers = {}
    for name, value in settings.items():
        try:
            numbers[name] = float(f"{float(value):.6g}")  # type: ignore[arg-type]
        except (TypeError, ValueError):
            continue
    return {name: number for name, number in numbers.items() if math.isfinite(number)}


def percent_passed(attenuation: str | None) -> float | None:
    """Laser power, from the share of the light that is held back."""
    share = acquisition(share=attenuation).get("share")
    return None if share is None else 100 * (1 - share)


def positions(sizes: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Every place along axes, such as tiles, whose steps each count as a series of their own."""
    if math.prod(sizes.values()) > _MAX_SERIES:
        raise ValueError(f"it claims over {_MAX_SERIES:,} series")
    for indices in itertools.product(*map(range, sizes.values())):
        yield dict(zip(sizes, indices, strict=True))


def name_at(name: str, position: Mapping[str, int]) -> str:
    numbers = ".".join(str(index + 1) for index in position.values())
    return f"{name} #{numbers}" if name and numbers else name


def silence(library: str) -> None:
    """Readers log damage and read on. We report it in one line, so theirs stay off the terminal."""
    logger = logging.getLogger(library)
    logger.addHandler(logging.NullHandler())
    logger.propagate = False


def damaged(path: Path, detail: str) -> InputError:
    return InputError(f"{path}: is damaged or cut short ({' '.join(detail.split())[:160]})")


def check_claimed_size(path: Path, claimed_bytes: int, file_bytes: int | None = None) -> None:
    """Refuse a header that promises more pixels than the file can hold, before allocating."""
    if claimed_bytes <= 0:
        raise damaged(path, "it has no pixels")
    if claimed_bytes > max(_HARMLESS_BYTES, _MAX_COMPRESSION * (file_bytes or path.stat().st_size)):
        raise damaged(path, f"it is too small for the {claimed_bytes / 1e9:,.1f} GB it claims")


def scaled_by_reader(
    height: int, width: int, read: Callable[[int, int, int, slice, slice, int], np.ndarray]
) -> list[Level]:
    """For a library that picks from the file's pyramid by itself.

    `read` takes rows and columns of the full image, and the factor by which to shrink them.
    """

    def level(factor: int) -> Level:
        def part(time: int, z: int, channel: int, rows: slice, columns: slice) -> np.ndarray:
            sides = rows, columns
            full = [slice(side.start * factor, side.stop * factor) for side in sides]
            pixels = read(time, z, channel, full[0], full[1], factor)
            for axis, side in enumerate(sides):  # libraries round the size in their own ways
                if pixels.shape[axis] != side.stop - side.start:
                    pixels = pixels.take(range(side.stop - side.start), axis, mode="clip")
            return pixels

        return Level(height // factor, width // factor, part)

    halvings = max(0, min(height, width).bit_length() - 10)
    return [level(2**n) for n in range(halvings + 1)]
