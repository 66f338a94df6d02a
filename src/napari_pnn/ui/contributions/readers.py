"""What napari calls when a file or a folder is dragged onto it."""

from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from napari import current_viewer
from napari.utils.notifications import show_info

from napari_pnn.errors import InputError
from napari_pnn.formats.images import (
    Series,
    format_of,
    image_name,
    list_series,
    read_lazily,
    sets_at,
)
from napari_pnn.study.store import Study, is_study
from napari_pnn.workflows.cohort.previews import display_range

_Layer = tuple[Any, ...]
_Paths = str | Sequence[str]

_MOST_LAYERS = 24  # napari takes about a tenth of a second for each
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def get_reader(path: _Paths) -> Callable[[_Paths], list[_Layer]] | None:
    """Several paths are napari's "Open as stack", which is left to napari."""
    if (one := _only(path)) is None:
        return None
    if is_study(one):
        return _open_study
    return _read_image if _is_image(one) else None


def _only(path: _Paths) -> Path | None:
    paths = [path] if isinstance(path, str | Path) else path
    return Path(paths[0]) if len(paths) == 1 else None


def _is_image(path: Path) -> bool:
    if path.is_dir():
        return bool(sets_at(path))
    try:
        format_of(path)
    except InputError:
        return False
    return True


def _open_study(path: _Paths) -> list[_Layer]:
    """A study is shown by the docks, whose layers follow the store."""
    from napari_pnn.ui.launch import open_docks

    folder, viewer = _only(path), current_viewer()
    if folder is None or viewer is None:
        raise InputError(f"{path}: a study needs a napari window to open in")
    Study(folder).close()  # a bad one is refused before the docks appear
    open_docks(viewer, [folder])
    return [(None,)]


def _read_image(path: _Paths) -> list[_Layer]:
    file = _only(path)
    assert file is not None
    found = [series for series in list_series(file) if not series.flaw]
    if not found:
        raise InputError(f"{file}: holds no picture that can be shown")
    layers: list[_Layer] = []
    for shown, series in enumerate(found):
        if layers and len(layers) + len(series.channels) > _MOST_LAYERS:
            show_info(
                f"Showing {shown} of {len(found)} series. A study can use any of them, or all."
            )
            break
        name = image_name(file) + f" [{series.name}]" * (len(found) > 1)
        layers += _layers(file, series, name, is_visible=not layers)
    return layers


def _layers(file: Path, series: Series, name: str, is_visible: bool) -> list[_Layer]:
    """A layer for each channel. Z stays beside T, so that layers of other shapes line up."""
    is_calibrated, is_alone = series.pixel_um is not None, len(series.channels) == 1
    ndim = 4 if series.times > 1 else 3 if series.planes > 1 else 2
    x_um = series.pixel_um or 1.0
    z_um = (series.z_um or 1.0) if is_calibrated else 1.0
    placement = {
        "scale": (1.0, z_um, series.y_um or x_um, x_um)[-ndim:],
        "units": ("pixel", *["um" if is_calibrated else "pixel"] * 3)[-ndim:],
        "axis_labels": ("time", "plane", "y", "x")[-ndim:],
    }
    layers = []
    stacks = read_lazily(file, series.index)
    for channel, stack, colour in zip(series.channels, stacks, cycle(_COLOURS), strict=False):
        middle = np.asarray(stack[0, series.planes // 2])
        named_colour = channel.casefold() if channel.casefold() in _COLOURS else colour
        looks = {
            "name": name if is_alone else f"{name}: {channel}",
            "colormap": "gray" if is_alone else named_colour,
            "blending": "translucent" if is_alone else "additive",
            "contrast_limits": display_range(middle),
            "rgb": False,
            "visible": is_visible,
        }
        pixels = {2: middle, 3: stack[0], 4: stack}[ndim]
        layers.append((pixels, placement | looks, "image"))
    return layers
