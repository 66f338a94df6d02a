"""Saving a study's patterns, and sorting another cohort's nets into them."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from napari_pnn.formats.vocabulary import Vocabulary, VocabularySettings
from napari_pnn.pnn.patterns import nearest_patterns
from napari_pnn.progress import Progress, silent
from napari_pnn.study.history import ActionKind
from napari_pnn.study.store import Study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_file
from napari_pnn.workflows.nets.describing import marked_nets
from napari_pnn.workflows.nets.patterns import cluster_nets, descriptors

_WITHIN_RADIUS = 0.95


def save_vocabulary(study: Study, path: str | Path, *, progress: Progress = silent) -> Outcome:
    """Write the patterns' centres, with the settings that they need."""
    if in_use := study.settings.vocabulary:
        vocabulary = Vocabulary(**in_use)
    else:
        nets, clustering = cluster_nets(study, progress=progress)
        _, distances = nearest_patterns(descriptors(nets), np.array(clustering.centres))
        vocabulary = Vocabulary(
            software=f"napari-pnn {version('napari-pnn')}",
            settings=VocabularySettings(**vars(study.settings)),
            centres=clustering.centres,
            nets=len(nets),
            radius=float(np.quantile(distances, _WITHIN_RADIUS, method="higher")),
        )
    with output_file(path, study) as output:
        vocabulary.write(output.draft)
    return Outcome(f"Saved {counted(len(vocabulary.centres), 'pattern')} to {path}.{output.remark}")


def apply_vocabulary(study: Study, path: str | Path, *, progress: Progress = silent) -> Outcome:
    """From now on, give each net the nearest saved pattern. One undo takes this back."""
    vocabulary, has_nets = Vocabulary.read(Path(path)), bool(marked_nets(study))
    needed, before = vocabulary.settings.model_dump(), vars(study.settings)
    with study.history.edit(f"Use the patterns of {Path(path).name}", ActionKind.RULE) as edit:
        edit.set(vocabulary=vocabulary.model_dump(), **needed)
    summary = f"Using {counted(len(vocabulary.centres), 'saved pattern')}."
    if changed := [f"{name} = {value}" for name, value in needed.items() if value != before[name]]:
        summary += f" Settings changed to match: {', '.join(changed)}."
    if has_nets:
        nets, _ = cluster_nets(study, progress=progress)
        summary += f" {fit_of_vocabulary(study, descriptors(nets))}"
    return Outcome(summary)


def drop_vocabulary(study: Study) -> None:
    """Fit patterns to the study's own nets again."""
    with study.history.edit("Stop using saved patterns", ActionKind.RULE) as edit:
        edit.set(vocabulary=None)


def fit_of_vocabulary(study: Study, hnds: np.ndarray) -> str:
    """How well the saved patterns in use suit these descriptors, in words; empty without any."""
    if not (in_use := study.settings.vocabulary):
        return ""
    _, distances = nearest_patterns(hnds, np.array(in_use["centres"]))
    return (
        f"The patterns come from another cohort of {counted(in_use['nets'], 'net')}. "
        f"{np.mean(distances > in_use['radius']):.0%} of the nets here lie far from every "
        f"pattern, against at most {1 - _WITHIN_RADIUS:.0%} there."
    )
