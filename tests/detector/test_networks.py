import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from napari_pnn.detector.model import new_model
from napari_pnn.detector.networks import ARCHITECTURES, REACH, Network
from napari_pnn.detector.tiling import TiledNetwork, pick_device
from napari_pnn.errors import InputError

CPU = torch.device("cpu")


def with_statistics(architecture):
    """A network whose batch norms do something, as after training."""
    network = new_model(architecture, "").network.train()
    with torch.no_grad():
        for _ in range(30):
            network(torch.rand(1, 3, 24, 24, generator=torch.Generator().manual_seed(0)))
    return network.eval()


def classify_windows(network, windows):
    """The same weights as the paper has them: plain pooling, dense layers and a softmax."""
    x = windows
    for layer in network.modules():
        if isinstance(layer, nn.MaxPool2d):
            x = functional.max_pool2d(x, 2)
        elif isinstance(layer, nn.Conv2d) and layer.kernel_size == x.shape[2:]:
            x = functional.linear(x.flatten(1), layer.weight.flatten(1), layer.bias)[
                ..., None, None
            ]
        elif isinstance(layer, nn.Conv2d):
            x = functional.conv2d(x, layer.weight, layer.bias)
        elif isinstance(layer, nn.BatchNorm2d | nn.ReLU):
            x = layer(x)
    return x.flatten(1).softmax(1)[:, 1]


@pytest.mark.parametrize(("architecture", "side"), [("window3", 8), ("window7", 16)])
@torch.no_grad()
def test_sliding_windows_equal_window_by_window_evaluation(architecture, side):
    network = with_statistics(architecture)
    image = torch.rand(1, 3, 32, 40, generator=torch.Generator().manual_seed(1))
    windows = image[0, 1].unfold(0, side, 1).unfold(1, side, 1)
    expected = classify_windows(network, windows.reshape(-1, 1, side, side)).view(windows.shape[:2])
    half = side // 2
    scores = network.folded()(image)[0, 0, half - 1 : -half, half - 1 : -half].sigmoid()
    assert expected.std() > 1e-3
    torch.testing.assert_close(scores, expected, atol=2e-5, rtol=0)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_tiles_leave_no_seams(architecture):
    network = with_statistics(architecture)
    slabs = np.random.default_rng(0).random((3, 171, 205), np.float32)
    whole, tiled = (TiledNetwork(network, CPU, tile)(slabs, 0) for tile in (768, 88))
    np.testing.assert_allclose(tiled.maps, whole.maps, atol=1e-4)
    in_order = np.lexsort(tiled.cells.T[::-1])
    np.testing.assert_array_equal(tiled.cells[in_order], whole.cells)
    np.testing.assert_allclose(tiled.features[in_order], whole.features, atol=1e-3)


@pytest.mark.parametrize("revision", [1, 2, 3])
def test_no_output_depends_on_a_pixel_beyond_the_reach(revision):
    network = new_model("unet", "", revision=revision).network
    image = torch.rand(1, 3, 8, 320, generator=torch.Generator().manual_seed(0), requires_grad=True)
    network(image)[..., 80:84].sum().backward()
    seen = image.grad.abs().sum((0, 1, 2)).nonzero()
    assert 160 - REACH <= seen.min() < seen.max() < 168 + REACH


class SmallMemory(Network):
    """Passes its input on, and runs out of memory on large tiles or on any device but the CPU."""

    stride, width = 1, 4

    def __init__(self, most_pixels):
        super().__init__()
        self.most_pixels = most_pixels

    def outputs_from(self, features):
        return features.clone()

    def features(self, slabs):
        if slabs.device != CPU or slabs[0, 0].numel() > self.most_pixels:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return torch.cat([slabs, slabs[:, :1]], 1)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_work_goes_on_with_smaller_tiles_or_on_the_cpu(device):
    slabs = np.random.default_rng(0).random((3, 500, 500), np.float32)
    expected = TiledNetwork(SmallMemory(10**9), CPU)(slabs)
    found = TiledNetwork(SmallMemory(330**2), torch.device(device))(slabs)
    np.testing.assert_allclose(found.maps, expected.maps, atol=1e-6)


def test_no_memory_at_all_is_an_error_and_not_a_loop():
    with pytest.raises(torch.OutOfMemoryError):
        TiledNetwork(SmallMemory(0), CPU)(np.ones((3, 8, 8), np.float32))


def test_an_absent_device_is_refused():
    with pytest.raises(InputError, match="cpu"):
        pick_device("abacus")


def test_threads_take_turns_on_a_gpu():
    inside, most = [], []

    class Crowded(SmallMemory):
        def features(self, slabs):
            inside.append(1)
            time.sleep(0.01)
            most.append(len(inside))
            inside.pop()
            return torch.zeros(1, 4, *slabs.shape[2:])

    def run(_):
        TiledNetwork(Crowded(0), torch.device("meta"))(np.ones((3, 8, 8), np.float32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(8)))
    assert most == [1] * 8
