"""Run a network on planes of any size, within whatever memory the device has."""

import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.first_look import CONTEXT, Window, boxes_to_see
from napari_pnn.detector.networks import REACH, SIDE_MULTIPLE, Network, Output
from napari_pnn.detector.normalisation import normalise
from napari_pnn.errors import InputError

_SMALLEST_TILE = 64
_AROUND_A_BOX = CONTEXT * SIDE_MULTIPLE
_GPU_TURN = threading.Lock()
"""Threads that share a GPU would only take each other's memory, and MPS crashes on them."""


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
    """(n, 2) rows and columns of the cells that reach the threshold."""
    features: np.ndarray
    """(n, k): the last hidden layer in those cells."""
    normalised: Tensor
    """The slab as the network saw it."""


class TiledNetwork:
    """Tiles overlap by the network's reach, so the output is the same for any tile size."""

    def __init__(self, network: Network, device: torch.device, tile: int = 768) -> None:
        self._network = network.folded()
        self._device = device
        self._placed_on: torch.device | None = None
        self._tile = tile

    @torch.inference_mode()
    def __call__(
        self, slabs: np.ndarray, min_score: float = 1.0, in_focus: np.ndarray | None = None
    ) -> SlabOutput:
        """Run on a slab between its neighbours.

        Given the cells `in_focus`, a network with a first look runs only where that sees something.
        """
        _, height, width = slabs.shape
        image = torch.from_numpy(slabs)[None]
        if min(height, width) < SIDE_MULTIPLE:
            image = functional.pad(image, _padding(image), "replicate")
        image = functional.pad(normalise(image), _padding(image))
        while True:
            try:
                with nullcontext() if self._device.type == "cpu" else _GPU_TURN:
                    maps, cells, features = self._run(image, min_score, in_focus)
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
        self, image: Tensor, min_score: float, in_focus: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        network = self._network
        if self._placed_on != self._device:
            network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            self._placed_on = self._device
        image = image.contiguous(memory_format=torch.channels_last)
        stride, (height, width) = network.stride, image.shape[2:]
        maps = torch.zeros(network.outputs, height // stride, width // stride)
        cells, features = [np.empty((0, 2), int)], [np.empty((0, network.width), np.float32)]
        for seen, core in self._tiles(image, in_focus):
            within = [
                slice((kept.start - all_.start) // stride, (kept.stop - all_.start) // stride)
                for all_, kept in zip(seen, core, strict=True)
            ]
            hidden = network.features(image[..., seen[0], seen[1]].to(self._device))
            hidden = hidden[..., within[0], within[1]]
            result = network.outputs_from(hidden)[0]
            for output in {Output.SCORE, Output.OVER_SHAFT, Output.SHAFT} & {*range(len(result))}:
                result[output].sigmoid_()
            down, across = (slice(part.start // stride, part.stop // stride) for part in core)
            maps[:, down, across] = result
            rows, columns = np.nonzero(result[Output.SCORE].cpu().numpy() >= np.float64(min_score))
            cells.append(np.column_stack([rows + down.start, columns + across.start]))
            features.append(hidden[0, :, rows, columns].T.cpu().numpy())
        return maps.numpy(), np.concatenate(cells), np.concatenate(features)

    def _tiles(self, image: Tensor, in_focus: np.ndarray | None) -> Iterator[tuple[Window, Window]]:
        """What the network sees for each tile, and the tile itself."""
        boxes = [
            (slice(0, image.shape[2] // SIDE_MULTIPLE), slice(0, image.shape[3] // SIDE_MULTIPLE))
        ]
        if in_focus is not None and self._network.first_look is not None:
            first_look = self._network.first_look(image.to(self._device))[0, 0].sigmoid()
            boxes = boxes_to_see(first_look.cpu().numpy(), in_focus)

        def along(cells: slice, size: int) -> Iterator[tuple[slice, slice]]:
            first, last = cells.start * SIDE_MULTIPLE, cells.stop * SIDE_MULTIPLE
            low, high = max(first - _AROUND_A_BOX, 0), min(last + _AROUND_A_BOX, size)
            for start in range(first, last, self._tile):
                stop = min(start + self._tile, last)
                yield slice(max(start - REACH, low), min(stop + REACH, high)), slice(start, stop)

        for box in boxes:
            for (seen_rows, rows), (seen_columns, columns) in product(
                *map(along, box, image.shape[2:])
            ):
                yield (seen_rows, seen_columns), (rows, columns)


def _padding(image: Tensor) -> tuple[int, int, int, int]:
    return 0, -image.shape[3] % SIDE_MULTIPLE, 0, -image.shape[2] % SIDE_MULTIPLE
