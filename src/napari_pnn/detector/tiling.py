"""Run a network on planes of any size, within whatever memory the device has."""

import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.networks import REACH, SIDE_MULTIPLE, Network, Output
from napari_pnn.detector.normalisation import normalise
from napari_pnn.errors import InputError

_SMALLEST_TILE = 64
_WORTH_A_LOOK = 0.1
_SURROUNDINGS = 2  # in cells of the first look
_GPU_TURN = threading.Lock()
"""Threads that share a GPU would only take each other's memory, and MPS crashes on them."""

Window = tuple[slice, slice]


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or the fastest that is present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    kinds = [kind for kind, is_present in present.items() if is_present] + ["cpu"]
    if name is not None and name.partition(":")[0] not in kinds:
        raise InputError(f"no device {name!r} here; there is {', '.join(kinds)}")
    return torch.device(name or kinds[0])


@dataclass(frozen=True)
class SlabOutput:
    maps: np.ndarray
    """(outputs, rows, columns), in the order of `Output`, with shares in place of logits."""
    cells: np.ndarray
    """(n, 2) rows and columns of the cells that reach the lowest score."""
    features: np.ndarray
    """(n, k): the last hidden layer in those cells."""
    normalised: Tensor
    """The slab as the network saw it."""


class TiledNetwork:
    """Tiles overlap by the network's reach, so the output is the same for any tile size."""

    def __init__(self, network: Network, device: torch.device, tile: int = 768) -> None:
        self._network = network.folded()
        self._device = device
        self._tile = tile

    @torch.inference_mode()
    def __call__(
        self, slabs: np.ndarray, min_score: float = 1.0, *, skip_empty: bool = False
    ) -> SlabOutput:
        """Run on a slab between its neighbours.

        With `skip_empty`, a network that has a first look runs only where that sees something.
        """
        _, height, width = slabs.shape
        image = torch.from_numpy(slabs)[None]
        if min(height, width) < SIDE_MULTIPLE:
            image = functional.pad(image, _padding(image), "replicate")
        image = functional.pad(normalise(image), _padding(image))
        while True:
            try:
                with nullcontext() if self._device.type == "cpu" else _GPU_TURN:
                    maps, cells, features = self._run(image, min_score, skip_empty)
                break
            except RuntimeError as error:
                # MPS has no error class of its own for this.
                if "out of memory" not in str(error).lower():
                    raise
                if self._tile >= 2 * _SMALLEST_TILE:
                    self._tile = self._tile // (2 * SIDE_MULTIPLE) * SIDE_MULTIPLE
                elif self._device.type != "cpu":
                    self._device = torch.device("cpu")
                else:
                    raise
        rows, columns = (-(-side // self._network.stride) for side in (height, width))
        inside = (cells < (rows, columns)).all(axis=1)
        return SlabOutput(
            maps[:, :rows, :columns], cells[inside], features[inside], image[0, 1, :height, :width]
        )

    def _run(
        self, image: Tensor, min_score: float, skip_empty: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        layout = torch.channels_last
        network = self._network.to(self._device, memory_format=layout)  # type: ignore[call-overload]
        image = image.contiguous(memory_format=layout)
        stride, (height, width) = network.stride, image.shape[2:]
        maps = torch.zeros(network.outputs, height // stride, width // stride)
        cells, features = [np.empty((0, 2), int)], [np.empty((0, network.width), np.float32)]
        regions = [(slice(0, height), slice(0, width))]
        if skip_empty and network.first_look is not None:
            regions = _occupied(network.first_look(image.to(self._device))[0, 0].sigmoid().cpu())
        for seen, core in (tile for region in regions for tile in self._tiles(region)):
            within = [
                slice((kept.start - all_.start) // stride, (kept.stop - all_.start) // stride)
                for all_, kept in zip(seen, core, strict=True)
            ]
            hidden = network.features(image[..., *seen].to(self._device))[..., *within]
            result = network.outputs_from(hidden)[0]
            for output in {Output.SCORE, Output.OVER_SHAFT, Output.SHAFT} & {*range(len(result))}:
                result[output].sigmoid_()
            maps[:, *(slice(part.start // stride, part.stop // stride) for part in core)] = result
            rows, columns = np.nonzero(result[Output.SCORE].cpu().numpy() >= np.float64(min_score))
            cells.append(np.column_stack([rows, columns]) + [p.start // stride for p in core])
            features.append(hidden[0, :, rows, columns].T.cpu().numpy())
        return maps.numpy(), np.concatenate(cells), np.concatenate(features)

    def _tiles(self, region: Window) -> Iterator[tuple[Window, Window]]:
        """What the network sees for each tile, and the tile itself."""

        def along(side: slice) -> Iterator[tuple[slice, slice]]:
            for start in range(side.start, side.stop, self._tile):
                stop = min(start + self._tile, side.stop)
                seen = slice(max(start - REACH, side.start), min(stop + REACH, side.stop))
                yield seen, slice(start, stop)

        for (seen_rows, rows), (seen_columns, columns) in product(*map(along, region)):
            yield (seen_rows, seen_columns), (rows, columns)


def _occupied(first_look: Tensor) -> list[Window]:
    """Separate boxes, in pixels, around all that the first look saw."""
    wanted = ndimage.maximum_filter(first_look.numpy() > _WORTH_A_LOOK, 2 * _SURROUNDINGS + 1)
    while True:
        boxes = ndimage.find_objects(ndimage.label(wanted)[0])
        if all(wanted[box].all() for box in boxes):
            break
        for box in boxes:
            wanted[box] = True
    return [
        (
            slice(rows.start * SIDE_MULTIPLE, rows.stop * SIDE_MULTIPLE),
            slice(columns.start * SIDE_MULTIPLE, columns.stop * SIDE_MULTIPLE),
        )
        for rows, columns in boxes
    ]


def _padding(image: Tensor) -> tuple[int, int, int, int]:
    return 0, -image.shape[3] % SIDE_MULTIPLE, 0, -image.shape[2] % SIDE_MULTIPLE
