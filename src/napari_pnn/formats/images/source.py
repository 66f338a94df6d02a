"""What the reader of one format hands over, and the checks that all readers share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_pnn.errors import InputError

# Deflate, the best of the usual codecs on blank images, reaches about 1,000 to 1.
_MAX_COMPRESSION = 2000
_HARMLESS_BYTES = 2**28


@dataclass(frozen=True)
class Source:
    """One series as its file stores it.

    `axes` has Y and X and any of T, Z and C, in the order of the array that `load` returns.
    `channels` maps each position along C that is on offer to its name, or to "" for none.
    """

    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]
    channels: Mapping[int, str]
    name: str = ""
    bits: int | None = None
    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None


def damaged(path: Path, detail: str) -> InputError:
    return InputError(f"{path}: is damaged or cut short ({' '.join(detail.split())})")


def check_claimed_size(path: Path, claimed_bytes: int) -> None:
    """Refuse a header that promises more pixels than the file can hold, before allocating."""
    if claimed_bytes <= 0:
        raise damaged(path, "it has no pixels")
    if claimed_bytes > max(_HARMLESS_BYTES, _MAX_COMPRESSION * path.stat().st_size):
        raise damaged(path, f"it is too small for the {claimed_bytes / 1e9:,.1f} GB it claims")
