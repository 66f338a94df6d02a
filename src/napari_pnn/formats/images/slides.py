"""Olympus VSI and Zeiss ZVI, read with slideio. Each scene is a series."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import slideio

from napari_pnn.formats.images.source import Channel, Source, scaled_by_reader
from napari_pnn.formats.images.units import microns


@contextmanager
def open_slide(path: Path) -> Iterator[list[Source]]:
    with slideio.open_slide(str(path)) as slide, ExitStack() as scenes:
        numbers = range(slide.num_scenes)
        yield [_source(scenes.enter_context(slide.get_scene(number))) for number in numbers]


def _source(scene: slideio.Scene) -> Source:
    names = [scene.get_channel_name(n) for n in range(scene.num_channels)]
    dtype = np.dtype(scene.get_channel_data_type(0))
    # A colour camera's components come as channels, without names of their own.
    is_rgb = len(names) == 3 and dtype == np.uint8 and len(set(filter(None, names))) <= 1

    def read(t: int, z: int, channel: int, rows: slice, columns: slice, factor: int) -> np.ndarray:
        width, height = columns.stop - columns.start, rows.stop - rows.start
        return scene.read_block(
            rect=(columns.start, rows.start, width, height),
            size=(width // factor, height // factor),
            channel_indices=[0, 1, 2] if is_rgb else [channel],
            slices=(z, z + 1),
            frames=(t, t + 1),
        ).reshape(height // factor, width // factor, *[3] * is_rgb)

    width, height = scene.size
    x_um, y_um, z_um = (microns(size, "m") for size in (*scene.resolution, scene.z_resolution))
    return Source.of_levels(
        scaled_by_reader(height, width, read),
        is_rgb=is_rgb,
        times=scene.num_t_frames,
        planes=scene.num_z_slices,
        dtype=dtype,
        channels=[Channel()] if is_rgb else list(map(Channel, names)),
        name=scene.name,
        x_um=x_um,
        y_um=y_um,
        z_um=z_um,
    )
