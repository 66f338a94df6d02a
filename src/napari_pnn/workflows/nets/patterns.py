"""Clustering a study's nets into patterns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_pnn.errors import InputError, StorageError
from napari_pnn.pnn.crops import COARSEST_PIXEL_UM
from napari_pnn.pnn.patterns import find_patterns, nearest_patterns
from napari_pnn.progress import Progress, part, silent
from napari_pnn.study.cache import digest
from napari_pnn.study.records import NetCensus
from napari_pnn.study.settings import Settings
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.nets.describing import Net, describe_nets, display_range
from napari_pnn.workflows.points.review import awaiting_review

DESCRIPTOR_SETTINGS = (
    *("working_pixel_um", "projection", "crop_um", "peak", "edge"),
    *("neighbours", "bins", "reach_px", "normalise"),
)
"""What two cohorts must share for their descriptors to be comparable."""
_PATTERN_SETTINGS = (*DESCRIPTOR_SETTINGS, "bits", "patterns", "seed", "vocabulary")
_TOO_COARSE = f"pixels larger than {COARSEST_PIXEL_UM} µm cannot resolve the mesh"
_VERSION = 2  # raise it when the patterns change, so that stored ones count as outdated


@dataclass(frozen=True)
class Clustering:
    """The last clustering of a study, as it is stored."""

    point_ids: list[int]
    patterns: list[int]
    display_range: tuple[float, float]
    inputs: str
    centres: list[list[float]]

    @property
    def count(self) -> int:
        """The number of patterns. Under another cohort's vocabulary, some may have no net."""
        return len(self.centres)

    @property
    def pattern_of(self) -> dict[int, int]:
        return dict(zip(self.point_ids, self.patterns, strict=True))

    def is_current(self, study: Study) -> bool:
        return self.inputs == pattern_inputs(study)


def stored_clustering(study: Study) -> Clustering | None:
    stored = study.fact("clustering")
    return stored and Clustering(**stored)


def cluster_nets(study: Study, *, progress: Progress = silent) -> tuple[list[Net], Clustering]:
    """Describe the nets whose mesh is resolved, and sort them into stored patterns."""
    inputs = pattern_inputs(study)
    _check_vocabulary(study.settings)
    return _cluster(study, describe_nets(study, progress=part(progress, 0, 0.9)), inputs, progress)


def cluster_if_possible(
    study: Study, progress: Progress
) -> tuple[list[Net], Clustering | None, list[str]]:
    """All counted nets, and warnings about those that have no pattern."""
    inputs, described = pattern_inputs(study), describe_nets(study, progress=part(progress, 0, 0.9))
    nets, clustering, warnings = [net for net in described if net.point.is_counted], None, []
    if coarse := sum(not net.is_resolved for net in nets):
        warnings.append(f"The mesh of {counted(coarse, 'net')} is not described: {_TOO_COARSE}.")
    if coarse < len(nets):
        try:
            _check_vocabulary(study.settings)
            _, clustering = _cluster(study, nets, inputs, progress)
        except StorageError:
            raise
        except InputError as error:
            warnings.append(f"The nets have no patterns. {error}")
    return nets, clustering, warnings


def sort_into_patterns(study: Study, *, progress: Progress = silent) -> Outcome:
    """Cluster the nets, or give them the patterns of the vocabulary that the study uses."""
    nets, clustering = cluster_nets(study, progress=progress)
    summary = f"Sorted {counted(len(nets), 'net')} into {counted(clustering.count, 'pattern')}."
    if flagged := sum(bool(net.flags) for net in nets):
        summary += f" Flagged as doubtful: {flagged:,}."
    return Outcome(summary)


def descriptors(nets: Sequence[Net]) -> np.ndarray:
    return np.array([net.hnd.ravel() for net in nets])


def _cluster(
    study: Study, described: Sequence[Net], inputs: str, progress: Progress
) -> tuple[list[Net], Clustering]:
    nets = [net for net in described if net.point.is_counted and net.is_resolved]
    if not nets:
        raise InputError(f"{study.folder}: {_why_no_nets(study, described)}")
    progress(0.9, "Finding patterns")
    labels, centres = _patterns_of(nets, study.settings)
    ids = [net.point.id for net in nets]
    clustering = Clustering(ids, labels.tolist(), display_range(nets), inputs, centres.tolist())
    if not (earlier := stored_clustering(study)) or earlier.inputs != inputs:
        study.record_fact("clustering", vars(clustering), "Find patterns")
    return nets, clustering


def _why_no_nets(study: Study, described: Sequence[Net]) -> str:
    if any(net.point.is_counted for net in described):
        return f"there are no patterns to find, as {_TOO_COARSE}"
    if described:
        return "every net is excluded"
    if waiting := awaiting_review(study):
        return (
            f"no nets are accepted yet; review or accept the {counted(waiting, 'proposal')} first"
        )
    return "no nets are marked yet; detect them, or click on each"


def _patterns_of(nets: Sequence[Net], settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    if settings.vocabulary:
        centres = np.array(settings.vocabulary["centres"])
        return nearest_patterns(descriptors(nets), centres)[0], centres
    counts = np.array([len(net.keypoints) for net in nets])
    found = find_patterns(descriptors(nets), counts, settings.patterns, settings.seed)
    return found.labels, found.centres


def _check_vocabulary(settings: Settings) -> None:
    needed = settings.vocabulary["settings"] if settings.vocabulary else {}
    for name, value in needed.items():
        if getattr(settings, name) != value:
            raise InputError(
                f"The saved patterns in use need {name} = {value}, not {getattr(settings, name)}. "
                "Set it back, or stop using them on the Patterns page."
            )


def pattern_inputs(study: Study) -> str:
    """A digest of all that the patterns depend on."""
    settings, (census,) = study.settings, study.records(NetCensus)
    values = [getattr(settings, name) for name in _PATTERN_SETTINGS]
    return digest(_VERSION, values, census.images, census.nets)
