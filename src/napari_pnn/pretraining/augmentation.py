"""Make crops look as if other microscopes had taken them."""

from dataclasses import replace
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.crops import Crops
from napari_pnn.detector.normalisation import highest_nearby
from napari_pnn.detector.randomness import RandomGenerator

_WIDEST_MARGIN = 10


def other_microscopes(crops: Crops, rng: RandomGenerator) -> Crops:
    """Vary focus, lighting and noise, for targets whose labels hold whatever the look."""
    return record(restage(crops, rng, changed=rng.chance(0.45)), rng)


def restage(crops: Crops, rng: RandomGenerator, changed: Tensor) -> Crops:
    """Change all but the noise: slightly, or so much that a person might label them otherwise."""
    crops = _blank_some(_lift_planes(crops, rng, changed), rng)
    slabs = _relight(_refocus(crops.slabs, rng), rng)
    slabs = torch.where(changed, _clear_haze(slabs, rng), slabs)
    # Some stacks pose as single planes.
    return replace(crops, slabs=slabs, missing=crops.missing | rng.chance(0.12))


def record(crops: Crops, rng: RandomGenerator) -> Crops:
    """Add photon and read noise, and clip at both ends."""
    photons = rng.factor(20, 1500)
    expected = (crops.slabs.clamp(min=0) + rng.factor(0.002, 0.6)) * photons
    read_noise = rng.factor(0.05, 1.5)
    noise = (expected + read_noise**2).sqrt() * rng.normal(3, expected.shape[-1]) / photons
    # Coarse pixels, filters and compression all make noise clump.
    noise = noise.lerp(2 * _box_blur(noise, 3), rng.chance(0.3) * rng.uniform(0, 1))
    slabs = crops.slabs + torch.where(rng.chance(0.6), 1, rng.uniform(0, 1) ** 4 / 4) * noise
    black = torch.where(rng.chance(0.1), rng.uniform(0, 0.06), -torch.inf)
    white = torch.where(rng.chance(0.15), rng.uniform(0.35, 1), torch.inf)
    slabs = slabs.clamp(black, white)
    # A missing neighbour is an exact copy, as in prediction.
    return replace(crops, slabs=torch.where(crops.missing, slabs[:, 1:2], slabs))


def _lift_planes(crops: Crops, rng: RandomGenerator, allowed: Tensor) -> Crops:
    """Turn some single planes into stacks, by draping each over a hilly surface.

    Otherwise a network that is given real planes and simulated stacks would learn how real
    things look only for images without neighbours.
    """
    side = crops.slabs.shape[-1]
    lifted = crops.missing[:, :1] & crops.missing[:, 2:] & allowed & rng.chance(0.4)
    height = rng.normal() * 0.6 + rng.uniform(0, 0.6) * rng.hills(side, side // 10)
    defocus = torch.arange(-1, 2, device=height.device).view(1, 3, 1, 1) - height
    defocus = defocus / rng.factor(0.6, 1.6)
    sharp = torch.exp(-(defocus**2) / 2)
    glow = rng.uniform(0.1, 0.6) * (1 - sharp) / (1 + (defocus / 3) ** 2)
    plane = crops.slabs[:, 1:2]
    stack = sharp * plane + glow * _box_blur(_box_blur(plane, 5), 5)

    points = crops.points.clone()
    points[..., 0] += lifted.view(-1, 1) * at_points(height, points)
    return replace(
        crops,
        slabs=torch.where(lifted, stack, crops.slabs),
        missing=crops.missing & ~lifted,
        points=points,
        shaft=crops.shaft * torch.exp(-(height**2) * lifted / 2),
    )


def _blank_some(crops: Crops, rng: RandomGenerator) -> Crops:
    """Empty a few crops, give some the black margin that aligning leaves, and some stray counts."""
    side = crops.slabs.shape[-1]
    blank, is_aligned = rng.chance(0.02), rng.chance(0.2)
    top, bottom, left, right = (rng.uniform(-1, 1, 4) * _WIDEST_MARGIN).split(1, dim=1)
    column = torch.arange(side, device=blank.device)
    row = column[:, None]
    framed = (row >= top) & (row < side - bottom) & (column >= left) & (column < side - right)
    empty = blank | (is_aligned & ~(framed & crops.inside))
    slabs = torch.where(empty, -rng.factor(0.003, 0.15), crops.slabs)
    speckled = rng.chance(0.06) | (blank & rng.chance(0.6))
    specks = speckled & (rng.uniform(0, 1, 3, side) < rng.factor(3e-4, 3e-2))
    # A head that the edge cuts cannot be told from a cut shaft, and people leave it out.
    in_view = at_points(_box_blur(functional.pad((~empty).float(), (3,) * 4), 7), crops.points + 3)
    return replace(
        crops,
        slabs=slabs + specks * rng.factor(0.1, 2),
        inside=crops.inside | empty,
        background=crops.background.masked_fill(empty, 1),
        shaft=crops.shaft * ~empty,
        shaft_known=crops.shaft_known | empty,
        shares=crops.shares * ((in_view - 0.6) / 0.3).clamp(0, 1),
    )


def at_points(planes: Tensor, points: Tensor) -> Tensor:
    """From (batch, 1, side, side) planes to their (batch, n) values at the nearest pixels."""
    side = planes.shape[-1]
    row, column = points[..., 1:].round().clamp(0, side - 1).long().unbind(-1)
    return planes.flatten(1).gather(1, row * side + column)


def _refocus(slabs: Tensor, rng: RandomGenerator) -> Tensor:
    """Blur or sharpen, and shake the neighbours as a breathing animal does."""
    side = slabs.shape[-1]
    soft = _box_blur(slabs, 3)
    slabs = slabs + rng.chance(0.4) * rng.uniform(-1, 1.5) * (slabs - soft)
    shake = rng.chance(0.3) * rng.normal(6) * (2 * 0.6 / side)
    shake[:, 2:4] = 0
    steps = (2 * torch.arange(side, device=slabs.device) + 1) / side - 1
    grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1) + shake.view(-1, 1, 1, 2)
    planes = slabs.reshape(-1, 1, side, side)
    return functional.grid_sample(planes, grid, align_corners=False).view_as(slabs)


def _relight(slabs: Tensor, rng: RandomGenerator) -> Tensor:
    """Change the response curve, and make the illumination and the background uneven."""
    side = slabs.shape[-1]
    slabs = _bend(slabs, rng.factor(0.65, 1.25) ** rng.chance(0.5))
    slabs = slabs * torch.exp(rng.uniform(0, 0.35) * rng.hills(side, 4) + 0.04 * rng.normal(3))
    return slabs + rng.chance(0.3) * rng.factor(0.005, 0.06) * rng.hills(side, side // 12).exp()


def _clear_haze(slabs: Tensor, rng: RandomGenerator) -> Tensor:
    """A dark ground and dim small things, as from a sparse label and a tight focus."""
    haze = _box_blur(highest_nearby(-highest_nearby(-_box_blur(slabs, 3), 6), 6), 9)
    return _bend(slabs - rng.uniform(0.5, 1) * haze, rng.factor(1.1, 1.9))


def _bend(slabs: Tensor, gamma: Tensor) -> Tensor:
    return slabs.sign() * ((slabs.abs() + 0.02) ** gamma - 0.02**gamma)


def _box_blur(images: Tensor, side: int) -> Tensor:
    padded = functional.pad(images, (side // 2,) * 4, "replicate")
    for axis in (-2, -1):
        length = images.shape[axis]
        padded = reduce(torch.add, (padded.narrow(axis, shift, length) for shift in range(side)))
    return padded / side**2
