"""Rebuild the shipped network that outlines spines, from simulation and from outlined images."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from safetensors.numpy import save_file
from skimage.io import imread
from torch import Tensor, nn
from torch.nn import functional

from napari_pnn.detector.checkpoints import resume, save_checkpoint
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.simulation.spine_shapes import log_uniform, simulate_scene, view
from napari_pnn.spines.morphology.crops import resampled
from napari_pnn.spines.morphology.network import (
    CROP,
    LAYERS,
    PIXEL_UM,
    USUAL_BLUR_UM,
    forward,
    network_input,
)
from napari_pnn.spines.morphology.outlines import find_outlines
from napari_pnn.spines.morphology.types import MUSHROOM, TYPES, OutlinerCard, fit_types, type_sizes

STEPS, SCENES = 11_500, 16_000
_CREDIT = "Meng-De Gong, github.com/Meng-De-Gong/Dendritic-Spine-Analyzer-YOLO11- (MIT)"
_BATCH = 24
_REAL_SHARE = 0.2
_EMPTY_SHARE = 0.03
_LEARNING_RATE = 4e-3
_SCHEDULE = (-1, 49, 3000, 8000, STEPS), (0, 1, 1, 1 / 3, 0)
_DEEP_TISSUE_FROM = 8000
"""From this step on, some images are as dim and blurred as in a living brain."""
_DEEP_TISSUE_SHARE = 0.35
_SOURCE = 96
"""The side of an example, from which crops are cut at any angle."""
_MIDDLE = (_SOURCE - 1) / 2


@dataclass(frozen=True)
class Example:
    layers: np.ndarray
    """(y, x, 4): the head's plane, the projection, and the shares that are spine and shaft."""
    base: np.ndarray
    """x, y in pixels, as are the `points`."""
    points: np.ndarray
    """Where people might mark it. The first is the most usual."""
    is_real: bool


def pretrain_outliner(
    folder: Path, out: Path, steps: int = STEPS, scenes: int = SCENES, progress: Progress = silent
) -> None:
    """Write the weights and their card into `out`. A stopped run resumes."""
    train_outliner(list(outlined_examples(folder)), out, steps, scenes, part(progress, 0, 0.98))
    write_card(folder, out, scenes)


def write_card(folder: Path, out: Path, scenes: int = SCENES) -> None:
    """It holds the classifier of types, fitted to the network's own outlines."""
    outlines, types = [], []
    for image, _, rows, pixel_um in _outlined_images(folder):
        voxel_um, points = np.array([1, pixel_um, pixel_um]), np.insert(rows[["y", "x"]], 0, 0, 1)
        findings = find_outlines(image[None], voxel_um, points, out)
        for found, name in zip(findings, rows["type"].replace("ball", MUSHROOM), strict=True):
            if found.outline:
                outlines.append(found.outline)
                types.append(name)
    sizes, names = simulated_types()
    weights = fit_types(
        np.vstack([type_sizes(outlines), sizes]), np.append(types, names)[:, None] == TYPES
    )
    card = OutlinerCard(
        digest=hashlib.sha256((out / "weights.safetensors").read_bytes()).hexdigest()[:12],
        data=f"{scenes} simulated spines, and {len(types)} real ones with outlines and types",
        credit=_CREDIT,
        type_weights=weights.round(3).tolist(),
    )
    (out / "card.json").write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")


def simulated_types(count: int = 2000) -> tuple[np.ndarray, np.ndarray]:
    """Sizes of all proportions, which one lab's spines do not cover, and their types by definition.

    A mushroom's head stands out from its neck, also against the spine's length. Other spines are
    stubby or thin by their length, and a long one with no head is a filopodium.
    """
    slender, neck, head = np.random.default_rng(0).random((3, count))
    slender, neck, head = 0.6 * 10**slender, np.minimum(0.1 + neck, 1), 0.25 * 5**head
    cases = [(neck < 0.78) & (1 - neck > 0.2 * slender), slender < 1.6, slender * neck**2 < 1.8]
    return np.column_stack([slender * head, head, neck * head]), np.select(
        cases, TYPES[:3], TYPES[3]
    )


