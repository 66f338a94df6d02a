"""Looking into a study's patterns: the map, each animal's means, and the number of patterns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from napari_pnn.pnn.embedding import embed
from napari_pnn.pnn.pattern_count import CountScore, candidate_counts, score_count
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.study.cache import Cache, digest
from napari_pnn.study.settings import Settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.nets.describing import Net, crop_pixels, describe_nets
from napari_pnn.workflows.nets.mesh import LABELS, net_meshes
from napari_pnn.workflows.nets.patterns import Clustering, cluster_nets

_MAP_VERSION = 1  # raise it when `embed` changes, to leave the old cache behind


@dataclass(frozen=True, eq=False)
class Exploration:
    """The clustered nets, light enough to hand to the window."""

    nets: pd.DataFrame  # id, image_id, image, animal, group, pattern
    hnds: np.ndarray  # (nets, neighbours, bins)
    meshes: pd.DataFrame  # as `net_meshes` gives them
    clustering: Clustering
    settings: Settings

    @classmethod
    def of(
        cls, study: Study, nets: Sequence[Net], clustering: Clustering, progress: Progress = silent
    ) -> "Exploration":
        rows = [(n.point.id, n.image.id, n.image.name, n.image.animal, n.image.group) for n in nets]
        table = pd.DataFrame(rows, columns=["id", "image_id", "image", "animal", "group"])
        hnds = np.array([net.hnd for net in nets])
        table["pattern"], meshes = clustering.patterns, net_meshes(study, nets, progress=progress)
        return cls(table, hnds, meshes, clustering, study.settings)

    @property
    def descriptors(self) -> np.ndarray:
        return self.hnds.reshape(len(self.hnds), -1)

    def has_the_map_of(self, other: "Exploration") -> bool:
        return self.settings.seed == other.settings.seed and np.array_equal(self.hnds, other.hnds)

    def mesh_by_pattern(self, quantile: float = 0.5) -> pd.DataFrame:
        """The wall, gaps and holes of each pattern's median net."""
        return self.meshes[list(LABELS)].groupby(self.nets.pattern).quantile(quantile)

    def shares_by_animal(self) -> pd.DataFrame:
        """Each animal's share of nets in each pattern."""
        patterns = range(1, self.clustering.count + 1)
        return self._by_animal({f"pattern_{n}": self.nets.pattern == n for n in patterns})

    def hnd_by_animal(self) -> pd.DataFrame:
        bins = np.ndindex(self.hnds.shape[1:])
        return self._by_animal({f"hnd_{k + 1}_{n + 1}": self.hnds[:, k, n] for k, n in bins})

    def _by_animal(self, values: dict[str, np.ndarray | pd.Series]) -> pd.DataFrame:
        animals = pd.DataFrame(values).groupby([self.nets.group, self.nets.animal])
        return pd.concat([animals.size().rename("nets"), animals.mean()], axis=1).reset_index()


def explore_patterns(study: Study, *, progress: Progress = silent) -> Exploration:
    nets, clustering = cluster_nets(study, progress=part(progress, 0, 0.5))
    return Exploration.of(study, nets, clustering, part(progress, 0.5, 1))


def map_nets(study: Study, exploration: Exploration, *, progress: Progress = silent) -> np.ndarray:
    """Each net's place (n, 2) on the t-SNE map. It is cached, and the same for any L."""
    cache, seed = Cache(study.cache_folder), exploration.settings.seed
    key = digest("map", _MAP_VERSION, seed, exploration.descriptors.tolist())
    if known := cache.get([key]):
        return known[key]["places"]
    progress(0.3, "Drawing the map")
    places = embed(exploration.descriptors, seed)
    cache.put({key: {"places": places}})
    return places


def score_pattern_counts(
    exploration: Exploration, *, progress: Progress = silent
) -> list[CountScore]:
    """Silhouette and stability for 2 to 8 patterns, or as many as the nets allow."""
    hnds, seed = exploration.descriptors, exploration.settings.seed
    counts = track(candidate_counts(hnds), progress, "Trying numbers of patterns")
    return [score_count(hnds, count, seed) for count in counts]


def net_pictures(
    study: Study, nets: pd.DataFrame, *, progress: Progress = silent
) -> dict[int, np.ndarray]:
    """The crops of some rows of `Exploration.nets`, by id, on the study's 0–255 scale."""
    wanted = set(nets.id)
    pictures: dict[int, np.ndarray] = {}
    for image_id in track(nets.image_id.unique().tolist(), progress, "Reading nets"):
        own = [net for net in describe_nets(study, study.image(image_id)) if net.point.id in wanted]
        pictures |= dict(zip((net.point.id for net in own), crop_pixels(study, own), strict=True))
    return pictures
