"""Make brightness mean the same on every microscope."""

import torch
from torch import Tensor
from torch.nn import functional

_BLOCK = 4
_BLOCKS_AROUND = 5


def normalise(slabs: Tensor) -> Tensor:
    """Scale (batch, planes, height, width) from the local background to what is brightest nearby.

    The result does not depend on gain or offset, and a dim corner looks like a bright one. The
    planes of one item share their scale, so that it shows which of them is in focus.
    """
    blocks = functional.avg_pool2d(slabs, _BLOCK, ceil_mode=True)
    low = -_envelope(-blocks.mean(1, keepdim=True))
    contrast = _envelope(blocks.amax(1, keepdim=True)) - low
    roughness = (slabs[..., 1:] - slabs[..., :-1]).abs_().mean((1, 2, 3), keepdim=True)
    # The floors keep empty regions, noise and rounding errors from being stretched into signal.
    scale = contrast + 0.15 * contrast.mean((2, 3), keepdim=True) + 3 * roughness
    scale = scale + 1e-5 * low.abs() + 1e-30
    low, scale = functional.interpolate(
        torch.cat([low, scale], 1), slabs.shape[2:], mode="bilinear"
    ).split(1, dim=1)
    # A soft compression gives faint things beside bright ones their share of the range.
    stretched = (slabs - low).mul_(3).div_(scale)  # in place, as a section's planes are large
    del low, scale
    return stretched.div_(stretched.abs().add_(2)).mul_(4)


def highest_nearby(images: Tensor, reach: int) -> Tensor:
    """The highest value in the square that reaches so far to each side of a pixel."""
    highest = functional.pad(images, (reach,) * 4, value=-torch.inf)
    # Doubling the span at each step is many times as fast as torch's own pooling.
    for axis in (-2, -1):
        span = 1
        while step := min(span, 2 * reach + 1 - span):
            left = highest.shape[axis] - step
            highest = torch.maximum(highest.narrow(axis, 0, left), highest.narrow(axis, step, left))
            span += step
    return highest


def _envelope(blocks: Tensor) -> Tensor:
    highest = highest_nearby(blocks, _BLOCKS_AROUND)
    return functional.avg_pool2d(functional.pad(highest, (2, 2, 2, 2), "replicate"), 5, 1)
