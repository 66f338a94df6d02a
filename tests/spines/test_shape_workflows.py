"""Shapes, types and second channels, from a study to its tables."""

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile

import napari_pnn as api
from napari_pnn.cli import main
from napari_pnn.spines.morphology.types import TypeRules
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.points import review
from napari_pnn.workflows.spines import editing
from napari_pnn.workflows.spines.analysis import spine_methods, spine_tables
from napari_pnn.workflows.spines.tables import spine_measures
from tests.spines.scenes import HEADS, SPINES, UPPER, draw, recorded, two_dendrite_study


@pytest.fixture
def study(tmp_path):
    """Two images, each with four spines on a complete dendrite of 26 µm, and two on none."""
    with two_dendrite_study(tmp_path) as study:
        for image in study.images():
            review.revise(study, image, add=SPINES)
            editing.mark_dendrite_complete(study, editing.trace_dendrite(study, image, UPPER))
        yield study


def tables_of(study):
    return spine_tables(study, study.images(), [])


def test_a_person_s_type_wins_is_marked_and_is_counted(study):
    api.tag_points(study, study.points()[:1], "filopodium")
    tables = tables_of(study)
    assert tables.spines["type_source"].tolist() == ["manual"] + ["automatic"] * 11
    assert tables.spines["automatic_type"].eq("mushroom").all()
    for table in (tables.dendrites, tables.animals):
        assert table["reviewed_filopodium_share"].tolist() == [0.25, 0]
        assert tuple(table["reviewed_mushroom_per_um"]) == pytest.approx((3 / 26, 4 / 26), rel=0.01)
        assert tuple(table["reviewed_spine_length_um"]) == pytest.approx((1.4, 1.4), rel=0.12)
    tested = {measure.name for measure in spine_measures(tables)}
    assert {"filopodium_per_um", "mushroom_share", "volume_um3"} <= tested
    assert "stubby_share" not in tested


def test_corrections_add_up_follow_the_scale_and_stay_with_their_spine(study):
    point, image = study.points()[0], study.images()[0]
    api.correct_spine(study, point, base=(45, 60), tip=(25, 60))
    api.correct_spine(study, point, head_diameter_um=0.5)

    def sizes():
        spine = tables_of(study).spines.iloc[0]
        return spine["spine_length_um"], spine["head_diameter_um"], spine["shape_corrected"]

    assert sizes() == pytest.approx((2, 0.5, True), rel=0.02)
    calibrate(study, [image], pixel_um=0.11)
    assert sizes() == pytest.approx((2.2, 0.55, True), rel=0.02)
    study.history.undo(image.id)
    review.revise(study, image, move={point: SPINES[1]})
    assert sizes() == pytest.approx((1.4, 0.8, False), rel=0.15)
    for wrong in ({"tip": (np.nan, 0)}, {"base": (900, 0)}, {"head_diameter_um": 0}):
        with pytest.raises(api.InputError, match="must be"):
            api.correct_spine(study, point, **wrong)


def test_learning_needs_enough_types_holds_for_the_study_and_is_undone(study):
    points = study.points()
    api.tag_points(study, points[:9], "thin")
    with pytest.raises(api.InputError, match="at least 10"):
        api.learn_spine_types(study)
    api.tag_points(study, points[9:11], "thin")
    assert "100%, against 0%" in api.learn_spine_types(study).summary
    tables = tables_of(study)
    assert tables.spines.iloc[-1][["type", "type_source"]].tolist() == ["thin", "automatic"]
    assert "refitted to 11 spines" in " ".join(spine_methods(study, tables))
    study.history.undo()
    assert study.settings_for(TypeRules) == TypeRules()


def test_the_table_of_outlines_and_the_label_image_agree(study, tmp_path):
    assert main(["spines", "export-outlines", str(study.folder), "--out", str(tmp_path / "o")]) == 0
    labels = tifffile.imread(tmp_path / "o/control/m1/a.tif.outlines.tif")
    for row in tables_of(study).outlines[:6].itertuples():
        rows, columns = np.nonzero((labels == row.id).any(axis=0))
        polygon = shapely.from_wkt(row.outline_px)
        assert shapely.contains_xy(polygon.buffer(0.1), columns, rows).all()
        assert len(rows) == pytest.approx(polygon.area, rel=0.15)
        assert labels[4, round(row.head_y_px), round(row.head_x_px)] == row.id
        assert not (labels[[0, 8]] == row.id).any()


def test_a_second_channel_is_called_positive_at_one_threshold(tmp_path):
    puncta = [(35, 60, 0.5, 1), (35, 120, 0.5, 0.5), (35, 180, 0.5, 0.9)]
    stack = np.stack([recorded(draw(heads=HEADS)), recorded(draw(rows=[], heads=puncta))], axis=1)
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/a.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    options = api.ReadOptions(channel="1", pixel_um=0.1, z_um=0.5)
    api.new_study(tmp_path / "study", tmp_path / "images", "spines", options=options)
    with api.Study(tmp_path / "study") as study:
        (image,) = study.images()
        review.revise(study, image, add=[*SPINES[:4], (4, 25, 210)])  # the last is on no spine
        editing.trace_dendrite(study, image, UPPER)
        spines = tables_of(study).spines
        assert spines["is_positive_channel 2"].tolist() == [True, True, True, False, pd.NA]
        api.set_positive_threshold(study, "channel 2", spines["mean_brightness_channel 2"][1] + 1)
        tables = tables_of(study)
        assert tables.dendrites["reviewed_positive_channel 2_share"].tolist() == [0.5]
        assert "positive for channel 2" in spine_methods(study, tables)[-1]
