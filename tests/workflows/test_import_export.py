import numpy as np
import pandas as pd
import pytest

from napari_pnn import InputError, MissingChoiceError, export_study, import_labels
from napari_pnn.study.records import Status
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose
from tests.builders import blank_study


@pytest.fixture
def labels(tmp_path):
    def write(text):
        (tmp_path / "labels.csv").write_text(text)
        return tmp_path / "labels.csv"

    return write


def exported(study, name):
    export_study(study, study.folder / "out")
    return pd.read_csv(study.folder / "out" / f"{name}.csv")


@pytest.mark.parametrize("labels_first", [True, False])
def test_a_label_and_its_detection_become_one_point(spines, labels, labels_first):
    # The label marks the tip, 0.7 µm from the head and a plane away; a neighbour is 1.1 µm off.
    steps = [
        lambda: import_labels(spines, labels("image,z_px,y_px,x_px\na.tif,4,50,57")),
        lambda: propose(spines, spines.images()[0], [[3, 50, 50, 0.8], [4, 61, 57, 0.8]], "m"),
    ]
    for step in steps if labels_first else reversed(steps):
        step()
    assert sorted((p.origin, p.status, p.position) for p in spines.points()) == [
        ("imported", "accepted", (4, 50, 57)),
        ("model", "proposed", (4, 61, 57)),
    ]


def test_labels_stay_recoverable_and_a_second_import_undoes_no_correction(spines, labels):
    file = labels("image,z_px,y_px,x_px\na.tif,1,10,10\na.tif,1,10,14\n")
    import_labels(spines, file)
    one, other = spines.points()
    review.revise(spines, spines.images()[0], move={one: (1, 80, 80)}, delete=[other])
    corrected = spines.points()
    import_labels(spines, file)
    assert spines.points() == corrected
    assert exported(spines, "imported")[["y_px", "x_px"]].values.tolist() == [[10, 10], [10, 14]]


def test_microns_are_converted_both_ways(spines, labels):
    import_labels(spines, labels("z,y,x\n2,1.5,4.25"), image="b", units="um")
    (row,) = exported(spines, "points").to_dict("records")
    assert [row[f"{axis}_px"] for axis in "zyx"] == [2, 15, 42.5]
    assert [row[f"{axis}_um"] for axis in "zyx"] == [2, 1.5, 4.25]
    assert (row["image"], row["animal"], row["group"]) == ("treated/m2/b.tif", "m2", "treated")


def test_bad_rows_are_named_and_nothing_is_imported(spines, labels):
    file = labels("image,z_px,y_px,x_px\na.tif,1,1,1\nc.tif,1,1,1\na.tif,1,1,500\n")
    with pytest.raises(InputError, match=r"labels\.csv: row 3: .*c\.tif.*row 4: .*outside"):
        import_labels(spines, file)
    assert spines.points() == []
    import_labels(spines, file, skip_bad_rows=True)
    assert len(spines.points()) == 1


def test_a_table_that_names_no_image_asks_for_one(spines, labels):
    with pytest.raises(MissingChoiceError) as caught:
        import_labels(spines, labels("z_px,y_px,x_px\n1,1,1"))
    assert caught.value.option == "image"


def test_only_reviewed_points_are_truth_and_unreviewed_counts_are_missing(spines):
    a, b = spines.images()
    change_settings(spines, model="m", threshold=0.5)
    for image in (a, b):
        propose(spines, image, [[1, 10, 10, 0.9], [1, 10, 50, 0.7], [1, 50, 50, 0.2]], "m")
    review.decide(spines, spines.points(a)[:1], Status.REJECTED)
    review.revise(spines, a, add=[(1, 90, 90), (1, 90, 10)])
    review.mark_complete(spines, a, Status.ACCEPTED)
    assert exported(spines, "points").origin.tolist() == ["model", "manual", "manual"]
    assert exported(spines, "proposals").image.tolist() == [b.name] * 2
    counts = exported(spines, "images")
    assert counts.automatic_count.tolist() == [2, 2]
    assert counts.reviewed_count[0] == 3 and np.isnan(counts.reviewed_count[1])


@pytest.mark.parametrize("seed", range(3))
def test_exported_tables_come_back_the_same_and_never_twice(spines, tmp_path, seed):
    rng = np.random.default_rng(seed)
    for image in spines.images():
        found = np.column_stack([rng.integers(8, size=12), rng.uniform(0, 99, (12, 2)), [0.5] * 12])
        propose(spines, image, found.round(3).tolist(), "m")
        review.decide(spines, spines.points(image)[:5], Status.ACCEPTED)
    export_study(spines, tmp_path / "out")
    expected = sorted((p.position, p.status) for p in spines.points())
    with blank_study(tmp_path / "other") as other:
        for study in (spines, other):
            for table in ("points", "proposals"):
                import_labels(study, tmp_path / "out" / f"{table}.csv")
            assert sorted((p.position, p.status) for p in study.points()) == expected
