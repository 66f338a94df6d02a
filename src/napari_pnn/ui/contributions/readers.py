"""What napari calls when a file or a folder is dragged onto it."""

from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from napari import current_viewer
from napari.utils.notifications import show_info

from napari_pnn.calibration import is_plausible, plane_spacing
from napari_pnn.errors import InputError
from napari_pnn.formats.images import (
    Series,
    format_of,
    image_name,
    list_series,
    read_pyramid,
    sets_at,
)
from napari_pnn.study.store import Study, is_study
from napari_pnn.ui.shell.image_layer import as_pyramid
from napari_pnn.ui.shell.lone_layers import FILE_SCALE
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
    if path.is_dir() and sets_at(path):
        return True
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
    x_um, y_um, z_um = (
        size if size and is_plausible(size) else None
        for size in (series.pixel_um, series.y_um, series.z_um)
    )
    scale = (plane_spacing(x_um, z_um), y_um or x_um, x_um) if x_um else (1.0, 1.0, 1.0)
    ndim = 4 if series.times > 1 else 3 if series.planes > 1 else 2
    placement = {
        "scale": (1.0, *scale)[-ndim:],
        "metadata": {FILE_SCALE: (1.0, *scale)[-ndim:]},
        "units": ("pixel", *["um" if x_um else "pixel"] * 3)[-ndim:],
        "axis_labels": ("time", "plane", "y", "x")[-ndim:],
    }
    is_photo = series.grey is not None and len(series.channels) == 4
    channels = [(n, c) for n, c in enumerate(series.channels) if (n == series.grey) == is_photo]
    layers, is_alone = [], len(channels) == 1
    for (number, channel), colour in zip(channels, cycle(_COLOURS), strict=False):
        levels = read_pyramid(file, series.index, number)
        middle = levels[-1][0, series.planes // 2]
        named_colour = channel.casefold() if channel.casefold() in _COLOURS else colour
        looks = {
            "name": name if is_alone else f"{name}: {channel}",
            "colormap": "gray" if is_alone else named_colour,
            "blending": "translucent" if is_alone else "additive",
            "contrast_limits": display_range(middle),
            "multiscale": len(levels) > 1,
            "rgb": False,
            "visible": is_visible,
        }
        whole = {2: middle, 3: levels[0][0], 4: levels[0]}[ndim]
        pixels = as_pyramid(levels, ndim) if len(levels) > 1 else whole
        layers.append((pixels, placement | looks, "image"))
    return layers
