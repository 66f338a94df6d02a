"""What an image file holds, and how a user picks a series, a channel and a time point from it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_pnn.errors import InputError, MissingChoiceError

PLANES = "planes"
"""In place of a channel or a time point: these are really the planes of a z-stack."""

_SQUARE_TOLERANCE = 0.1
_MOST_LISTED = 12


@dataclass(frozen=True, kw_only=True)
class Series:
    """One image of a file."""

    index: int
    name: str
    times: int
    planes: int
    height: int
    width: int
    pixel_um: float | None
    y_um: float | None
    z_um: float | None
    bits: int
    dtype: str
    channels: tuple[str, ...]
    acquisition: tuple[dict[str, float], ...]  # for each channel
    grey: int | None = None  # a brightfield photo's channel that is the mean of its colours
    planes_from: str = ""  # "time" or "channel", if those are taken as its planes
    flaw: str = ""

    @property
    def axes(self) -> str:
        """In the order TZCYX, without those of length 1."""
        return "".join(self._sizes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._sizes.values())

    @property
    def obstacle(self) -> str:
        """Why nothing can be measured in this series, if so."""
        x_um, y_um = self.pixel_um, self.y_um
        if self.flaw:
            return self.flaw
        if self.height == 1:
            return "it is a line or XZ scan, not a picture in X and Y"
        if x_um and y_um and not math.isclose(x_um, y_um, rel_tol=_SQUARE_TOLERANCE):
            return (
                f"its pixels are not square ({x_um:.4g} µm wide, {y_um:.4g} µm high); "
                "resample it, for example with Fiji's Image > Scale"
            )
        return ""

    @property
    def _sizes(self) -> dict[str, int]:
        stored = len(self.channels) - (self.grey is not None)
        sizes = {"T": self.times, "Z": self.planes, "C": stored, "Y": self.height}
        return {axis: size for axis, size in sizes.items() if size > 1} | {"X": self.width}


def choose_series(path: Path, all_series: Sequence[Series], wanted: str | None) -> Series:
    """The series of that name, or of that number from 1. Only a lone one needs no choice."""
    names = tuple(series.name for series in all_series)
    return all_series[_choose(path, names, wanted, option="series", plural="series")]


def choose_channel(path: Path, series: Series, wanted: str | None) -> int:
    """The index of the channel of that name, or of that number from 1."""
    if wanted is None and series.grey is not None and len(series.channels) == 4:
        return series.grey
    other = _or_planes(series)
    return _choose(path, series.channels, wanted, option="channel", plural="channels", other=other)


def choose_time(path: Path, series: Series, wanted: str | None) -> int:
    """The index of the time point of that number from 1."""
    if wanted is None and series.times > 1:
        message = f"{path}: has {series.times} time points; choose one{_or_planes(series)}"
        raise MissingChoiceError(message, "time", tuple(map(str, range(1, series.times + 1))))
    number = (wanted or "1").strip()
    if not (number.isdecimal() and 1 <= int(number) <= series.times):
        raise InputError(f"{path}: has no time point {wanted!r}; they run from 1 to {series.times}")
    return int(number) - 1


def distinct_names(names: Sequence[str], kind: str) -> tuple[str, ...]:
    """Names that each pick one item: none is blank, repeated or another item's number."""
    tidy = [" ".join(name.split()) for name in names]
    uses = Counter(name.casefold() for name in tidy)
    distinct = []
    for number, name in enumerate(tidy, start=1):
        if not name:
            distinct.append(f"{kind} {number}")
        elif uses[name.casefold()] > 1 or (name.isdecimal() and int(name) <= len(names)):
            distinct.append(f"{name} ({kind} {number})")
        else:
            distinct.append(name)
    return tuple(distinct)


def _or_planes(series: Series) -> str:
    return f", or '{PLANES}' if they are the planes of a z-stack" * (series.planes == 1)


def _choose(
    path: Path,
    names: tuple[str, ...],
    wanted: str | None,
    *,
    option: str,
    plural: str,
    other: str = "",
) -> int:
    listing = ", ".join(f"{n} = {name}" for n, name in enumerate(names[:_MOST_LISTED], start=1))
    listing += ", …" * (len(names) > _MOST_LISTED)
    if wanted is None:
        if len(names) == 1:
            return 0
        message = f"{path}: has {len(names)} {plural} ({listing}); choose one{other}"
        raise MissingChoiceError(message, option, names)
    for index, name in enumerate(names):
        if wanted.strip().casefold() in (name.casefold(), str(index + 1)):
            return index
    raise InputError(f"{path}: has no {option} {wanted!r}; it has {listing}")
