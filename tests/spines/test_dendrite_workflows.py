import json

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_pnn import InputError, MissingChoiceError, ReadOptions, Study, new_study
from napari_pnn.cli import main
from napari_pnn.formats.images import write_tiff
from napari_pnn.formats.swc import read_swc
from napari_pnn.study.dendrites import Dendrite
from napari_pnn.study.records import Origin, Status
from napari_pnn.workflows.cohort.animals import calibrate
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.export.exporting import image_table
from napari_pnn.workflows.learning.reviewed_images import reviewed_images
from napari_pnn.workflows.points import detection, review, tags
from napari_pnn.workflows.spines import editing, measuring
from napari_pnn.workflows.spines.analysis import analyse_spines, spine_tables
from napari_pnn.workflows.spines.layout import Layout
from napari_pnn.workflows.spines.proposing import propose_dendrites
from napari_pnn.workflows.spines.swc_files import export_swc, import_swc
from napari_pnn.workflows.spines.tables import spine_measures
from tests.spines.scenes import HEADS, LOWER, SPINES, UPPER, draw, recorded, two_dendrite_study

FAR = (4, 100, 150)


@pytest.fixture
def study(tmp_path):
    with two_dendrite_study(tmp_path) as study:
        yield study


def detect(study, image, places=(*SPINES, FAR)):
    change_settings(study, model="m", threshold=0.5)
    detection.propose(study, image, [[*at, 0.9] for at in places] + [[4, 65, 90, 0.1]], "m")


def lengths(study, image):
    return [line.length_um for line in Layout.of(study, image).centrelines]


def test_reviewed_and_automatic_densities_stay_apart(study, tmp_path):
    a, _ = study.images()
    detect(study, a)
    upper = editing.trace_dendrite(study, a, UPPER)
    editing.trace_dendrite(study, a, LOWER)
    with pytest.raises(InputError, match="undecided"):
        editing.mark_dendrite_complete(study, upper)
    first, second, third, *_ = study.points(a)
    review.decide(study, [first], Status.REJECTED)
    tags.exclude_points(study, [second], "cut off")
    tags.tag_points(study, [third], "mushroom")
    editing.mark_dendrite_complete(study, upper, Status.ACCEPTED)
    assert len(review.undecided(study, a)) == 3

    assert main(["spines", "analyse", str(study.folder), "--out", str(tmp_path / "out")]) == 0
    spines, dendrites, animals = (
        pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("spines", "dendrites", "animals")
    )
    nan = np.nan

    def near(*values):
        return pytest.approx(values, rel=0.01, nan_ok=True)

    assert tuple(dendrites["reviewed_per_um"]) == near(2 / 26, nan, nan, nan)
    assert tuple(dendrites["automatic_per_um"]) == near(4 / 26, 2 / 20, nan, nan)
    assert dendrites["tracing"].tolist() == ["manual", "manual", "automatic", "automatic"]
    assert tuple(animals["reviewed_per_um"]) == near(2 / 26, nan)
    assert tuple(animals["automatic_per_um"]) == near(6 / 46, nan)
    assert tuple(animals["reviewed_share"]) == near(26 / 46, 0)
    assert animals["reviewed_head_um"][0] == pytest.approx(0.8, rel=0.15)
    assert tuple(spines["position_um"]) == near(10, 16, 22, 5, 15, nan)
    assert spines["reviewed"].tolist() == [True] * 3 + [False] * 3
    assert spines["type"][1] == "mushroom"
    assert "on no dendrite" in spines["flags"].iloc[-1]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "2 of 4 dendrites were traced automatically" in page
    assert "1 of 2 images have no automatic density" in page


def test_groups_are_compared_on_animals_within_a_column(tmp_path):
    names = [f"{group}/m{n}/{group}{n}.tif" for group in "ab" for n in range(2)]
    with two_dendrite_study(tmp_path, names) as study:
        for image, count in zip(study.images(), (1, 2, 3, 4), strict=True):
            with study.history.edit("Add a column") as edit:
                edit.update(image, extras={"type": "apical"})
            review.revise(study, image, add=SPINES[:count])
            editing.mark_dendrite_complete(study, editing.trace_dendrite(study, image, UPPER))
        with pytest.raises(InputError, match="no column 'sex'"):
            analyse_spines(study, by="sex")
        tables = analyse_spines(study, tmp_path / "out", by="type").tables
    assert all(set(table["type_table"]) <= {"apical"} for table in vars(tables).values())
    test = pd.read_csv(tmp_path / "out/tests.csv").iloc[0]
    assert (test["measure"], test["animals_a"]) == ("density_per_um", 2)
    assert test["subset"].endswith("apical")
    assert test["difference"] == pytest.approx(2 / 26, rel=0.01)


