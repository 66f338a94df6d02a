import numpy as np
import pandas as pd
import pytest

from benchmarks.mesh import cut_net, photograph
from napari_pnn import Study, analyse_nets, describe_nets, new_study
from napari_pnn.formats.images import write_tiff
from napari_pnn.workflows.nets.intensity import OUTLINE, outline_net
from napari_pnn.workflows.nets.mesh import LABELS, in_words, net_meshes


@pytest.fixture
def study_and_truth(tmp_path):
    """Two animals in each of two groups, with a net each, and one more net in coarse pixels."""
    truth = {}
    for seed, pixel_um in enumerate([0.124] * 4 + [0.6]):
        stain, body, true = cut_net(seed)
        name = f"{'ab'[seed % 2]}/m{seed % 4}/{seed}.tif"
        (file := tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        write_tiff(file, *photograph(stain, body, seed, pixel_um))
        truth[name] = true
    new_study(tmp_path / "study", tmp_path / "images", "nets")
    with Study(tmp_path / "study") as study:
        yield study, pd.DataFrame(truth).T.iloc[:4]


def test_the_mesh_reaches_nets_animals_tests_and_the_report(study_and_truth, tmp_path):
    study, truth = study_and_truth
    analyse_nets(study, out := tmp_path / "out")
    nets, animals, tests = (pd.read_csv(out / f"{n}.csv") for n in ("nets", "animals", "tests"))
    nets = nets.set_index("image")
    np.testing.assert_allclose(nets.loc[truth.index, truth.columns], truth, rtol=0.15)
    coarse = nets.loc["a/m0/4.tif"]
    assert coarse[list(LABELS)].isna().all() and coarse.mesh_notes == "pixels too coarse"
    by_animal = animals.set_index("animal").sort_index()[truth.columns]
    np.testing.assert_allclose(by_animal, truth, rtol=0.15)
    assert set(truth.columns) <= set(tests.measure)
    report = (out / "report.html").read_text("utf-8")
    assert "In 4 of 5 nets, the wall was traced" in report
    assert report.count("Medians: wall") == nets.pattern.nunique()


def test_the_mesh_follows_a_corrected_outline(study_and_truth):
    study, _ = study_and_truth
    net = describe_nets(study)[0]
    assert net_meshes(study, [net]).gaps[0] > 0
    outline_net(study, net.point, {OUTLINE: [[10, 10], [10, 60], [60, 60], [60, 10]]})
    assert net_meshes(study, [net]).mesh_notes[0] == "too faint"
    study.history.undo()
    assert net_meshes(study, [net]).gaps[0] > 0


def test_words_leave_out_what_is_not_known():
    values = dict(zip(LABELS, [0.9, 72.6, 1, 3.14, 0, np.nan, np.nan], strict=True))
    assert in_words(values) == "wall 0.90 µm thick, 73% covered; 1 gap of 3.1 µm; 0 holes"
    assert in_words(dict.fromkeys(LABELS, np.nan) | {"hole_area_um2": 1.3}) == "holes of 1.3 µm²"
