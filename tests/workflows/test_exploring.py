import json

import numpy as np
import pytest

from napari_pnn import InputError
from napari_pnn.report.blocks import Gallery, Plot
from napari_pnn.report.page import write_report
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.exploring import explore_patterns
from napari_pnn.workflows.nets.pattern_report import pattern_sections
from napari_pnn.workflows.nets.patterns import cluster_nets
from napari_pnn.workflows.nets.tables import net_tables
from napari_pnn.workflows.nets.vocabulary import apply_vocabulary, drop_vocabulary, save_vocabulary
from tests.builders import net_study


@pytest.fixture
def study(tmp_path):
    with net_study(tmp_path, count=8, name="_$x^{group}$/{animal}/{number}.tif") as study:
        yield study


def test_only_what_affects_patterns_outdates_them(study):
    _, clustering = cluster_nets(study)
    change_settings(study, threshold=0.7, counting_blind=True)
    with study.history.edit("Tag") as edit:
        edit.update(study.points()[0], tag="PV+")
    assert clustering.is_current(study)
    for change in ({"excluded": "torn"}, {"y": 5.0}, {"status": "rejected"}):
        with study.history.edit("Change") as edit:
            edit.update(study.points()[0], **change)
        assert not clustering.is_current(study)
        study.history.undo()
        assert clustering.is_current(study)
    change_settings(study, bins=4)
    assert not clustering.is_current(study)


def test_other_descriptors_reuse_the_keypoints_and_animals_get_their_means(study):
    explore_patterns(study)
    change_settings(study, neighbours=2, bins=4, reach_px=20.0, patterns=2)
    steps = set()
    exploration = explore_patterns(study, progress=lambda _, step: steps.add(step))
    assert steps == {"Finding patterns"}
    animals = net_tables(study).nets.groupby(["group", "animal"])
    np.testing.assert_allclose(exploration.hnd_by_animal().hnd_2_4, animals.hnd_2_4.mean())
    np.testing.assert_allclose(exploration.shares_by_animal().pattern_2, animals.pattern.mean() - 1)


def test_the_report_has_every_figure_whatever_the_groups_are_called(study, tmp_path):
    sections = pattern_sections(study, *cluster_nets(study))
    blocks = [block for section in sections for block in section.blocks]
    plots = {block.name for block in blocks if isinstance(block, Plot)}
    assert plots == {"map", "pattern shares", "mean hnd", "number of patterns"}
    assert sum(len(block.images) for block in blocks if isinstance(block, Gallery)) == 8
    write_report(tmp_path / "out", "Nets", sections)
    assert "_$x^g1$" in (tmp_path / "out/figures/map.svg").read_text()


def test_saved_patterns_sort_a_new_cohort_as_they_did_the_first(study, tmp_path):
    change_settings(study, neighbours=4, peak=2.5)
    first = explore_patterns(study).nets.pattern.tolist()
    save_vocabulary(study, file := tmp_path / "patterns.json")
    with net_study(tmp_path / "new", count=2) as cohort:  # too few for three patterns of its own
        assert "neighbours = 4" in apply_vocabulary(cohort, file).summary
        assert explore_patterns(cohort).nets.pattern[0] == first[0], "the same simulated net"
        assert explore_patterns(cohort).shares_by_animal().filter(like="pattern").shape == (2, 3)
        change_settings(cohort, peak=2.0)
        with pytest.raises(InputError, match=r"need peak = 2\.5"):
            cluster_nets(cohort)
        drop_vocabulary(cohort)
        with pytest.raises(InputError, match="at least 3 nets"):
            cluster_nets(cohort)
    apply_vocabulary(study, file)
    assert explore_patterns(study).nets.pattern.tolist() == first


def test_a_bad_vocabulary_is_refused_and_changes_nothing(study, tmp_path):
    save_vocabulary(study, file := tmp_path / "patterns.json")
    good, settings = json.loads(file.read_text()), study.settings
    for cause, content in {
        "not a file of saved patterns": [1, 2],
        "newer": good | {"version": 2},
        "3 centres of 15": good | {"centres": good["centres"][:2]},
        "finite": good | {"centres": [[float("nan")] * 15] * 3},
        "crop_um": good | {"settings": good["settings"] | {"crop_um": -1}},
    }.items():
        file.write_text(json.dumps(content))
        with pytest.raises(InputError, match=rf"patterns\.json: .*{cause}"):
            apply_vocabulary(study, file)
    assert study.settings == settings
