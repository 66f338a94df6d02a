"""What a release wrote must open, whole, in every later one.

Each folder of `fixtures` was written once, from simulated images, and must never be rewritten.
Its `exported` tables are what that release gave for it.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import napari_pnn as pnn
from napari_pnn.study.days import Absence, LinkCorrection
from napari_pnn.study.dendrites import Attachment, Dendrite, Soma
from napari_pnn.study.shapes import ShapeCorrection
from napari_pnn.study.spot_checks import FrozenCount, SpotCheck
from tests.builders import state

FORMATS = sorted((Path(__file__).parent / "fixtures").iterdir())


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "stored"))


@pytest.mark.parametrize("kind", ["spines", "nets"])
def test_a_study_gives_the_tables_that_it_gave(stored, tmp_path, kind):
    with pnn.Study(stored / kind) as study:
        pnn.export_study(study, tmp_path / "out")
    for file in (stored / "exported" / kind).iterdir():
        then = pd.read_csv(file)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out" / file.name)[list(then)], then)


def test_a_study_keeps_its_drawings_its_model_and_its_history(stored):
    with pnn.Study(stored / "spines") as study:
        drawn = (
            [one for one in study.records(Dendrite) if one.status == "accepted"],
            study.records(LinkCorrection),
            study.shapes("complete region"),
        )
        assert [len(each) for each in drawn] == [1, 1, 1]
        assert study.history.redo().action == "Add 1 point"
        latest = state(study)
        while study.history.undo():
            pass
        assert study.points() == []
        while study.history.redo():
            pass
        assert state(study) == latest
        assert not pnn.detect_study(study, study.images()).problems


def test_a_model_finds_what_it_found(stored):
    then = pd.read_csv(stored / "exported" / "detected.csv")
    now, _ = pnn.detect_files([stored / then.image[0]], model=stored / "model")
    columns = ["z_px", "y_px", "x_px", "score"]
    pd.testing.assert_frame_equal(now[columns], then[columns], atol=0.01)


def test_a_vocabulary_and_a_round_file_open(stored, monkeypatch, tmp_path):
    monkeypatch.setattr("pathlib.Path.home", lambda: tmp_path)
    with pnn.Study(stored / "nets") as study:
        assert pnn.stored_analysis(study) is not None
        pnn.apply_vocabulary(study, stored / "vocabulary.json")
        assert study.settings.vocabulary is not None
    with pnn.Study(pnn.open_round_file(stored / "round.pnnround")) as elsewhere:
        assert len(set(pnn.join_round(elsewhere.rounds.open(), "test rater").sequence)) == 6


def test_format_2_keeps_its_corrections_its_rule_and_its_spot_check(tmp_path):
    with pnn.Study(shutil.copytree(FORMATS[1] / "spines", tmp_path / "study")) as study:
        kinds = Attachment, Soma, Absence, ShapeCorrection, SpotCheck, FrozenCount
        assert [len(study.records(kind)) for kind in kinds] == [1, 1, 1, 1, 1, 2]
        assert study.records(Dendrite)[0].labels == {"compartment": "apical"}
        assert "+learned" in study.rule().label


def test_the_actions_of_format_1_are_given_their_kinds(tmp_path):
    with pnn.Study(shutil.copytree(FORMATS[0] / "spines", tmp_path / "study")) as study:
        kinds = {entry["action"]: entry["kind"] for entry in study.history.entries()}
    assert [kinds[name] for name in ("Add 2 images", "Set site and day")] == ["setup"] * 2
    assert [kinds[name] for name in ("Import labels.csv", "Detect")] == ["import", "automatic"]
    assert [kinds[name] for name in ("Add 1 point", "Undo: Add 1 point")] == ["decision"] * 2
    assert [kind for name, kind in kinds.items() if name.startswith("Use the model")] == ["rule"]
