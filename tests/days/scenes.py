"""One simulated dendrite on later days: turned, shifted, bent, and with new noise."""

import numpy as np
from scipy.ndimage import map_coordinates

from napari_pnn import Study, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.simulation.dendrites import simulate_dendrites
from napari_pnn.workflows.cohort import animals
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.points import detection, review
from napari_pnn.workflows.spines import editing
from tests.spines.scenes import draw, recorded

VOXEL = np.array([1.0, 0.15, 0.15])
SHAPE = (12, 280, 280)


def first_day(seed):
    return simulate_dendrites(seed, shape=SHAPE, pixel_um=0.15, z_um=1.0)


def later_day(scene, rng, most_degrees=10, most_shift_um=(2, 6, 6), bend_um=1.0):
    """The stack, and where each of the scene's spines has gone, in pixels."""
    turn = np.radians(rng.uniform(-most_degrees, most_degrees))
    rotation = np.array(
        [[1, 0, 0], [0, np.cos(turn), -np.sin(turn)], [0, np.sin(turn), np.cos(turn)]]
    )
    middle, shift = SHAPE * VOXEL / 2, rng.uniform(-1, 1, 3) * most_shift_um
    phase = rng.uniform(0, 6, 3)

    def source_of(places):
        bend = bend_um * np.sin(places[..., [1, 2, 1]] / 9 + phase)
        return (places - middle) @ rotation + middle + shift + bend

    sources = source_of(np.moveaxis(np.indices(SHAPE), 0, -1) * VOXEL) / VOXEL
    background = np.median(scene.stack)
    light = map_coordinates(
        scene.stack.astype(float), np.moveaxis(sources, -1, 0), order=1, cval=background
    )
    stack = (rng.poisson(light * rng.uniform(0.5, 1.2) / 30) * 30).astype(np.uint16)
    places = scene.spines * VOXEL
    for _ in range(30):
        places = places + scene.spines * VOXEL - source_of(places)
    return stack, places / VOXEL


def inside(positions):
    return ((positions >= 0) & (positions <= np.subtract(SHAPE, 1))).all(axis=1)


def three_days(folder):
    """A completed study of days 0, 2 and 4, in which spines 0–10 come and go as listed here."""
    scene, rng = first_day(6), np.random.default_rng(0)
    days = [(scene.stack, scene.spines), *(later_day(scene, rng, 4, (1, 2, 2), 0.3) for _ in "ab")]
    apart = []
    for row in np.flatnonzero(np.all([inside(places) for _, places in days], axis=0)):
        if all(np.hypot(*((scene.spines[row] - scene.spines[n]) * VOXEL)[1:]) > 3 for n in apart):
            apart.append(row)
    present = [range(10), range(2, 11), [1, *range(3, 11)]]
    for number, (stack, _) in enumerate(days):
        write_tiff(folder / "images" / "g" / "m" / f"{number}.tif", stack, VOXEL[2], VOXEL[0])
    new_study(folder / "study", folder / "images", "spines")
    study = Study(folder / "study")
    for number, image in enumerate(study.images()):
        animals.assign(study, [image], site="tuft", day=str(2 * number))
        review.revise(study, image, add=[tuple(days[number][1][apart[n]]) for n in present[number]])
        review.mark_complete(study, image)
    return study


def straight_days(folder):
    """Three days of one level dendrite, traced on the first. Gives the study and its places by day.

    Beside four spines that are always proposed, one is missed on the middle day, one is lost after
    the first, one is gained on the last, and the last also has a false proposal.
    """
    spines = {"stable": (35, 45), "missed": (66, 80), "lost": (35, 135), "gained": (66, 215)}
    spines |= {"a": (33, 100), "b": (66, 160), "c": (35, 245), "false": (32, 190)}
    absent = [{"gained", "false"}, {"lost", "gained", "false"}, {"lost", "false"}]
    proposed = [
        set(spines) - absent[0],
        set(spines) - absent[1] - {"missed"},
        set(spines) - {"lost"},
    ]
    places = []
    for day, (down, right) in enumerate([(0, 0), (12, 8), (5, -10)]):
        places.append({name: (4, y + down, x + right) for name, (y, x) in spines.items()})
        heads = [(*places[day][name][1:], 0.8, 1) for name in spines if name not in absent[day]]
        stack = recorded(draw([50 + down], heads), day)
        write_tiff(folder / "images" / "secret" / "secret" / f"{day}.tif", stack, 0.1, 0.5)
    new_study(folder / "study", folder / "images", "spines")
    study = Study(folder / "study")
    change_settings(study, model="m", threshold=0.5)
    for day, image in enumerate(study.images()):
        animals.assign(study, [image], site="secret", day=str(77 * day))
        found = [[*places[day][name], 0.9] for name in sorted(proposed[day])]
        detection.propose(study, image, found, "m")
    editing.trace_dendrite(study, study.images()[0], [(4, 50, 20), (4, 50, 280)])
    return study, places
