"""Simulated studies to try the plugin on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from napari_pnn.formats.images import write_tiff
from napari_pnn.formats.tables import write_csv
from napari_pnn.pnn.crops import WORKING_PIXEL_UM
from napari_pnn.progress import Progress, part, silent, track
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.simulation.nets import simulate_cortex, simulate_net
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study, is_study
from napari_pnn.workflows.cohort.images import ReadOptions
from napari_pnn.workflows.cohort.studies import new_study
from napari_pnn.workflows.common.parallel import on_all_cores
from napari_pnn.workflows.detect import detect_study
from napari_pnn.workflows.export.exporting import export_study
from napari_pnn.workflows.labels.importing import import_labels
from napari_pnn.workflows.nets.analysis import analyse_nets
from napari_pnn.workflows.nets.regions import set_pial_surface
from napari_pnn.workflows.spines.analysis import analyse_spines

# Mean net strength of each group, which gives keypoint counts like those of the paper's mice.
_NET_GROUPS = {"simulated-saline": 0.35, "simulated-conditioned": 0.65, "simulated-unpaired": 0.48}
_ANIMALS_PER_NET_GROUP = 6
_NETS_PER_ANIMAL = 10
_SPREAD_OF_ANIMALS, _SPREAD_OF_NETS = 0.05, 0.19

_CORTEX_GROUPS = {"simulated-control": 0.75, "simulated-deprived": 0.45}  # PV cells with a net
_ANIMALS_PER_CORTEX_GROUP = 4

_SPINE_GROUPS = {"simulated-control": 0.7, "simulated-enriched": 1.1}  # spines per µm
_ANIMALS_PER_SPINE_GROUP = 3
_LABELLED_SHARE = 0.15


@dataclass(frozen=True)
class Demo:
    spines: Path
    nets: Path
    results: Path
    cortex: Path


@dataclass(frozen=True)
class LabelledStack:
    stack: np.ndarray
    pixel_um: float
    z_um: float
    labels: np.ndarray


def make_demo(folder: str | Path, *, progress: Progress = silent) -> Demo:
    """Simulate the studies, and analyse those of spines and cropped nets.

    That of whole fields is left ready for review. One that is there already keeps its edits.
    """
    folder = Path(folder)
    images = folder / "images"
    demo = Demo(
        folder / "simulated-spines",
        folder / "simulated-nets",
        folder / "results",
        folder / "simulated-cortex",
    )
    if not is_study(demo.nets):
        _simulate_nets(images / "nets", part(progress, 0, 0.25))
        new_study(demo.nets, images / "nets", Kind.NETS)
    with Study(demo.nets) as study:
        analyse_nets(
            study,
            demo.results / "nets",
            groups=list(_NET_GROUPS)[:2],
            progress=part(progress, 0.25, 0.55),
        )
    if not is_study(demo.cortex):
        _make_cortex_study(demo.cortex, images / "cortex", part(progress, 0.55, 0.65))
    labels = images / "spines" / "simulated-sparse-labels.csv"
    if not is_study(demo.spines):
        _simulate_spines(images / "spines", labels, part(progress, 0.65, 0.75))
        new_study(demo.spines, images / "spines", Kind.SPINES)
    with Study(demo.spines) as study:
        if not study.points():
            import_labels(study, labels)
        detect_study(study, progress=part(progress, 0.75, 0.9))
        export_study(study, demo.results / "spine-points")
        analyse_spines(study, demo.results / "spines", progress=part(progress, 0.9, 1))
    return demo


def sparsely_labelled_dendrites(seed: int, spines_per_um: float = 0.9) -> LabelledStack:
    """A simulated stack in which, as in the spine paper's data, few spines have a label."""
    scene = simulate_dendrites(
        seed, shape=(12, 384, 384), pixel_um=0.1, z_um=0.5, spines_per_um=spines_per_um
    )
    count = int(np.ceil(_LABELLED_SHARE * len(scene.spines)))
    labels = np.random.default_rng(seed).permutation(scene.spines)[:count]
    labels[:, 0] = labels[:, 0].round()
    return LabelledStack(scene.stack, scene.pixel_um, scene.z_um, labels)


def _simulate_nets(folder: Path, progress: Progress) -> None:
    rng = np.random.default_rng(0)
    plans: list[tuple[Path, int, float]] = []
    for group, group_mean in _NET_GROUPS.items():
        for animal in _animals(group, _ANIMALS_PER_NET_GROUP):
            strengths = rng.normal(
                rng.normal(group_mean, _SPREAD_OF_ANIMALS), _SPREAD_OF_NETS, _NETS_PER_ANIMAL
            )
            for number, strength in enumerate(strengths.clip(0, 1), start=1):
                file = folder / group / animal / f"{animal}-net{number:02}.tif"
                plans.append((file, len(plans), float(strength)))

    def write(plan: tuple[Path, int, float]) -> None:
        file, seed, strength = plan
        write_tiff(file, simulate_net(seed, strength)[np.newaxis], WORKING_PIXEL_UM)

    list(on_all_cores(write, plans, progress, "Simulating nets"))


def _make_cortex_study(folder: Path, images: Path, progress: Progress) -> None:
    plans = [
        (f"{group}/{animal}/{animal}-cortex.tif", share)
        for group, share in _CORTEX_GROUPS.items()
        for animal in _animals(group, _ANIMALS_PER_CORTEX_GROUP)
    ]
    surfaces = {}
    for seed, (name, share) in enumerate(track(plans, part(progress, 0, 0.5), "Simulating cortex")):
        cortex = simulate_cortex(seed, share, pixel_um=1.0)
        write_tiff(images / name, cortex.channels, 1.0, channels=["WFA", "PV"])
        surfaces[name] = cortex.surface.tolist()
    new_study(folder, images, Kind.FIELDS, options=ReadOptions(channel="WFA", cell_channel="PV"))
    with Study(folder) as study:
        for image in study.images():
            set_pial_surface(study, image, surfaces[image.name])
        detect_study(study, progress=part(progress, 0.5, 1))


def _simulate_spines(folder: Path, label_file: Path, progress: Progress) -> None:
    plans = [
        (f"{group}/{animal}/{animal}-dendrites.tif", density)
        for group, density in _SPINE_GROUPS.items()
        for animal in _animals(group, _ANIMALS_PER_SPINE_GROUP)
    ]

    def write(seed: int) -> pd.DataFrame:
        name, density = plans[seed]
        scene = sparsely_labelled_dendrites(seed, density)
        write_tiff(folder / name, scene.stack, scene.pixel_um, scene.z_um)
        return pd.DataFrame(scene.labels.round(2), columns=["z_px", "y_px", "x_px"]).assign(
            image=name
        )

    tables = on_all_cores(write, range(len(plans)), progress, "Simulating dendrites")
    write_csv(label_file, pd.concat(tables))


def _animals(group: str, count: int) -> list[str]:
    initial = group.removeprefix("simulated-")[0].upper()
    return [f"{initial}{number}" for number in range(1, count + 1)]
