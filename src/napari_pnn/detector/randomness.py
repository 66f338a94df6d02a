"""Seeded random numbers on a device, shaped to broadcast over a batch of images."""

import math

import torch
from torch import Tensor
from torch.nn import functional


class RandomGenerator:
    """Every draw is (batch, channels, side, side): by default, one number for each item."""

    def __init__(self, batch: int, seed: int, device: torch.device) -> None:
        self._batch = batch
        self._device = device
        self._generator = torch.Generator(device).manual_seed(seed)

    def uniform(self, low: float, high: float, channels: int = 1, side: int = 1) -> Tensor:
        return self._empty(channels, side).uniform_(low, high, generator=self._generator)

    def normal(self, channels: int = 1, side: int = 1) -> Tensor:
        return self._empty(channels, side).normal_(generator=self._generator)

    def factor(self, low: float, high: float, channels: int = 1) -> Tensor:
        """Evenly spread on a logarithmic scale."""
        return self.uniform(math.log(low), math.log(high), channels).exp()

    def chance(self, probability: float) -> Tensor:
        return self.uniform(0, 1) < probability

    def hills(self, side: int, across: int) -> Tensor:
        """Smooth normal noise with about `across` hills and valleys from edge to edge."""
        coarse = self.normal(side=across)
        return functional.interpolate(coarse, side, mode="bilinear", align_corners=True)

    def _empty(self, channels: int, side: int) -> Tensor:
        return torch.empty(self._batch, channels, side, side, device=self._device)
