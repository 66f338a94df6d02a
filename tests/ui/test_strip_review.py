"""The straightened dendrite and the gallery, by mouse and keys."""

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_pnn import Study
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Origin
from napari_pnn.ui.review.gallery import Gallery
from napari_pnn.ui.review.point_layer import PointLayer
from napari_pnn.ui.shell.docks import SPINES
from napari_pnn.ui.spines import strip_review
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose
from napari_pnn.workflows.spines.editing import add_dendrites
from tests.spines.scenes import LOWER, UPPER, two_dendrite_study
from tests.ui.driver import LEFT
from tests.ui.leaks import MARKER, leaks

# The upper dendrite starts at x = 20, and has heads at x = 60, 120, 180 and 240.
SURE, DOUBTFUL, NEAR_MISS, FALSE, BELOW = (35, 60), (35, 120), (35, 180), (70, 150), (165, 100)
SCORES = {SURE: 0.95, DOUBTFUL: 0.55, NEAR_MISS: 0.4, FALSE: 0.7, BELOW: 0.9}


@pytest.fixture
def w(window, tmp_path):
    names = [f"{MARKER}{n}/{MARKER}/{MARKER}.tif" for n in (1, 2)]
    with two_dendrite_study(tmp_path, names) as study:
        review.set_threshold(study, 0.5)
        for image in study.images():
            with study.history.edit("Propose") as edit:
                add_dendrites(study, edit, image, [[UPPER], [LOWER]], Origin.MODEL)
            propose(study, image, [[4, *at, score] for at, score in SCORES.items()], "m")
    return window(tmp_path / "study")


def strips(w):
    return w.main_window.part(strip_review.StripReview)


def on_strip(w, y, x):
    return strips(w).strip.to_widget(((x - 20) / 10, (y - 50) / 10))


def click(w, at, button=LEFT):
    w.click_on(strips(w).strip, on_strip(w, *at), button)


def statuses(w, number=0):
    points = w.study.points(w.study.images()[number])
    return {(round(point.y), round(point.x)): point.status for point in points}


def complete(w):
    return [bool(dendrite.complete) for dendrite in w.study.records(Dendrite)]


def go_on(w, key="Return"):
    w.press(key)
    w.settle()
    return w.workspace.images.index(w.workspace.image), strips(w).shown.dendrite.number


def test_a_dendrite_costs_a_click_for_each_mistake_and_one_key(w):
    middle = w.canvas.mapTo(w.window, w.canvas.rect().center())
    assert w.window.childAt(middle) is strips(w).strip
    looks = [mark.outline.name for mark in strips(w).strip.marks]
    assert looks == ["undecided", "doubtful", "undecided", "low confidence"]
    w.point_at(strips(w).strip, on_strip(w, *DOUBTFUL))
    assert "confidence 0.55" in strips(w).close_up.title
    assert [picture.caption for picture in strips(w).close_up.pictures][:5] == [
        *("From above", "From the side", "−2.0 µm", "−1.0 µm", "Its plane")
    ]
    click(w, FALSE)
    click(w, NEAR_MISS)
    click(w, (33, 243))  # beside the head that was missed
    added = w.study.points()[-1]
    assert added.origin == "manual" and added.position == pytest.approx((4, 35, 240), abs=1.01)
    assert added.id in w.layer.features["id"].tolist()

    assert go_on(w) == (0, 2)
    assert list(statuses(w).values()) == [*["accepted"] * 3, "rejected", "proposed", "accepted"]
    assert go_on(w) == (1, 1)
    assert complete(w) == [True, True, False, False]

    # Undo follows the user back, and leaves the next image's detection alone.
    assert go_on(w, "Ctrl+Z") == (0, 2)
    assert complete(w) == [True, False, False, False] and len(statuses(w, 1)) == len(SCORES)
    assert [go_on(w), go_on(w, "Shift+R"), go_on(w)] == [(1, 1), (1, 2), (1, 2)]
    assert "Every dendrite is complete" in w.workspace.message
    assert statuses(w, 1)[SURE] == "proposed"

    w.press("D")  # the stack of an image that was reached by the strip alone
    w.settle()
    assert w.layer.features.status.tolist().count("accepted") == 1


