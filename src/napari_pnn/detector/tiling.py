"""Run a network on planes of any size, within whatever memory the device has."""

from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.networks import REACH, SIDE_MULTIPLE, Network
from napari_pnn.detector.normalisation import normalise
from napari_pnn.errors import InputError

_SMALLEST_TILE = 64


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or the fastest that is present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    kinds = [kind for kind, is_present in present.items() if is_present] + ["cpu"]
    if name is not None and name.partition(":")[0] not in kinds:
        raise InputError(f"no device {name!r} here; there is {', '.join(kinds)}")
    return torch.device(name or kinds[0])


class TiledNetwork:
    """Tiles overlap by the network's reach, so the output is the same for any tile size."""

    def __init__(self, network: Network, device: torch.device, tile: int = 768) -> None:
        self._network = network.folded()
        self._device = device
        self._tile = tile

    @torch.inference_mode()
    def __call__(self, slabs: np.ndarray) -> np.ndarray:
        """From a slab between its neighbours to (4, rows, columns): scores, then offsets."""
        _, height, width = slabs.shape
        image = torch.from_numpy(slabs)[None]
        if min(height, width) < SIDE_MULTIPLE:
            image = functional.pad(image, _padding(image), "replicate")
        image = functional.pad(normalise(image), _padding(image))
        while True:
            try:
                output = self._run(image)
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
        stride = self._network.stride
        output[0].sigmoid_()
        return output[:, : -(-height // stride), : -(-width // stride)].numpy()

    def _run(self, image: Tensor) -> Tensor:
        layout = torch.channels_last
        network = self._network.to(self._device, memory_format=layout)  # type: ignore[call-overload]
        stride, tile, (height, width) = network.stride, self._tile, image.shape[2:]
        output = torch.empty(4, height // stride, width // stride)
        for top, left in product(range(0, height, tile), range(0, width, tile)):
            above, before = min(top, REACH), min(left, REACH)
            piece = image[
                ..., top - above : top + tile + REACH, left - before : left + tile + REACH
            ]
            result = network(piece.to(self._device, memory_format=layout))[0]
            side = tile // stride
            core = result[:, above // stride :, before // stride :][:, :side, :side]
            output[:, top // stride :, left // stride :][:, :side, :side] = core.cpu()
        return output


def _padding(image: Tensor) -> tuple[int, int, int, int]:
    return 0, -image.shape[3] % SIDE_MULTIPLE, 0, -image.shape[2] % SIDE_MULTIPLE
