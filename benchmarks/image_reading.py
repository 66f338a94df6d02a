"""Reading parts of large TIFFs, beside tifffile.imread, by CPU time."""

import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from napari_pnn.formats.images import find_images, list_series, read_stack, write_tiff

SHAPE = (100, 2, 1024, 1024)


def cpu_seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compare(title, ours, peer):
    mine, theirs = cpu_seconds(ours), cpu_seconds(peer)
    print(f"{title}: {mine:.3f} s against {theirs:.3f} s, {theirs / mine:.1f} times as fast")


def main(folder):
    plane = np.random.default_rng(0).integers(0, 4096, SHAPE[2:], np.uint16)
    path = folder / "stack.tif"
    pixels = np.broadcast_to(plane, SHAPE)
    tifffile.imwrite(path, pixels, imagej=True, byteorder=">", metadata={"axes": "ZCYX"})
    compare("One plane", lambda: read_stack(path, 0, 1)[50], lambda: tifffile.imread(path)[50, 1])
    compare(
        "Every plane",
        lambda: [plane.max() for plane in read_stack(path, 0, 1)],
        lambda: [plane.max() for plane in tifffile.imread(path)[:, 1]],
    )
    field = folder / "field.tif"
    tifffile.imwrite(
        field, np.tile(plane[:1000, :1000], (10, 10)), tile=(512, 512), compression="zlib"
    )
    crop = np.s_[5000:5400, 5000:5400]
    compare(
        "A net in a tiled field of 10,000 × 10,000",
        lambda: read_stack(field, 0, 0)[0, *crop],
        lambda: tifffile.imread(field)[crop],
    )
    for count in (100, 1000):
        planes = folder / str(count)
        for z in range(count):
            write_tiff(planes / f"s_z{z:04d}_ch00.tif", plane[:64, :64], None)
        seconds = cpu_seconds(lambda planes=planes: list_series(*find_images(planes)))
        print(f"Finding and checking {count} files of planes: {seconds:.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
