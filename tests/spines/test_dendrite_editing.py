import numpy as np
import pytest

from napari_pnn import InputError
from napari_pnn.spines.branching import branches
from napari_pnn.spines.centrelines import Centreline
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Origin
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.analysis import analyse_spines
from napari_pnn.workflows.spines.layout import Census
from napari_pnn.workflows.spines.proposing import propose_dendrites
from napari_pnn.workflows.spines.tables import dendrite_rows
from tests.spines.scenes import LOWER, SPINES, UPPER, two_dendrite_study


@pytest.fixture
def study(tmp_path):
    with two_dendrite_study(tmp_path, ["control/m1/a.tif"]) as study:
        review.revise(study, study.images()[0], add=SPINES)
        yield study


def listed(study, *columns):
    rows = dendrite_rows(Census.of(study, study.images()[0]))
    return [tuple(row.get(column) for column in columns) for row in rows]


def about(length_um):
    return pytest.approx(length_um, abs=0.1)


def complete(study, ends):
    dendrite = editing.trace_dendrite(study, study.images()[0], ends)
    editing.mark_dendrite_complete(study, dendrite)
    return dendrite


def test_splitting_and_joining_again_keeps_length_spines_and_labels(study):
    whole = complete(study, UPPER)
    editing.label_dendrite(study, whole, "apical")
    first, second = editing.split_dendrite(study, whole, (0, 55, 100))
    columns = "dendrite", "length_um", "reviewed_count", "compartment"
    assert listed(study, *columns) == [(1, about(8), 1, "apical"), (2, about(18), 3, "apical")]
    with pytest.raises(InputError, match="from its ends"):
        editing.split_dendrite(study, first, UPPER[0])
    editing.join_dendrites(study, second, first)
    assert listed(study, *columns) == [(2, about(26), 4, "apical")]
    study.history.undo()
    assert len(listed(study)) == 2


@pytest.mark.parametrize(("start", "is_complete"), [(200, False), (100, True)])
def test_a_join_traces_a_gap_and_does_not_double_an_overlap(study, start, is_complete):
    left, right = (
        complete(study, [UPPER[0], (4, 50, 140)]),
        complete(study, [UPPER[1], (4, 50, start)]),
    )
    editing.join_dendrites(study, left, right)
    assert listed(study, "length_um", "complete") == [(pytest.approx(26, abs=0.2), is_complete)]


def test_no_spine_is_lost_where_a_bend_is_split(study):
    image, turns = study.images()[0], np.linspace(0, np.pi, 60)
    arc = np.column_stack([np.full(60, 4), 90 + 30 * np.sin(turns), 150 + 30 * np.cos(turns)])
    with study.history.edit("Import") as edit:
        (bend,) = editing.add_dendrites(study, edit, image, [[arc.tolist()]], Origin.IMPORTED)
    review.revise(study, image, add=[(4, 150, 150)])
    editing.split_dendrite(study, bend, (4, 120, 150))
    assert sum(count for (count,) in listed(study, "accepted")) == 1


def test_a_trim_has_the_set_length_and_what_was_cut_off_is_not_proposed_again(study):
    (image,) = study.images()
    propose_dendrites(study, [image])
    upper = min(study.records(Dendrite), key=lambda one: one.path[0, 1])
    with pytest.raises(InputError, match=r"between 1 and 2\d\.\d µm, not 50"):
        editing.trim_dendrite(study, upper, 50, (4, 50, 250))
    trimmed = editing.trim_dendrite(study, upper, 10, (4, 50, 250))
    assert sorted(trimmed.waypoints[:, 2]) == pytest.approx([150, 250], abs=1)
    propose_dendrites(study, [image])
    kept, lower = listed(study, "length_um", "accepted")
    assert (kept, lower[1]) == ((pytest.approx(10, abs=0.01), 2), 2)


def test_a_moved_spine_counts_on_its_new_dendrite_also_after_a_split(study):
    _, lower = complete(study, UPPER), complete(study, LOWER)
    (between,) = review.revise(study, study.images()[0], add=[(4, 80, 220)])
    assert listed(study, "reviewed_count") == [(5,), (2,)]
    editing.move_spines(study, [between], lower)
    editing.split_dendrite(study, lower, (4, 150, 150))
    assert listed(study, "reviewed_count") == [(4,), (1,), (2,)]
    with pytest.raises(InputError, match="within 10 µm"):
        editing.move_spines(study, study.points()[:1], lower)


def test_labels_and_branch_order_split_an_animal_s_rows(study):
    upper, lower = complete(study, UPPER), complete(study, [(4, 150, 200), (4, 150, 290)])
    editing.label_dendrite(study, upper, "apical")
    editing.label_dendrite(study, lower, " basal", "Compartment")
    editing.mark_soma(study, study.images()[0], (4, 50, 0))
    tables = analyse_spines(study, by="COMPARTMENT").tables
    assert tables.animals["compartment"].tolist() == ["apical", "basal"]
    assert tables.animals["reviewed_per_um"].tolist() == pytest.approx([4 / 26, 1 / 9], rel=0.01)
    assert tables.spines["soma_distance_um"][:4].tolist() == pytest.approx([6, 12, 18, 24], abs=0.2)
    by_order = analyse_spines(study, by="branch_order").tables.animals
    assert by_order["branch_order"].fillna(0).tolist() == [1, 0]  # the lower one leads to no soma
    assert by_order["reviewed_count"].tolist() == [4, 1]


def test_branch_order_rises_at_forks_only_whichever_way_dendrites_were_traced():
    ends = [
        ((0, 5), (0, 20)),  # from the soma
        ((0, 40), (0, 20)),  # goes on from there, and was traced backwards
        ((0, 40), (20, 60)),  # the two arms of a fork
        ((0, 40), (-20, 60)),
        ((5, 45), (30, 45)),  # leaves the first arm, most of which lies beyond
        ((90, 0), (90, 50)),  # another cell's
    ]
    lines = [Centreline(np.array([(0, *a), (0, *b)], float)) for a, b in ends]
    *found, other = branches(lines, np.zeros((1, 3)))
    assert [branch.order for branch in found] == [1, 1, 3, 2, 3] and other is None
    farthest = [20, 40, 40 + 20 * 2**0.5, 40 + 20 * 2**0.5, 40 + 5 * 2**0.5 + 25]
    assert [branch.distance_um.max() for branch in found] == pytest.approx(farthest, abs=0.2)