def test_selection_and_moves_are_shared_with_the_stack(w):
    click(w, DOUBTFUL, Qt.MouseButton.RightButton)
    w.press("T", "D")
    (chosen,) = w.main_window.part(PointLayer).selected
    assert (chosen.y, chosen.x) == DOUBTFUL and chosen.tag and not strips(w).is_shown
    assert w.viewer.scene.camera.center[1:] == pytest.approx((3.5, 12))
    w.viewer.reset_view()
    w.press("3")
    w.click_at(*BELOW)
    assert go_on(w, "D") == (0, 2)
    assert [mark.is_selected for mark in strips(w).strip.marks] == [True]

    assert [go_on(w, key) for key in ".,,"] == [(1, 1), (0, 2), (0, 1)]
    QTest.mousePress(strips(w).strip, LEFT, pos=on_strip(w, *SURE).toPoint())
    w.point_at(strips(w).strip, on_strip(w, 30, 70), LEFT)
    QTest.mouseRelease(strips(w).strip, LEFT, pos=on_strip(w, 30, 70).toPoint())
    w.press("D")
    np.testing.assert_allclose(w.layer.data[0], (4, 30, 70), atol=0.5)


def test_nothing_is_accepted_that_was_not_shown(w, monkeypatch):
    w.press("H", "Return")
    assert not any(complete(w)) and strips(w).strip.shows_marks
    with Study(w.study.folder) as other:  # as a job would, just before the key
        review.set_threshold(other, 0.3)
    strips(w).accept_and_go_on()
    assert not any(complete(w)) and "just changed" in w.workspace.message

    monkeypatch.setattr(strip_review, "_LONGEST_PART_UM", 15)
    assert go_on(w) == (0, 1) and not any(complete(w))
    assert (statuses(w)[DOUBTFUL], statuses(w)[NEAR_MISS]) == ("accepted", "proposed")
    assert go_on(w) == (0, 2) and statuses(w)[NEAR_MISS] == "accepted"


def test_the_gallery_goes_through_the_study_blind_from_the_least_certain(w, monkeypatch):
    w.click(SPINES, "Blind")
    w.press("PgDown")
    w.settle()
    assert strips(w).is_ready and leaks(w) == []
    gallery = w.main_window.part(Gallery)
    monkeypatch.setattr(type(gallery.tiles), "capacity", 3)
    w.press("G")
    w.settle()
    assert [tile.caption for tile in gallery.tiles.shown] == ["0.55", "0.55", "0.70"]
    head, nothing = (gallery.tiles.shown[n].picture.pixelColor(40, 40).red() for n in (0, 2))
    assert head > 200 and nothing < 40 and leaks(w) == []
    w.click_on(gallery.tiles, gallery.tiles.box_of(2).center())
    w.press("Return")
    assert [tile.caption for tile in gallery.tiles.shown] == ["0.70", "0.90", "0.90"]
    assert [statuses(w, n)[at] for n in (0, 1) for at in (DOUBTFUL, FALSE)] == [
        *("accepted", "rejected", "accepted", "proposed")
    ]
    w.press("Ctrl+Z")
    assert [tile.is_struck for tile in gallery.tiles.shown] == [False, False, True]
    assert statuses(w, 1)[DOUBTFUL] == "proposed"

    w.click_on(gallery.tiles, gallery.tiles.box_of(1).center(), Qt.MouseButton.RightButton)
    w.settle()
    (chosen,) = w.main_window.part(PointLayer).chosen
    assert (chosen.image_id, chosen.y, chosen.x) == (w.study.images()[1].id, *DOUBTFUL)


def test_the_stack_opens_in_focus_and_is_seen_without_changing_layer(w):
    w.press("D")
    w.settle()
    image, active = w.main_window.image.layer, w.viewer.layers.selection.active
    assert w.viewer.dims.current_step[0] == 4
    low, high = image.contrast_limits
    w.press("H", *"]]]")
    assert [layer for layer in w.viewer.layers if layer.visible] == [image]
    assert image.contrast_limits == pytest.approx([low, (low + high) / 2])

    w.viewer.dims.set_current_step(0, 0)
    w.press("F", "2")
    w.qtbot.waitUntil(lambda: "projection" in w.viewer.layers)
    np.testing.assert_array_equal(w.viewer.layers["projection"].data, np.max(image.data, axis=0))
    assert all(layer.visible for layer in w.viewer.layers)
    assert w.viewer.layers.selection.active is active
    w.click_at(35, 240)
    assert w.study.points()[-1].z == 4
    w.press("F")

    w.viewer.dims.ndisplay = 3
    w.settle()
    w.viewer.scene.camera.center = (2, 16.5, 20)
    w.viewer.scene.camera.angles = (20, 25, 10)
    w.click_at(165, 200)  # the middle of the canvas
    assert w.study.points()[-1].position == pytest.approx((4, 165, 200), abs=2)
    assert w.study.points()[-1].z == 4
