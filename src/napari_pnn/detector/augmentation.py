"""Make crops look as if other microscopes had taken them."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from napari_pnn.detector.crops import Crops
from napari_pnn.detector.dice import Dice
from napari_pnn.detector.normalisation import highest_nearby

_AS_LABELLED = 0.55
"""The share of real crops that change too little for their labels to change."""


def augment(crops: Crops, dice: Dice) -> Crops:
    crops = replace(crops, as_labelled=crops.as_labelled & dice.chance(_AS_LABELLED))
    crops = _blank_some(_lift_planes(crops, dice), dice)
    slabs = _relight(_refocus(crops.slabs, dice), dice)
    # Each of the rest differs visibly, and not only by noise: other labs take clean images too.
    is_crisp = dice.chance(0.6)
    elsewhere = torch.where(is_crisp, _clear_haze(slabs, dice), slabs)
    elsewhere = _record(elsewhere, dice, is_noisy=~is_crisp | dice.chance(0.4))
    slabs = torch.where(crops.as_labelled, _add_grain(slabs, dice), elsewhere)
    # Some stacks pose as single planes. A missing neighbour is an exact copy, as in prediction.
    missing = crops.missing | dice.chance(0.15)
    return replace(crops, slabs=torch.where(missing, slabs[:, 1:2], slabs), missing=missing)


def _lift_planes(crops: Crops, dice: Dice) -> Crops:
    """Turn some single planes into stacks, by draping each over a hilly surface.

    Otherwise a network that is given real planes and simulated stacks would learn how real
    things look only for images without neighbours.
    """
    side = crops.slabs.shape[-1]
    lifted = crops.missing[:, :1] & crops.missing[:, 2:] & ~crops.as_labelled & dice.chance(0.4)
    height = dice.normal() * 0.6 + dice.uniform(0, 0.6) * dice.hills(side, side // 10)
    defocus = torch.arange(-1, 2, device=height.device).view(1, 3, 1, 1) - height
    defocus = defocus / dice.factor(0.6, 1.6)
    sharp = torch.exp(-(defocus**2) / 2)
    glow = dice.uniform(0.1, 0.6) * (1 - sharp) / (1 + (defocus / 3) ** 2)
    plane = crops.slabs[:, 1:2]
    stack = sharp * plane + glow * _box_blur(_box_blur(plane, 5), 5)

    row, column = crops.points[..., 1:].round().clamp(0, side - 1).long().unbind(-1)
    points = crops.points.clone()
    points[..., 0] += lifted.view(-1, 1) * height.flatten(1).gather(1, row * side + column)
    slabs = torch.where(lifted, stack, crops.slabs)
    return replace(crops, slabs=slabs, missing=crops.missing & ~lifted, points=points)


def _blank_some(crops: Crops, dice: Dice) -> Crops:
    """Empty a few crops, give some the black margin that aligning leaves, and some stray counts."""
    blank = dice.chance(0.03)
    margin = dice.chance(0.2) & ~crops.inside
    slabs = torch.where(blank | margin, -dice.factor(0.01, 0.3), crops.slabs)
    speckled = dice.chance(0.06) | (blank & dice.chance(0.6))
    specks = speckled & (dice.uniform(0, 1, 3, slabs.shape[-1]) < dice.factor(3e-4, 3e-2))
    return replace(
        crops,
        slabs=slabs + specks * dice.factor(0.1, 2),
        inside=crops.inside | blank,
        background=crops.background | blank,
        points=crops.points + 1000 * blank[:, 0],
    )


def _refocus(slabs: Tensor, dice: Dice) -> Tensor:
    """Blur or sharpen, and shake the neighbours as a breathing animal does."""
    side = slabs.shape[-1]
    soft = _box_blur(slabs, 3)
    slabs = slabs + dice.chance(0.4) * dice.uniform(-1, 1.5) * (slabs - soft)
    shake = dice.chance(0.3) * dice.normal(6) * (2 * 0.6 / side)
    shake[:, 2:4] = 0
    steps = (2 * torch.arange(side, device=slabs.device) + 1) / side - 1
    grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1) + shake.view(-1, 1, 1, 2)
    planes = slabs.reshape(-1, 1, side, side)
    return functional.grid_sample(planes, grid, align_corners=False).view_as(slabs)


def _relight(slabs: Tensor, dice: Dice) -> Tensor:
    """Change the response curve, and make the illumination and the background uneven."""
    side = slabs.shape[-1]
    slabs = _bend(slabs, dice.factor(0.65, 1.25) ** dice.chance(0.5))
    slabs = slabs * torch.exp(dice.uniform(0, 0.35) * dice.hills(side, 4) + 0.04 * dice.normal(3))
    return slabs + dice.chance(0.3) * dice.factor(0.005, 0.06) * dice.hills(side, side // 12).exp()


def _add_grain(slabs: Tensor, dice: Dice) -> Tensor:
    """Too little noise to hide a spine."""
    return slabs + dice.chance(0.5) * dice.uniform(0, 0.008) * dice.normal(3, slabs.shape[-1])


def _clear_haze(slabs: Tensor, dice: Dice) -> Tensor:
    """A dark ground and dim small things, as from a sparse label and a tight focus."""
    haze = _box_blur(highest_nearby(-highest_nearby(-_box_blur(slabs, 3), 6), 6), 9)
    return _bend(slabs - dice.uniform(0.5, 1) * haze, dice.factor(1.1, 1.9))


def _record(slabs: Tensor, dice: Dice, is_noisy: Tensor) -> Tensor:
    """Add photon and read noise, then clip at both ends."""
    photons = dice.factor(12, 800)
    expected = (slabs.clamp(min=0) + dice.factor(0.002, 0.3)) * photons
    read_noise = dice.factor(0.05, 1.5) * dice.normal(3, slabs.shape[-1])
    noise = (dice.counts(expected) - expected + read_noise) / photons
    # Coarse pixels, filters and compression all make noise clump.
    noise = noise.lerp(2 * _box_blur(noise, 3), dice.chance(0.4) * dice.uniform(0, 1))
    slabs = slabs + torch.where(is_noisy, 1, dice.uniform(0, 0.15)) * noise
    black = torch.where(dice.chance(0.15), dice.uniform(0, 0.06), -torch.inf)
    white = torch.where(dice.chance(0.15), dice.uniform(0.35, 1), torch.inf)
    return slabs.clamp(black, white)


def _bend(slabs: Tensor, gamma: Tensor) -> Tensor:
    return slabs.sign() * ((slabs.abs() + 0.02) ** gamma - 0.02**gamma)


def _box_blur(images: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(images, side, 1, side // 2, count_include_pad=False)
