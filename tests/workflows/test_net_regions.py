from zipfile import ZipFile

import numpy as np
import pytest
from napari_builtins.io import napari_write_shapes
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from napari_pnn import Study, new_study
from napari_pnn.errors import InputError
from napari_pnn.formats.images import write_tiff
from napari_pnn.formats.regions import read_regions
from napari_pnn.study.records import Shape, Status
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.regions import REGION, import_regions
from napari_pnn.workflows.nets.tables import density_table
from napari_pnn.workflows.points import review, shapes, tags
from napari_pnn.workflows.points.detection import propose


@pytest.fixture
def study(tmp_path):
    """One field of 1 mm by 2 mm."""
    write_tiff(tmp_path / "images/saline/m1/a.tif", np.zeros((100, 200), np.uint8), 10.0)
    new_study(tmp_path / "study", tmp_path / "images", "fields")
    with Study(tmp_path / "study") as study:
        yield study


def roi(name, kind, top, left, bottom, right):
    return ImagejRoi(name=name, roitype=kind, top=top, left=left, bottom=bottom, right=right)


def draw(study, name, corners):
    shape = Shape(image_id=study.images()[0].id, role=REGION, name=name, outline=corners)
    shapes.redraw(study, [], [shape])


def test_reviewed_and_automatic_counts_stay_apart_and_are_missing_until_made(study):
    (image,) = study.images()
    assert density_table(study)[["region", "area_mm2"]].to_numpy().tolist() == [["whole", 2]]
    draw(study, "left", [[-20, -20], [-20, 49.5], [300, 49.5], [300, -20]])  # 0.5 mm² in the image
    assert density_table(study).filter(like="_mm2_").isna().all(axis=None)

    change_settings(study, model="m", threshold=0.5)
    found = [
        [0, 10, 10, 0.9],
        [0, 30, 10, 0.8],
        [0, 50, 10, 0.7],
        [0, 70, 10, 0.1],
        [0, 10, 99, 0.9],
    ]
    propose(study, image, found, "m")
    wrong, blurred, *_ = study.points()
    review.decide(study, [wrong], Status.REJECTED)
    tags.exclude_points(study, [blurred], "out of focus")
    assert density_table(study).nets_reviewed.isna().all()
    review.mark_complete(study, image, Status.ACCEPTED)
    (row,) = density_table(study).itertuples()
    assert (row.group, row.animal, row.region) == ("saline", "m1", "left")
    assert (row.nets_reviewed, row.nets_automatic) == (1, 3)
    assert (row.per_mm2_reviewed, row.per_mm2_automatic) == pytest.approx((2, 6))


def test_overlaps_count_once_and_a_crossed_lasso_has_the_area_of_both_loops(study):
    draw(study, "one", [[0, 0], [0, 20], [10, 20], [10, 0]])
    draw(study, "one", [[0, 10], [0, 30], [10, 30], [10, 10]])
    draw(study, "bow tie", [[0, 0], [20, 20], [0, 20], [20, 0]])
    assert density_table(study).area_mm2.tolist() == pytest.approx([0.03, 0.02])


def test_imagej_regions_keep_their_names_and_areas_and_come_in_once(study, tmp_path):
    triangle = ImagejRoi.frompoints([[0, 0], [200, 0], [0, 50]], name="tip")
    rois = [roi("all", ROI_TYPE.RECT, 0, 0, 100, 200), roi("oval", ROI_TYPE.OVAL, 0, 0, 50, 100)]
    roiwrite(tmp_path / "RoiSet.zip", [*rois, triangle])
    for _ in range(2):
        import_regions(study, study.images()[0], tmp_path / "RoiSet.zip")
    areas = density_table(study).set_index("region").area_mm2.to_dict()
    assert areas == pytest.approx({"all": 2, "oval": np.pi / 8, "tip": 0.5}, rel=1e-3)
    assert len(study.shapes(REGION)) == 3


def test_shapes_that_napari_saved_are_read(tmp_path):
    corners = np.array([[1.0, 2], [1, 30], [20, 30], [20, 2]])
    napari_write_shapes(
        str(tmp_path / "s.csv"), [corners] * 2, {"shape_type": ["path", "rectangle"]}
    )
    (region,) = read_regions(tmp_path / "s.csv")
    np.testing.assert_array_equal(region.outline, corners)


def test_a_set_from_imagej_gives_its_areas_and_points_are_no_regions(shared):
    folder = shared / "data/formats/imagej_roi"
    assert "rect" in [region.name for region in read_regions(folder / "ijzip.zip")]
    with pytest.raises(InputError, match=r"multipoint\.roi: holds no area"):
        read_regions(folder / "multipoint.roi")


def test_a_bad_file_is_named_and_adds_nothing(study, tmp_path):
    rois = [roi("in", ROI_TYPE.RECT, 0, 0, 9, 9), roi("far", ROI_TYPE.RECT, 500, 0, 600, 9)]
    roiwrite(tmp_path / "far.zip", rois)
    (tmp_path / "cut.zip").write_bytes((tmp_path / "far.zip").read_bytes()[:60])
    (tmp_path / "cut.roi").write_bytes(rois[0].tobytes()[:20])
    (tmp_path / "other.csv").write_text("y,x\n1,2\n")
    for name in ("far.zip", "cut.zip", "cut.roi", "other.csv", "absent.roi"):
        with pytest.raises(InputError, match=name):
            import_regions(study, study.images()[0], tmp_path / name)
    assert not study.shapes(REGION)


def test_a_set_that_a_mac_zipped_is_read(tmp_path):
    roiwrite(tmp_path / "RoiSet.zip", [roi("all", ROI_TYPE.RECT, 0, 0, 9, 9)])
    with ZipFile(tmp_path / "RoiSet.zip", "a") as archive:
        archive.writestr("__MACOSX/._all.roi", b"\0\5\26\7")
    assert [region.name for region in read_regions(tmp_path / "RoiSet.zip")] == ["all"]
