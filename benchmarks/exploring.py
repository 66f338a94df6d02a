"""How long exploring and rating take once keypoints are cached, on a simulated study.

    OMP_NUM_THREADS=1 python benchmarks/exploring.py [NETS]

Times are CPU seconds of one thread.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.nets import simulate_net
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets import exploring
from napari_pnn.workflows.nets.ratings import portable as portable_rating
from napari_pnn.workflows.nets.ratings import rounds as rating


@contextmanager
def timed(step: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{step:32}{time.process_time() - start:8.3f} s", flush=True)


def simulate(folder: Path, count: int) -> Study:
    """A few nets at many gains, which is quicker than simulating each."""
    originals = [simulate_net(n, strength) for n, strength in enumerate(np.linspace(0.1, 0.9, 24))]
    for number, gain in enumerate(np.linspace(0.6, 1, count)):
        file = folder / f"images/g{number % 2}/m{number % 12}/{number}.tif"
        write_tiff(file, (originals[number % 24] * gain).astype(np.uint16), 0.124)
    new_study(folder / "study", folder / "images", "nets")
    return Study(folder / "study")


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder, simulate(Path(folder), count) as study:
        exploring.explore_patterns(study)
        change_settings(study, neighbours=4, bins=4, reach_px=25.0, patterns=4)
        with timed("Patterns after K, N, θ and L"):
            exploration = exploring.explore_patterns(study)
        with timed("Are they outdated?"):
            exploration.clustering.is_current(study)
        with timed("Map"):
            exploring.map_nets(study, exploration)
        with timed("Silhouette and stability"):
            exploring.score_pattern_counts(exploration)
        with timed("Start a round of all nets"):
            rating.start_round(study, "all")
        with timed("Enter it"):
            rater = rating.join_round(study.rounds.all()[0], "rater")
            rater.round.pixels(rater.sequence[0])
        with timed("Save it as a file"):
            portable_rating.export_round(study, Path(folder, "nets.pnnround"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1032)
