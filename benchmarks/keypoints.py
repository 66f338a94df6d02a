"""Keypoints and HND beside VLFeat and OpenCV: agreement on real images, and speed on one thread.

    python benchmarks/keypoints.py

It also counts the keypoints of simulated nets. Needs `../shared` and Debian's libvlfeat1.
"""

import runpy
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import KDTree

from napari_pnn.pnn.hnd import describe
from napari_pnn.pnn.keypoints import find_keypoints
from napari_pnn.simulation.nets import simulate_net

SHARED = Path(__file__).resolve().parents[2] / "shared"
NETS = 8
ROUNDS = 15


def load_vlfeat(shared):
    """VLFeat's detector, giving y, x, sigma. It repeats a point that two candidates lead to."""
    peer = runpy.run_path(str(shared / "peers" / "vlfeat_sift.py"))["keypoints"]
    return lambda image, **thresholds: peer(image, **thresholds)[:, [1, 0, 2]]


def real_images(shared):
    """Each real image of nets in grey, by name."""
    folder = shared / "data" / "pnn"
    for path in sorted(folder.rglob("*.*")):
        with Image.open(path) as image:
            yield path.relative_to(folder).as_posix(), np.asarray(image.convert("L"))


def f1(ours, theirs, radius_px=0.1):
    """Agreement of positions, where each point may be matched once."""
    if not len(ours) or not len(theirs):
        return float(len(ours) == len(theirs))
    distances, nearest = KDTree(theirs[:, :2]).query(ours[:, :2])
    return 2 * len(set(nearest[distances <= radius_px])) / (len(ours) + len(theirs))


def typical_nets():
    """Simulated 8-bit nets with 100 to 300 keypoints."""
    nets = ((simulate_net(seed, 0.6) >> 4).astype(np.uint8) for seed in range(4 * NETS))
    return [net for net in nets if 100 <= len(find_keypoints(net)) <= 300][:NETS]


def milliseconds_per_net(methods, nets):
    """The mean over nets of the least CPU time. Methods take turns, so all meet the same load."""
    # Once so large a block is freed, glibc keeps memory for reuse. Until then, fresh pages can
    # double OpenCV's time.
    np.empty(30_000_000, np.uint8)
    seconds = np.empty((ROUNDS, len(methods), len(nets)))
    for turn, method, net in np.ndindex(seconds.shape):
        start = time.process_time()
        methods[method](nets[net])
        seconds[turn, method, net] = time.process_time() - start
    return 1000 * seconds.min(axis=0).mean(axis=1)


def keypoint_counts(mean_strength, nets=200):
    """Of simulated nets whose strengths are spread like those of one group of animals."""
    strengths = np.random.default_rng(0).normal(mean_strength, 0.2, nets)
    return [
        len(find_keypoints(simulate_net(seed, strength) * (255 / 4095)))
        for seed, strength in enumerate(strengths)
    ]


def main():
    if not SHARED.is_dir():
        sys.exit("This benchmark needs the real images and the peer in ../shared.")
    cv2.setNumThreads(1)
    vlfeat = load_vlfeat(SHARED)

    print(f"{'Real image':<20}{'Ours':>7}{'VLFeat':>8}{'F1 at 0.1 px':>14}")
    for name, image in real_images(SHARED):
        ours, theirs = find_keypoints(image), vlfeat(image)
        print(f"{name:<20}{len(ours):>7}{len(theirs):>8}{f1(ours, theirs):>14.4f}")

    nets = typical_nets()
    agreement = min(f1(find_keypoints(net), vlfeat(net)) for net in nets)
    print(f"\n{len(nets)} simulated 400 × 400 nets, one thread; lowest F1 {agreement:.4f}")
    methods = {
        "Keypoints and HND": lambda net: describe(find_keypoints(net)[:, :2]),
        "VLFeat, detection": vlfeat,
        "cv2.SIFT, detection": cv2.SIFT_create().detect,
    }
    times = milliseconds_per_net(list(methods.values()), nets)
    for name, taken in zip(methods, times, strict=True):
        print(f"{name:<20}{taken:>7.1f} ms{taken / times[0]:>7.2f} × ours")

    print("\nKeypoints in simulated nets")
    for mean_strength in (0.35, 0.65):
        counts = keypoint_counts(mean_strength)
        print(f"Strength {mean_strength} ± 0.2: {np.mean(counts):.0f} ± {np.std(counts):.0f}")


if __name__ == "__main__":
    main()