def train_outliner(
    real: list[Example],
    out: Path,
    steps: int = STEPS,
    scenes: int = SCENES,
    progress: Progress = silent,
) -> None:
    simulated = [
        simulated_example(seed)
        for seed in track(range(scenes), part(progress, 0, 0.1), "Simulating")
    ]
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # numbers next to zero slow a CPU severalfold
    network = _Network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = _Muon(network.parameters(), {})
    checkpoint, run = out / "checkpoint.safetensors", f"{steps} {scenes} {len(real)}"
    first = resume(checkpoint, run, network, optimiser)
    for step in track(range(first, steps), part(progress, 0.1, 1), "Training"):
        rng, stage = np.random.default_rng([1, step]), step * STEPS / steps
        sources = [real if rng.random() < _REAL_SHARE else simulated for _ in range(_BATCH)]
        batch = [_sample(rng, source[rng.integers(len(source))], stage) for source in sources]
        inputs, *targets = (
            torch.from_numpy(np.array(p, np.float32)) for p in zip(*batch, strict=True)
        )
        _loss(network(inputs.permute(0, 3, 1, 2)), *targets).backward()
        optimiser.descend(_LEARNING_RATE * float(np.interp(stage, *_SCHEDULE)))
        if step % 250 == 249:
            save_checkpoint(checkpoint, run, step + 1, network, optimiser)
    torch.set_flush_denormal(False)
    out.mkdir(parents=True, exist_ok=True)
    save_file(network.for_numpy(), out / "weights.safetensors")
    checkpoint.unlink(missing_ok=True)


def _outlined_images(folder: Path) -> Iterator[tuple[np.ndarray, np.ndarray, pd.DataFrame, float]]:
    """From `images/`, `masks/` and a `points.csv` whose `mask` is each spine's value in those."""
    pixel_um = json.loads((folder / "scoring.json").read_bytes())["pixel_um"]
    table = pd.read_csv(folder / "points.csv")
    if missing := {"image", "y", "x", "mask", "type"}.difference(table):
        raise InputError(f"{folder / 'points.csv'}: has no column {min(missing)!r}")
    for name, rows in table.groupby("image"):
        image, masks = (imread(folder / kind / str(name)) for kind in ("images", "masks"))
        yield image, masks, rows, pixel_um


def outlined_examples(folder: Path) -> Iterator[Example]:
    for image, masks, rows, pixel_um in _outlined_images(folder):
        for y, x, number in rows[["y", "x", "mask"]].to_numpy():
            scale = PIXEL_UM / pixel_um
            cut = np.array([[scale, 0, x - scale * _MIDDLE], [0, scale, y - scale * _MIDDLE]])
            layers = np.dstack([image / 255, masks == number, masks > 0]).astype(np.float32)
            light, spine, any_spine = cv2.split(resampled(layers, cut, (_SOURCE, _SOURCE)))
            # The shaft is not outlined: it is where the brightest light touches the spine.
            rim = (cv2.dilate(spine, np.ones((5, 5))) > 0.5) & (any_spine < 0.3)
            if not rim.any() or not (level := light[rim].max()):
                continue
            shaft = (light > 0.55 * level) * (1 - any_spine)
            touching = cv2.GaussianBlur(rim * np.maximum(light / level - 0.65, 0), (0, 0), 1.2)
            base = _centroid(touching * (spine > 0.3) + 1e-6 * spine)
            points = np.array([(_MIDDLE, _MIDDLE), _centroid(spine)])
            yield Example(np.dstack([light, light, spine, shaft]).astype("f2"), base, points, True)


