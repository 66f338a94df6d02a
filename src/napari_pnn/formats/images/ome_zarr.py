"""OME-Zarr, versions 0.1 to 0.5. Each pyramid in the folder is a series."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.formats.images.source import Channel, Level, Source
from napari_pnn.formats.images.units import microns

_AXES = {"time": "t", "channel": "c"}


@contextmanager
def open_zarr(path: Path) -> Iterator[list[Source]]:
    yield list(_sources(path, zarr.open_group(path, mode="r")))


def _sources(path: Path, group: zarr.Group) -> Iterator[Source]:
    attributes: dict[str, Any] = dict(group.attrs)
    described = attributes.get("ome", attributes)
    if "multiscales" in described:
        yield _source(path, group, described)
        return
    # The wells of a plate, or the series of a converted file.
    for name, inner in natsorted(group.groups(), key=lambda named: named[0]):
        if name != "labels":
            yield from _sources(path, inner)


def _source(path: Path, group: zarr.Group, described: dict[str, Any]) -> Source:
    pyramid = described["multiscales"][0]
    arrays: list[Any] = [group[dataset["path"]] for dataset in pyramid["datasets"]]
    listed = pyramid.get("axes") or "tczyx"[-arrays[0].ndim :]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in listed]
    order = [_AXES.get(axis.get("type", ""), axis["name"].lower()) for axis in axes]
    if order[-2:] != ["y", "x"] or not set(order) <= set("tczyx"):
        raise InputError(f"{path}: has axes ({', '.join(order)}) that cannot be read")
    sizes = dict(zip(order, arrays[0].shape, strict=True))
    scale = np.ones(len(axes))
    for holder in (pyramid["datasets"][0], pyramid):
        for transform in holder.get("coordinateTransformations", ()):
            scale *= transform.get("scale", 1)
    steps = {
        name: microns(step, axis.get("unit", ""))
        for name, step, axis in zip(order, scale.tolist(), axes, strict=True)
    }

    def level(array: Any) -> Level:
        own = dict(zip(order, array.shape, strict=True))

        def read(time: int, z: int, channel: int, rows: slice, columns: slice) -> np.ndarray:
            z = z * own.get("z", 1) // sizes.get("z", 1)  # smaller levels may have fewer planes
            at = {"t": time, "c": channel, "z": z, "y": rows, "x": columns}
            return array[tuple(at[axis] for axis in order)]

        return Level(own["y"], own["x"], read)

    shown = dict(enumerate(described.get("omero", {}).get("channels", ())))
    return Source.of_levels(
        list(map(level, arrays)),
        times=sizes.get("t", 1),
        planes=sizes.get("z", 1),
        dtype=arrays[0].dtype,
        channels=[Channel(shown.get(n, {}).get("label") or "") for n in range(sizes.get("c", 1))],
        name=(pyramid.get("name") or "").strip("/") or group.path,
        x_um=steps["x"],
        y_um=steps["y"],
        z_um=steps.get("z"),
    )
