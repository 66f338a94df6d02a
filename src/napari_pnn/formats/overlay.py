"""Pictures of an image with its points and a scale bar, drawn without a window."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image as Pictures
from PIL import ImageDraw, ImageFont

_MARK_COLOUR = "#FFC20A"
_SAMPLED_PIXELS = 1_000_000


def display_range(pixels: np.ndarray) -> tuple[float, float]:
    stride = math.ceil(math.sqrt(pixels.size / _SAMPLED_PIXELS))
    sample = np.nan_to_num(np.asarray(pixels[..., ::stride, ::stride], np.float32))
    low, high = np.percentile(sample, [0.1, 99.9]).tolist()
    return low, high if high > low else max(float(sample.max()), low + 1)


def as_bytes(plane: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    low, high = limits
    scaled = (np.nan_to_num(np.asarray(plane, np.float32)) - low) * (255 / (high - low))
    return scaled.clip(0, 255).round().astype(np.uint8)


def projection(stack: np.ndarray) -> np.ndarray:
    """The brightest value along z, a plane at a time, as the stack may not fit in memory."""
    brightest = np.array(stack[0])
    for z in range(1, len(stack)):
        np.fmax(brightest, stack[z], out=brightest)
    return brightest


def draw_overlay(
    grey: np.ndarray, points: Sequence[tuple[float, float]], radius_px: float, zoom: float
) -> Pictures.Image:
    """An 8-bit plane, `zoom` times its size, with a ring around each y, x."""
    height, width = grey.shape
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    resampling = Pictures.Resampling.NEAREST if zoom >= 1 else Pictures.Resampling.BOX
    picture = Pictures.fromarray(grey).resize(size, resampling).convert("RGB")
    pen, radius = ImageDraw.Draw(picture), max(4, radius_px * zoom)
    line = max(1, min(round(max(size) / 500), round(radius / 4)))
    for y, x in points:
        centre = (x + 0.5) * zoom - 0.5, (y + 0.5) * zoom - 0.5
        pen.circle(centre, radius, outline=_MARK_COLOUR, width=line)
    return picture


def add_scale_bar(picture: Pictures.Image, pixel_um: float) -> None:
    """At the bottom right, of 1, 2 or 5 times a power of ten, and up to a quarter of the width."""
    longest_um = picture.width * pixel_um / 4
    power = 10 ** math.floor(math.log10(longest_um))
    length_um = max(step * power for step in (1, 2, 5) if step * power <= longest_um * 1.001)
    unit = max(3, round(max(picture.size) / 160))
    right, bottom = picture.width - 3 * unit, picture.height - 3 * unit
    left, top = right - round(length_um / pixel_um), bottom - unit
    pen = ImageDraw.Draw(picture)
    pen.rectangle((left - 1, top - 1, right, bottom), fill="white", outline="black")
    caption, font = f"{length_um:g} µm", _font(4 * unit)
    pen.text((right, top - unit), caption, "white", font, "rs", stroke_width=1, stroke_fill="black")


def _font(size: int) -> ImageFont.FreeTypeFont:
    from matplotlib.font_manager import findfont  # Pillow's own font has no µ

    return ImageFont.truetype(findfont("DejaVu Sans"), size)