def test_an_animal_s_density_is_all_its_spines_over_all_its_length(study):
    a, _ = study.images()
    review.revise(study, a, add=SPINES[:5])
    for ends in (UPPER, LOWER):
        editing.mark_dendrite_complete(study, editing.trace_dendrite(study, a, ends))
    tables = analyse_spines(study).tables
    tested = spine_measures(tables)[0].means(["group", "animal"])["value"].item()
    assert tested == tables.animals["reviewed_per_um"][0] == pytest.approx(5 / 46, rel=0.005)


def test_a_bare_fibre_that_nobody_saw_is_not_reviewed_and_takes_no_spine(study):
    a, _ = study.images()
    crossing = [(4, 0, 125), (4, 199, 125)]  # nearer to the second spine than its dendrite is
    with study.history.edit("Propose") as edit:
        editing.add_dendrites(study, edit, a, [[UPPER], [crossing]], Origin.MODEL)
    review.revise(study, a, add=SPINES[:4])
    review.mark_complete(study, a)
    tables = spine_tables(study, [a], [])
    assert tables.dendrites["complete"].tolist() == [True, False]
    assert tables.animals["reviewed_per_um"].item() == pytest.approx(4 / 26, rel=0.005)
    editing.mark_dendrite_complete(study, study.records(Dendrite)[1])
    assert spine_tables(study, [a], []).animals["reviewed_length_um"].item() > 45


def test_automatic_counts_of_another_scale_or_model_are_missing_in_every_table(study):
    a, b = study.images()
    for image in (a, b):
        detect(study, image)
    calibrate(study, [b], pixel_um=0.2)
    assert measuring.Census.of(study, study.image(b.id)).automatic is None
    assert image_table(study)["automatic_count"].isna().tolist() == [False, True]
    change_settings(study, model="another")
    assert image_table(study)["automatic_count"].isna().all()


def test_a_bare_study_gets_what_can_be_had(spines, tmp_path):
    result = analyse_spines(spines, tmp_path / "out")
    assert "2 of 2 images have no dendrite" in result.summary
    assert result.tables.animals["reviewed_per_um"].isna().tolist() == [True, True]
    assert (tmp_path / "out/report.html").is_file()


def test_a_lost_file_is_listed_and_the_unchanged_is_not_measured_again(study, monkeypatch):
    a, b = study.images()
    for image in (a, b):
        detect(study, image)
        editing.trace_dendrite(study, image, UPPER)
    study.file_of(b).unlink()
    first = analyse_spines(study)
    assert [("b.tif" in problem) for problem in first.problems] == [True]
    assert first.tables.dendrites["automatic_count"].tolist() == [4, 4]
    assert first.tables.dendrites["automatic_head_um"].notna().tolist() == [True, False]
    review.decide(study, review.undecided(study, a), Status.ACCEPTED)
    monkeypatch.setattr(measuring, "measure_spines", None)
    again = analyse_spines(study).tables.spines
    assert again["head_diameter_um"].equals(first.tables.spines["head_diameter_um"])


def test_every_channel_is_measured(tmp_path):
    bright = [(y, x, size, 9) for y, x, size, _ in HEADS]
    stack = np.stack([recorded(draw(heads=HEADS)), recorded(draw(heads=bright))], axis=1)
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/a.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    options = ReadOptions(channel="1", pixel_um=0.1, z_um=0.5)
    new_study(tmp_path / "study", tmp_path / "images", "spines", options=options)
    with Study(tmp_path / "study") as study:
        review.revise(study, study.images()[0], add=SPINES[:1])
        spine = analyse_spines(study, tmp_path / "out").tables.spines.iloc[0]
    fill, marker = spine.filter(like="head_to_shaft")
    assert marker > 3 * fill
    assert spine["flags"].endswith("saturated in channel 2") and "channel 1" not in spine["flags"]


def test_a_new_waypoint_keeps_other_legs_reopens_and_is_undone(study):
    a, _ = study.images()
    traced = editing.trace_dendrite(study, a, [UPPER[0], (4, 50, 100)])
    editing.mark_dendrite_complete(study, traced)
    longer = editing.trace_dendrite(study, a, [*traced.waypoints, UPPER[1]], replacing=traced)
    assert (longer.legs[0], longer.complete) == (traced.legs[0], False)
    assert lengths(study, a) == pytest.approx([26], rel=0.01)
    study.history.undo(a.id)
    assert [(d.legs, d.complete) for d in study.records(Dendrite)] == [(traced.legs, True)]


def test_proposals_give_way_to_people_and_the_deleted_stay_away(study):
    a, _ = study.images()
    propose_dendrites(study, [a])
    lower, _ = sorted(study.records(Dendrite), key=lambda one: -one.path[0, 1])
    editing.trace_dendrite(study, a, [(4, 50, 0), (4, 50, 299)])
    assert sum(lengths(study, a)) == pytest.approx(2 * 29.9, rel=0.03)
    editing.delete_dendrite(study, lower)
    propose_dendrites(study, [a])
    assert lengths(study, a) == pytest.approx([29.9], rel=0.01)


