"""The architectures. All take the same input and give the same output.

In: (batch, 3, height, width), a normalised slab between its two neighbours.
Out: (batch, outputs, height / stride, width / stride), in the order of `Output`.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from types import MappingProxyType
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

SIDE_MULTIPLE = 8
"""Heights and widths must be multiples of this, and tiles must start on one."""
REACH = 96
"""No output depends on a pixel further away than this."""
FIRST_CENTRE = 0.5
"""The first cell's centre, in pixels: cells and windows have even sides."""


class Output(IntEnum):
    """What a network says of each cell. One that sees no shafts stops after the offsets."""

    SCORE = 0
    """The logit that a target is there."""
    DZ = 1
    """From the cell's centre to the target, in slabs and pixels."""
    DY = 2
    DX = 3
    OVER_SHAFT = 4
    """The logit that the target cannot be told from its shaft."""
    SHAFT = 5
    """The logit that a shaft's centreline is there."""
    RADIUS = 6
    """The logarithm of that shaft's radius in pixels."""


class Network(nn.Module):
    stride: int
    width: int
    """Channels of the last hidden layer."""
    outputs = Output.DX + 1
    pixel_um: float
    """The pixel size that the architecture was designed for."""
    merge_um: float
    """Cells that point to within this distance of each other have seen the same target."""

    merge_depth_um = 2.0
    merge_widening = 1.0
    """The slabs' points are then merged, more widely: out of focus, a head's centre wanders."""

    def __init__(self) -> None:
        super().__init__()
        self.first_look: nn.Module | None = None
        """A far cheaper network, which gives for each 8 × 8 pixels the logit of their mattering."""

    @property
    def sees_shafts(self) -> bool:
        return self.outputs > Output.SHAFT

    def features(self, slabs: Tensor) -> Tensor:
        """The last hidden layer."""
        raise NotImplementedError

    def outputs_from(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, slabs: Tensor) -> Tensor:
        return self.outputs_from(self.features(slabs))

    def folded(self) -> "Network":
        """A copy for prediction, with each batch norm folded into its convolution."""
        network = copy.deepcopy(self).eval()
        for block in [module for module in network.modules() if isinstance(module, _Block)]:
            convolution, norm = cast(nn.Conv2d, block[0]), cast(nn.BatchNorm2d, block[1])
            block[0], block[1] = fuse_conv_bn_eval(convolution, norm), nn.Identity()
        return network


class _Block(nn.Sequential):
    def __init__(self, convolution: nn.Conv2d) -> None:
        norm = nn.BatchNorm2d(convolution.out_channels)
        super().__init__(convolution, norm, nn.ReLU(inplace=True))


def _padded(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> _Block:
    padding = (side - stride) // 2
    return _Block(nn.Conv2d(inputs, outputs, side, stride, padding, bias=False))


class _Residual(nn.Module):
    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.block = _Block(nn.Conv2d(width, width, 3, 1, dilation, dilation, bias=False))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.block(features)


class UNet(Network):
    """A small U-Net that never works at full resolution, which is where the time would go."""

    stride = 2
    width = 32
    pixel_um = 0.2
    merge_um = 0.5
    _WIDTHS = (32, 56, 96)

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = self._WIDTHS
        self.fine = nn.Sequential(_padded(3, fine, 6, 2), _padded(fine, fine))
        self.middle = nn.Sequential(_padded(fine, middle, 2, 2), _padded(middle, middle))
        self.coarse = nn.Sequential(
            _padded(middle, coarse, 2, 2),
            *(_padded(coarse, coarse) for _ in range(3)),
            _padded(coarse, middle, 1),
        )
        self.middle_up = nn.Sequential(_padded(middle, middle), _padded(middle, fine, 1))
        self.fine_up: nn.Module = _padded(fine, fine)
        self.head = nn.Conv2d(fine, 4, 1)
        # Targets are rare. Starting from that saves the first steps from unlearning the opposite.
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0]))

    def features(self, slabs: Tensor) -> Tensor:
        return self.fine_up(self._across_scales(slabs))

    def outputs_from(self, features: Tensor) -> Tensor:
        return self.head(features)

    def _across_scales(self, slabs: Tensor) -> Tensor:
        fine = self.fine(slabs)
        middle = self.middle(fine)
        middle = middle + functional.interpolate(self.coarse(middle), scale_factor=2)
        return fine + functional.interpolate(self.middle_up(middle), scale_factor=2)