def simulated_example(seed: int) -> Example:
    rng = np.random.default_rng([0, seed])
    scene = simulate_scene(rng)
    spine, blur_z_um = scene.spine, log_uniform(rng, 0.25, 1.3)
    focus_um = spine.head[0] + rng.normal(0, 0.3 * blur_z_um)
    seen = view(scene, 2 * _SOURCE, PIXEL_UM / 2, focus_um, blur_z_um)
    # A stack gives both; a single image is a plane or a projection.
    kind = rng.choice(3, p=[0.35, 0.25, 0.4])
    light = [
        seen.projection if kind == 2 else seen.in_focus,
        seen.in_focus if kind == 1 else seen.projection,
    ]
    if rng.random() < 0.4:  # a stain that fills the cell until it is opaque, or its membrane
        power = rng.uniform(0.1, 0.8)
        light = [(one / one.max()) ** power for one in light]
    layers: np.ndarray = np.dstack([*light, seen.spine, seen.shaft]).astype(np.float32)
    layers = cv2.resize(layers, (_SOURCE, _SOURCE), interpolation=cv2.INTER_AREA)
    base, head, tip = (
        (p - spine.head)[:0:-1] / PIXEL_UM + _MIDDLE for p in (spine.base, spine.head, spine.tip)
    )
    mask = layers[..., 2]
    depth = cv2.distanceTransform((mask > 0.5).astype(np.uint8), cv2.DIST_L2, 3)
    thickest = _centroid((depth >= 0.9 * depth.max()) * mask)
    on_axis = spine.balls[np.abs(spine.balls[:, 1] - (spine.base[1] + spine.tip[1]) / 2).argmin()]
    halfway = (on_axis[:3] - spine.head)[:0:-1] / PIXEL_UM + _MIDDLE
    points = np.array([head, thickest, thickest, thickest, halfway, tip, 1.3 * tip - 0.3 * head])
    return Example(layers.astype("f2"), base, points, False)


def _centroid(weights: np.ndarray) -> np.ndarray:
    sums = cv2.moments(weights.astype(np.float32))
    return (
        np.array([sums["m10"], sums["m01"]]) / sums["m00"] if sums["m00"] else np.full(2, _MIDDLE)
    )


def _sample(rng: np.random.Generator, example: Example, stage: float) -> tuple[np.ndarray, ...]:
    """The network's input, the two masks, the base and the blur's logarithm (NaN if unknown)."""
    point = example.points[0 if rng.random() < 0.45 else rng.integers(len(example.points))]
    point = point + rng.normal(0, rng.choice([0.3, 1.2]), 2)
    is_late = stage >= _DEEP_TISSUE_FROM and not example.is_real
    if is_deep := is_late and rng.random() < _DEEP_TISSUE_SHARE:
        outward = example.points[0] - example.base
        beyond_px = rng.uniform(0, 0.8) / PIXEL_UM * (rng.random() < 0.5)
        point = example.points[0] + beyond_px * outward / (np.linalg.norm(outward) + 1)
        point += rng.normal(0, 1.3, 2)
    layers = example.layers.astype(np.float32)
    if not example.is_real and rng.random() < _EMPTY_SHARE:
        place = _MIDDLE + rng.uniform(-22, 22, 2)
        x, y = place.astype(int)
        around = layers[y - 7 : y + 8, x - 7 : x + 8]
        if (around[..., 1] * (around[..., 3] == 0)).max() == 0:
            point, layers[..., 2] = place, 0
    angle, zoom = (
        rng.uniform(0, 2 * np.pi),
        np.exp(rng.normal(0, 0.17 if example.is_real else 0.08)),
    )
    stretch = np.exp(rng.normal(0, 0.1 if example.is_real else 0.04))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    axes = zoom * np.diag([stretch, rng.choice([-1, 1]) / stretch]) @ turn
    corner = point - axes @ np.full(2, (CROP - 1) / 2)
    layers = resampled(layers, np.column_stack([axes, corner]), (CROP, CROP))
    light = np.ascontiguousarray(layers[..., :2])
    light, blur_um = (
        _degraded(rng, light) if example.is_real else _imaged(rng, light, layers[..., 2], is_deep)
    )
    base = np.linalg.solve(axes, example.base - corner)
    return network_input(light), layers[..., 2:], base, np.log(blur_um / USUAL_BLUR_UM)


