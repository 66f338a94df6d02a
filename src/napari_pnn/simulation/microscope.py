"""Microscopes: blur, out-of-focus light, photon noise and a 12-bit detector."""

from dataclasses import dataclass

import cv2
import numpy as np

_WHITE = 4095
_DARK = 100
_LAYER_UM = 0.25
_BEYOND_UM = 4.0  # Light from this far above and below the stack still reaches it.


@dataclass(frozen=True)
class Microscope:
    """A laser-scanning one. Light is measured against a reference brightness of 1."""

    blur_um: float = 0.2
    """Standard deviation of the focus in the plane."""
    blur_z_um: float = 0.7
    haze: float = 0.2
    """The strength of a wide glow around the focus."""
    background: float = 0.04
    mottle: float = 0.3
    """How uneven the background is."""
    photons: float = 60.0
    """Photons a pixel at the reference brightness."""
    read_noise: float = 0.7
    """In photons."""
    exposure: float = 0.55
    """The share of the detector's range that the reference fills. Above 1 it saturates."""

    def peak(self, radius_um: np.ndarray | float, *, is_tube: bool = False) -> np.ndarray:
        """Roughly the share of its brightness that a ball, or a level tube, keeps when blurred."""
        across, deep = (
            radius_um / np.hypot(radius_um, 1.5 * blur) for blur in (self.blur_um, self.blur_z_um)
        )
        return across * deep * (1 if is_tube else across)

    def focus(
        self,
        points_um: np.ndarray,
        light: np.ndarray,
        shape: tuple[int, int, int],
        pixel_um: float,
        z_um: float,
    ) -> np.ndarray:
        """The noiseless stack of some point sources."""
        planes, height, width = shape
        layers = np.arange(-_BEYOND_UM, (planes - 1) * z_um + _BEYOND_UM, _LAYER_UM)
        cells = np.rint((points_um - (layers[0], 0, 0)) / (_LAYER_UM, pixel_um, pixel_um))
        inside = ((cells >= 0) & (cells < (len(layers), height, width))).all(axis=1)
        layer, row, column = cells[inside].astype(int).T
        pixel, light = row * width + column, light[inside] / pixel_um**2

        def image(weights: np.ndarray) -> np.ndarray:
            summed = np.bincount(pixel, light * weights[layer], height * width)
            return summed.reshape(height, width).astype(np.float32)

        stack = np.zeros(shape, np.float32)
        for plane in range(planes):
            for weights, widening in self._spread((layers - plane * z_um) / self.blur_z_um):
                stack[plane] += _blur(image(weights), widening * self.blur_um / pixel_um)
        return stack / np.float32(np.sqrt(2 * np.pi) * self.blur_z_um)

    def _spread(self, defocus: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """The parts of a point's image: each one's share at each depth, and its relative width."""
        return [(np.exp(-(defocus**2) / 2), 1), (self.haze / (1 + (defocus / 2.5) ** 2), 3.5)]

    def record(self, rng: np.random.Generator, light: np.ndarray, pixel_um: float) -> np.ndarray:
        """What the detector makes of a noiseless stack."""
        _, height, width = light.shape
        patches = [max(2, round(side * pixel_um / 2)) for side in (height, width)]
        mottle = rng.normal(size=patches)
        stack = np.empty(light.shape, np.uint16)
        for plane, signal in enumerate(light):
            mottle = 0.8 * mottle + 0.6 * rng.normal(size=patches)
            uneven = cv2.resize(mottle, (width, height), interpolation=cv2.INTER_CUBIC)
            photons = rng.poisson(
                (signal + self.background * np.exp(self.mottle * uneven)) * self.photons
            )
            # A photomultiplier answers each photon a little differently.
            spread = np.sqrt(self.read_noise**2 + 0.2 * photons)
            measured = photons + spread * rng.standard_normal(photons.shape, np.float32)
            stack[plane] = np.clip(
                _DARK + measured * _WHITE * self.exposure / self.photons, 0, _WHITE
            )
        return stack


@dataclass(frozen=True)
class Brightfield(Microscope):
    """Light passes through a stain, such as Golgi-Cox. Brightness then stands for its density."""

    absorbance: float = 2.5
    """Of the reference, as a natural logarithm."""

    def _spread(self, defocus: np.ndarray) -> list[tuple[np.ndarray, float]]:
        # With no pinhole, a shadow widens with distance and hardly fades.
        sharp, near = np.exp(-(defocus**2) / 2), np.exp(-((defocus / 3) ** 2) / 2)
        return [(sharp, 1), (self.haze * (near - sharp), 2.5), (self.haze * (1 - near), 7)]

    def record(self, rng: np.random.Generator, light: np.ndarray, pixel_um: float) -> np.ndarray:
        return super().record(rng, np.exp(-self.absorbance * light), pixel_um)


def _blur(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma)