class DeepUNet(UNet):
    """Deeper, and seeing further: whether a blob is a spine depends on the dendrite beside it."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = self._WIDTHS
        self.fine.append(_Residual(fine))
        self.middle.append(_Residual(middle))
        self.coarse = nn.Sequential(
            _padded(middle, coarse, 2, 2),
            *(_Residual(coarse, dilation) for dilation in (1, 2, 3, 1)),
            _padded(coarse, middle, 1),
        )
        self.fine_up = nn.Sequential(_Residual(fine), _padded(fine, fine))


class ShaftUNet(DeepUNet):
    """Also gives the shafts, and has a first look."""

    width = 44
    outputs = len(Output)
    merge_depth_um = 3.0
    merge_widening = 1.4

    def __init__(self) -> None:
        super().__init__()
        fine = self._WIDTHS[0]
        self.shaft_up = _padded(fine, self.width - fine)
        self.head = nn.Conv2d(self.width, self.outputs, 1)
        self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, -1, -3, 0.8]))
        self.first_look = nn.Sequential(
            _padded(3, 12, 4, 4),
            _padded(12, 12),
            _padded(12, 24, 2, 2),
            *(_Residual(24, dilation) for dilation in (1, 2, 1)),
            nn.Conv2d(24, 1, 1),
        )

    def features(self, slabs: Tensor) -> Tensor:
        fine = self._across_scales(slabs)
        return torch.cat([self.fine_up(fine), self.shaft_up(fine)], 1)


class SlidingWindow(Network):
    """A classifier of square windows, run on all of them at once.

    Each pooling keeps every position, and the layers after it are dilated to skip those that it
    would have dropped. Dense layers are convolutions that cover what is left of the window.
    """

    stride = 1
    pixel_um = 0.23
    merge_um = 0.8

    def __init__(
        self, window: int, stages: Sequence[tuple[int, int]], dense: Sequence[int], norm: bool
    ) -> None:
        """`stages` holds the filter count and side of each convolution before a pooling."""
        super().__init__()

        def activated(convolution: nn.Conv2d) -> nn.Module:
            return _Block(convolution) if norm else nn.Sequential(convolution, nn.ReLU())

        self.window, self.width = window, dense[-1]
        self.layers = nn.Sequential()
        channels, left, gap = 1, window, 1
        for filters, side in stages:
            self.layers.append(activated(nn.Conv2d(channels, filters, side, dilation=gap)))
            self.layers.append(nn.MaxPool2d(2, stride=1, dilation=gap))
            channels, left, gap = filters, (left - side + 1) // 2, 2 * gap
        self.layers.append(activated(nn.Conv2d(channels, dense[0], left, dilation=gap)))
        self.layers.extend([activated(nn.Conv2d(*pair, 1)) for pair in pairwise(dense)])
        self.layers.append(nn.Conv2d(dense[-1], 2, 1))

    def features(self, slabs: Tensor) -> Tensor:
        half = self.window // 2
        return self.layers[:-1](functional.pad(slabs[:, 1:2], (half - 1, half, half - 1, half)))

    def outputs_from(self, features: Tensor) -> Tensor:
        classes = self.layers[-1](features)
        # A softmax over two classes is the sigmoid of their difference. Offsets are zero.
        return functional.pad(classes[:, 1:] - classes[:, :1], (0, 0, 0, 0, 0, 3))


ARCHITECTURES: Mapping[str, Sequence[Callable[[], Network]]] = MappingProxyType(
    {
        "unet": [UNet, DeepUNet, ShaftUNet],
        "window3": [lambda: SlidingWindow(8, [(32, 5)], [100], norm=False)],
        "window7": [
            lambda: SlidingWindow(16, [(32, 3), (32, 2), (64, 2)], [128, 64, 32, 16], norm=True)
        ],
    }
)
"""Each one's revisions, from the first on. Stored weights fit one of them, so none ever changes."""