def _blurred(light: np.ndarray, sigma_um: float) -> np.ndarray:
    return cv2.GaussianBlur(light, (0, 0), sigma_um / PIXEL_UM, borderType=cv2.BORDER_REPLICATE)


def _resized(light: np.ndarray, size: int, how: int = cv2.INTER_LINEAR) -> np.ndarray:
    return cv2.resize(light, (size, size), interpolation=how)


def _imaged(
    rng: np.random.Generator, light: np.ndarray, spine: np.ndarray, is_deep: bool
) -> tuple[np.ndarray, float]:
    """Through some microscope, and whatever was done to the image afterwards."""
    is_single = np.array_equal(light[..., 0], light[..., 1])
    blur_um = rng.uniform(0.16, 0.38) if is_deep else 0.04 + 0.27 * rng.random() ** 1.3
    own = _blurred(light[..., 0] * spine, blur_um).max()
    light = _blurred(light, blur_um)
    # Nobody marks a spine that is lost in the noise.
    contrast = max(own / (light.max() + 1e-9), 0.03) if own else 0.2
    if rng.random() < 0.5:  # haze
        light += rng.uniform(0, 0.4) * _resized(
            _blurred(_resized(light, CROP // 4), blur_um * 0.8), CROP
        )
    light /= light.max() + 1e-9
    mottle = _resized(rng.standard_normal((5, 5), np.float32), CROP, cv2.INTER_CUBIC)[..., None]
    light += log_uniform(rng, 0.004, min(contrast, 0.15)) * np.exp(rng.uniform(0, 0.4) * mottle)
    if is_deep:  # light from above and below lifts the spine as well
        light += rng.uniform(0, 0.5) * _blurred(light, 0.5)
    size = round(CROP / log_uniform(rng, 1, 2.4)) if rng.random() < 0.5 else CROP
    light = _resized(light, size, cv2.INTER_AREA)
    noise: np.ndarray = rng.standard_normal((size, size, 1 if is_single else 2), np.float32)
    photons = log_uniform(rng, max(25, 12 / contrast), 5000)
    floor = rng.uniform(0, 0.3 * contrast)
    if is_deep:
        photons, floor = log_uniform(rng, 2.5, 25) / contrast, rng.uniform(0, 1) * contrast
        # A slow amplifier smears each photon along the line.
        smear = np.array([[rng.uniform(0, 0.7), 1, 0]], np.float32)
        smear = (smear if rng.random() < 0.5 else smear.T) / np.linalg.norm(smear)
        noise = cv2.filter2D(noise, -1, smear).reshape(noise.shape)
    light += noise * np.sqrt((np.abs(light) + floor) / photons)
    if rng.random() < 0.2:
        light = np.minimum(light, rng.uniform(0.35, 1))
    if rng.random() < 0.12:
        light = np.maximum(light, 0) ** rng.uniform(0.6, 1.2)
    light, blur_um = _resized(light, CROP), np.hypot(blur_um, 0.4 * PIXEL_UM * CROP / size)
    if rng.random() < 0.3:
        smoothing_um = rng.uniform(0.03, 0.24)
        light, blur_um = _blurred(light, smoothing_um), np.hypot(blur_um, smoothing_um)
    return light, blur_um


def _degraded(rng: np.random.Generator, light: np.ndarray) -> tuple[np.ndarray, float]:
    """A real image, at times made worse. Its own blur is unknown."""
    light = light ** np.float32(np.exp(rng.normal(0, 0.15)))
    if rng.random() < 0.35:
        light = _blurred(light, rng.uniform(0.03, 0.26))
    if rng.random() < 0.15:
        light += rng.uniform(0, 0.04) * rng.standard_normal((CROP, CROP, 1), np.float32)
    return light, np.nan


def _loss(maps: Tensor, masks: Tensor, base: Tensor, log_blur: Tensor) -> Tensor:
    spine, shaft, joint, blur = maps.unbind(1)
    truth, area = masks[..., 0], masks[..., 0].sum((1, 2))
    entropy = functional.binary_cross_entropy_with_logits(spine, truth, reduction="none")
    found = spine.sigmoid()
    mismatch = ((found - truth) ** 2).sum((1, 2)) / ((found**2 + truth**2).sum((1, 2)) + 4)
    across = torch.exp(-0.5 * ((torch.arange(CROP) - base[..., None]) / 0.8) ** 2)
    at_base = across[:, 1, :, None] * across[:, 0, None, :] * (area > 0)[:, None, None] / 4
    return (
        (entropy.sum((1, 2)) / (area + 60)).mean()
        + 1.5 * mismatch.mean()
        + 2 * functional.binary_cross_entropy_with_logits(shaft, masks[..., 1])
        - 0.08 * (at_base.flatten(1) * joint.flatten(1).log_softmax(1)).sum(1).mean()
        + 0.2 * ((blur.mean((1, 2)) - log_blur.nan_to_num()).abs() * log_blur.isfinite()).mean()
    )


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleDict(
            {
                name: nn.Conv2d(
                    inputs, outputs, kernel, stride, int(kernel > 1), bias=name == "maps"
                )
                for name, (inputs, outputs, kernel, stride) in LAYERS.items()
            }
        )
        self.norms = nn.ModuleDict(
            {
                name: nn.BatchNorm2d(one.outputs, momentum=0.02)
                for name, one in LAYERS.items()
                if name != "maps"
            }
        )
        with torch.no_grad():  # most pixels are not the spine
            self.get_parameter("convolutions.maps.bias")[:4] = -4

    def forward(self, inputs: Tensor) -> Tensor:
        packed = forward(inputs, self._layer, lambda v: functional.interpolate(v, scale_factor=2))
        return functional.pixel_shuffle(packed.contiguous(), 2)

    def _layer(self, name: str, values: Tensor) -> Tensor:
        values = self.convolutions[name](values)
        return self.norms[name](values).relu_() if name in self.norms else values

    def for_numpy(self) -> dict[str, np.ndarray]:
        """Each layer as a matrix and a bias, with its batch norm folded in."""
        self.eval()
        tensors = {}
        for name, layer in self.convolutions.items():
            if name in self.norms:
                layer = nn.utils.fuse_conv_bn_eval(layer, self.norms[name])  # type: ignore[type-var, arg-type]
            weight, bias = (layer.get_parameter(one).detach() for one in ("weight", "bias"))
            tensors[f"{name}.weight"] = (
                weight.permute(2, 3, 1, 0).flatten(0, 2).contiguous().numpy()
            )
            tensors[f"{name}.bias"] = bias.numpy()
        return tensors


class _Muon(torch.optim.Optimizer):
    """Muon: momentum made orthogonal for kernels, and scaled by its size for the rest.

    It needs far fewer steps than Adam. torch's own takes no kernels, and is slow on a CPU.
    """

    @torch.no_grad()
    def descend(self, rate: float) -> None:
        for weight in self.param_groups[0]["params"]:
            state, gradient = self.state[weight], weight.grad
            mean = state.setdefault("mean", torch.zeros_like(weight)).lerp_(gradient, 0.08)
            if weight.ndim == 1:
                square = state.setdefault("square", gradient**2).lerp_(gradient**2, 0.02)
                weight -= 1.5 * rate * mean / (square.sqrt() + 1e-8)
            else:
                step = gradient.lerp(mean, 0.92).flatten(1)
                step = step / (step.norm() + 1e-8)
                for _ in range(5):
                    gram = step @ step.T
                    step = 3.4445 * step + (-4.775 * gram + 2.0315 * gram @ gram) @ step
                weight *= 1 - 0.08 * rate
                weight -= 0.25 * rate * max(step.shape) ** 0.5 * step.view(weight.shape)
            weight.grad = None
