import numpy as np
import pandas as pd
from napari.utils.colormaps.standardize_color import transform_color
from qtpy.QtTest import QTest

from napari_pnn import ReadOptions, describe_nets, new_study, set_pial_surface
from napari_pnn.formats.images import write_tiff
from napari_pnn.report.pattern_colours import pattern_colour
from napari_pnn.simulation.nets import simulate_cortex, simulate_field
from napari_pnn.ui.nets.net_overlays import KEYPOINTS, LINKS, OUTLINES
from napari_pnn.ui.shell.docks import NETS, RATING
from napari_pnn.workflows.nets.patterns import stored_clustering


def begin(w, name):
    QTest.keyClicks(w.panel(RATING).name, name)
    w.click(RATING, "Begin")


def rate_by_brightness(w, count):
    """A test rater that sees only the screen. Returns each net's brightness and its answer."""
    seen = []
    for _ in range(count):
        (layer,) = w.viewer.layers
        assert tuple(layer.contrast_limits) == w.study.rounds.open().display_range
        brightness = np.percentile(layer.data, 99)
        answer = "weak" if brightness < 40 else "medium" if brightness < 70 else "strong"
        seen.append(answer)
        layer.contrast_limits = (0, 10)  # which must not carry over to the next net
        w.press(answer[0].upper())
    return seen


def describe_by_brightness(w):
    thirds = np.array_split(w.viewer.layers["galleries"].data, 3, axis=1)
    ranks = np.argsort(np.argsort([np.nanpercentile(third, 99) for third in thirds]))
    for rank, button in zip(ranks, ["Next pattern", "Next pattern", "Finish"], strict=True):
        form = w.panel(RATING).tabs.currentWidget()
        form.traits["intensity"].setCurrentText(["low", "middle", "high"][rank])
        QTest.keyClicks(form.words, "warm mesh")
        w.click(RATING, button)


def test_the_demo_is_overlaid_clustered_rated_by_two_and_unblinded(window, pick, demo, tmp_path):
    w = window(demo / "simulated-nets")
    w.click(NETS, "Links")
    (net,) = describe_nets(w.study, w.workspace.image)
    np.testing.assert_allclose(w.viewer.layers[KEYPOINTS].data, net.keypoints)
    assert len(w.viewer.layers[LINKS].data) > len(net.keypoints)
    np.testing.assert_array_equal(w.panel(NETS).bars.values, net.hnd)
    w.panel(NETS).settings.fields["peak"].value = 2.5
    w.settle()
    assert len(w.viewer.layers[KEYPOINTS].data) < len(net.keypoints)
    w.click((NETS, "Patterns"), "Find patterns")

    w.click(RATING, "Start a blind round")
    begin(w, "test rater 1")
    w.press("U", "B")
    answers = {"test rater 1": rate_by_brightness(w, 10)}
    w.close()
    w = window(demo / "simulated-nets")
    begin(w, "Test Rater 1")
    answers["test rater 1"] += rate_by_brightness(w, 26)
    describe_by_brightness(w)
    begin(w, "test rater 2")
    w.panel(RATING).colours.setCurrentIndex(1)
    assert w.viewer.layers[0].colormap.name == "jet"
    answers["test rater 2"] = rate_by_brightness(w, 36)
    describe_by_brightness(w)

    w.click(RATING, "Unblind")
    w.answer("Cancel")
    assert w.workspace.is_rating_blind
    w.click(RATING, "Unblind")
    w.answer("Unblind")
    pick(tmp_path / "out")
    w.click(RATING, "Export ratings")
    w.answer("Export")
    ratings = pd.read_csv(tmp_path / "out/ratings.csv")
    assert ratings.groupby("rater").rating.agg(list).to_dict() == answers
    assert (ratings.groupby("image").rating.nunique() == 1).all() and ratings.repeat.sum() == 12
    descriptions = pd.read_csv(tmp_path / "out/descriptions.csv").sort_values(["rater", "pattern"])
    assert descriptions.intensity.tolist() == ["low", "middle", "high"] * 2
    assert set(descriptions.description) == {"warm mesh"}
    assert "Unblind round 1" in pd.read_csv(tmp_path / "out/log.csv").action.tolist()


def test_one_click_marks_a_net_in_a_field_and_it_takes_its_patterns_colour(window, tmp_path):
    field = simulate_field(3, [0.1, 0.5, 0.9, 0.95])
    write_tiff(tmp_path / "field.tif", field.pixels, 0.124)
    w = window(tmp_path / "field.tif")
    w.click(NETS, "Mark nets in this field")
    w.press("2")
    for y, x in field.centres:
        w.click_at(y, x)
    w.settle()
    w.click((NETS, "Patterns"), "Find patterns")
    nets = describe_nets(w.study)
    np.testing.assert_allclose([net.point.position[1:] for net in nets], field.centres, atol=4)
    assert len(w.viewer.layers[KEYPOINTS].data) == sum(len(net.keypoints) for net in nets)
    colours = transform_color(list(map(pattern_colour, stored_clustering(w.study).patterns)))
    np.testing.assert_allclose(w.viewer.layers[OUTLINES].edge_color[::24], colours, atol=1e-6)


def test_from_two_channels_to_densities_with_no_action_for_each_image(window, tmp_path):
    for seed, animal in enumerate(["a/m1", "a/m2", "b/m3", "b/m4"]):
        channels = simulate_cortex(seed, 0.6, size=256).channels
        write_tiff(tmp_path / f"images/{animal}/v1.tif", channels, 1.0, channels=["WFA", "PV"])
    new_study(tmp_path / "study", tmp_path / "images", "fields", options=ReadOptions(channel="WFA"))
    w = window(tmp_path / "study")
    w.click(NETS, "Also count cells")
    w.answer("PV")
    w.click(NETS, "Detect in all images")
    with w.workspace.editing() as study:
        set_pial_surface(study, w.workspace.image, [(20, 0), (20, 255)])
    w.click((NETS, "Measure"), "Copy to all")
    w.click((NETS, "Results"), "Analyse")
    tables = w.panel(NETS).analysis.tables
    assert (tables["regions"].cells_automatic >= tables["regions"].nets_automatic).all()
    assert tables["regions"].nets_automatic.sum() == tables["nets_automatic"].depth_um.count() > 0