def test_teaching_takes_the_territory_of_a_complete_dendrite_as_complete(study):
    a, _ = study.images()
    upper = editing.trace_dendrite(study, a, UPPER)
    editing.trace_dendrite(study, a, LOWER)
    assert not any(each.has_complete_part for each in reviewed_images(study))
    editing.mark_dendrite_complete(study, upper)
    reviewed = reviewed_images(study)[0]
    mask = reviewed.for_training(np.zeros((a.planes, a.height, a.width))).complete_mask()
    assert reviewed.is_complete_at(np.array(SPINES, float)).tolist() == [mask[at] for at in SPINES]
    assert [mask[at] for at in (*SPINES, FAR, (4, 50, 10))] == [True] * 4 + [False] * 4
    assert mask[4].sum() == pytest.approx(262 * 70, rel=0.05)


def test_an_unknown_z_step_is_asked_for(tmp_path, capsys):
    with two_dendrite_study(tmp_path, ["a.tif"], z_um=None) as study:
        with pytest.raises(MissingChoiceError):
            editing.trace_dendrite(study, study.images()[0], UPPER)
        trace = ["trace", str(tmp_path / "images/a.tif"), "--from", "4,50,20", "--to", "4,50,280"]
        for command in (["analyse", str(study.folder), "--out", str(tmp_path / "out")], trace):
            assert main(["spines", *command]) == 1
            assert "a.tif: the z step is unknown" in capsys.readouterr().err
            assert main(["spines", *command, "--z-um", "0.5"]) == 0
        assert study.images()[0].z_um == 0.5
    printed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert printed["length_um"] == pytest.approx(26, rel=0.01)
    assert [printed["path"][0], printed["path"][-1]] == [list(end) for end in UPPER]
    assert main(["spines", *trace[:-1], "4,50,300", "--z-um", "0.5"]) == 1
    assert "a.tif: z, y, x = 4, 50, 300 lies outside" in capsys.readouterr().err


def test_swc_goes_out_and_comes_back(study, tmp_path):
    a, b = study.images()
    editing.trace_dendrite(study, a, UPPER)
    export_swc(study, tmp_path / "swc")
    file = tmp_path / "swc/control/m1/a.tif.swc"
    assert np.loadtxt(file)[0].tolist() == [1, 3, 2, 5, 2, 0.5, -1]
    assert "Imported 0" in import_swc(study, file).summary
    assert main(["spines", "import-swc", str(study.folder), str(file), "--image", "b.tif"]) == 0
    assert lengths(study, b) == pytest.approx(lengths(study, a), abs=0.01)


def test_swc_in_pixels_is_asked_about_and_forks_are_split(study, tmp_path):
    file = tmp_path / "a.swc"
    file.write_text(
        "# a soma, a trunk with a fork and a twig, and an axon\n1 1 0 50 4 9 -1\n2 3 20 50 4 1 1\n"
        "3 3 100 50 4 1 2\n4 3 100 130 4 1 3\n5 3 280 50 4 1 3\n6 3 100 40 4 1 3\n7 2 0 190 4 1 1\n"
    )
    with pytest.raises(MissingChoiceError, match="outside the image"):
        import_swc(study, file)
    assert "branches under 3 µm: 1" in import_swc(study, file, units="px").summary
    assert lengths(study, study.images()[0]) == pytest.approx([26, 8])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 3 0 0 0 1", "line 1 is not"),
        ("1 3 0 0 nan 1 -1", "line 1 is not"),
        ("1 3 0 0 0 1 -1\n1 3 1 0 0 1 1", "repeats node 1"),
        ("1 3 0 0 0 1 2\n2 3 1 0 0 1 1", "not a tree"),
        ("# nothing", "no dendrites"),
    ],
)
def test_bad_swc_names_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.swc").write_text(content)
    with pytest.raises(InputError, match=f"bad.swc: .*{cause}"):
        read_swc(tmp_path / "bad.swc")


@pytest.mark.parametrize("pixel_um", [0.1, 1.5])
def test_a_single_plane_needs_no_z_step_and_survives_a_double_click(tmp_path, pixel_um):
    plane = recorded(draw(heads=HEADS))[4].astype(np.float32)
    plane[0, 0] = np.nan
    write_tiff(tmp_path / "images/a.tif", plane, pixel_um)
    new_study(tmp_path / "study", tmp_path / "images", "spines")
    with Study(tmp_path / "study") as study:
        (image,) = study.images()
        review.revise(study, image, add=[(0, 49, 60), (0, 0, 0)])
        editing.trace_dendrite(study, image, [(0, 50, 20), (0, 50, 280), (0, 50, 280)])
        review.mark_complete(study, image)
        (density,) = analyse_spines(study, tmp_path / "out").tables.images["reviewed_per_um"]
    assert density == pytest.approx(1 / (260 * pixel_um), rel=0.02)
