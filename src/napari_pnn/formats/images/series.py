"""What an image file holds, and how a user picks a series and a channel from it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_pnn.errors import InputError, MissingChoiceError


@dataclass(frozen=True)
class Series:
    """One image of a file. `axes` are in the order TZCYX, without T, Z or C of length 1."""

    index: int
    name: str
    axes: str
    shape: tuple[int, ...]
    pixel_um: float | None
    z_um: float | None
    bits: int
    dtype: str
    channels: tuple[str, ...]

    @property
    def planes(self) -> int:
        return self.shape[self.axes.index("Z")] if "Z" in self.axes else 1

    @property
    def height(self) -> int:
        return self.shape[-2]

    @property
    def width(self) -> int:
        return self.shape[-1]


def choose_series(path: Path, all_series: Sequence[Series], wanted: str | None) -> Series:
    """The series of that name, or of that number from 1. Only a lone one needs no choice."""
    names = tuple(series.name for series in all_series)
    return all_series[_choose(path, names, wanted, option="series", plural="series")]


def choose_channel(path: Path, series: Series, wanted: str | None) -> int:
    """The index of the channel of that name, or of that number from 1."""
    return _choose(path, series.channels, wanted, option="channel", plural="channels")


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


def _choose(
    path: Path, names: tuple[str, ...], wanted: str | None, *, option: str, plural: str
) -> int:
    listing = ", ".join(f"{number} = {name}" for number, name in enumerate(names, start=1))
    if wanted is None:
        if len(names) == 1:
            return 0
        message = f"{path}: has {len(names)} {plural} ({listing}); choose one"
        raise MissingChoiceError(message, option, names)
    for index, name in enumerate(names):
        if wanted.strip().casefold() in (name.casefold(), str(index + 1)):
            return index
    raise InputError(f"{path}: has no {option} {wanted!r}; it has {listing}")
