"""What the reader of one format hands over, and the checks that all readers share."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError

# Deflate, the best of the usual codecs on blank images, reaches about 1,000 to 1.
_MAX_COMPRESSION = 2000
_HARMLESS_BYTES = 2**28
_MAX_PLANE_PIXELS = 2**31
_MAX_SERIES = 100_000


@dataclass(frozen=True)
class Channel:
    name: str = ""
    acquisition: Mapping[str, float] = field(default_factory=dict)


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
    channels: Sequence[Channel] = (Channel(),)
    name: str = ""
    bits: int | None = None
    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None
    flaw: str = ""  # why it cannot be measured, although the file is whole
    check: Callable[[], object] = lambda: None  # a search for damage, too slow for every opening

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


def check_plane_size(path: Path, source: Source) -> None:
    if source.height * source.width > _MAX_PLANE_PIXELS:
        raise InputError(
            f"{path}: a plane of {source.width:,} × {source.height:,} pixels is over the limit "
            f"of {_MAX_PLANE_PIXELS:,}; export a region of it"
        )
