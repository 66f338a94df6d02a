"""PNG and JPEG: one plane, and no calibration, because their dpi is about paper."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from napari_pnn.formats.images.colours import colour_channels
from napari_pnn.formats.images.source import Source, check_claimed_size

_JPEG_BLOCK = 16
_YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]])


@contextmanager
def open_png(path: Path) -> Iterator[list[Source]]:
    with PngImageFile(path) as header:
        _check_size(path, header)
    # Pillow would cut 16-bit colour down to 8 bits.
    pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    is_grey = pixels.shape[-1] < 3  # The second sample is alpha.
    yield [
        _plane(pixels[..., 0]) if is_grey else _plane(pixels, lambda *_: colour_channels(pixels))
    ]


@contextmanager
def open_jpeg(path: Path) -> Iterator[list[Source]]:
    with JpegImageFile(path) as image:
        _check_size(path, image)
        if image.mode == "L":
            yield [_plane(np.array(image))]
        else:
            noise, pixels = _block_noise(image), np.array(image.convert("RGB"))
            yield [_plane(pixels, lambda *_: colour_channels(_block_colours(path), noise))]


def _check_size(path: Path, image: Image.Image) -> None:
    # In place of Image.open's fixed limit, which a scan of a whole section exceeds.
    check_claimed_size(path, image.width * image.height * len(image.getbands()))


def _plane(pixels: np.ndarray, colours: Callable[..., dict[int, str]] | None = None) -> Source:
    height, width = pixels.shape[:2]
    return Source(
        height=height, width=width, dtype=pixels.dtype, plane=lambda *_: pixels, colours=colours
    )


def _block_noise(image: JpegImageFile) -> float:
    """Grey levels by which a block's mean colour may be off, from rounding and quantisation."""
    return 4 + max(table[0] for table in image.quantization.values()) / 4


def _block_colours(path: Path) -> np.ndarray:
    """The mean RGB of each block of a JPEG.

    JPEG blurs colour, so a small green spot comes back almost white. The mean over a block
    stays true, provided that it is taken before RGB is clipped at zero.
    """
    with JpegImageFile(path) as image:
        if image.info.get("adobe_transform") != 0:  # 0: stored as RGB or CMYK.
            image.draft("YCbCr", None)
        means = np.asarray(image.convert("YCbCr").reduce(_JPEG_BLOCK), dtype=float)
    return (means - (0, 128, 128)) @ _YCBCR_TO_RGB
