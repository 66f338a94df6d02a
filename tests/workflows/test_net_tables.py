"""Nets and cells of drawn fields, whose every number is known."""

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_pnn as pnn
from napari_pnn.cli import main
from napari_pnn.pnn import tissue
from napari_pnn.study.records import Point, Role, Shape
from napari_pnn.workflows.cohort.animals import assign, calibrate
from napari_pnn.workflows.nets.regions import REGION, RegionSettings
from napari_pnn.workflows.points import review, shapes

NETS = [(150, 60), (250, 60), (250, 200), (350, 300)]
CELLS = [(153, 62), (250, 205), (200, 330)]  # the first two have a net
GLASS_ROWS, GREY = 100, 255 / 4095


def field(gain, seed):
    """400 µm square, with glass on top. Nets are 800 above a neuropil of 200, times the gain."""
    rows, columns = np.indices((400, 400))
    wfa, pv = np.full((400, 400), 200.0), np.full((400, 400), 100.0)
    for y, x in NETS:
        wfa[np.abs(np.hypot(rows - y, columns - x) - 7) < 1.6] = 1000
    for (y, x), level in zip(CELLS, (900, 900, 500), strict=True):
        pv[np.hypot(rows - y, columns - x) < 6] = level
    pixels = np.stack([wfa, pv]) * gain * (rows >= GLASS_ROWS)
    return np.random.default_rng(seed).normal(pixels + 10, 2).astype(np.uint16)


@pytest.fixture
def study(tmp_path):
    """In each batch, the treated animal is 1.5 times as bright as its control."""
    gains = {"control/m1": 1, "control/m2": 2, "treated/m3": 1.5, "treated/m4": 3}
    for seed, (animal, gain) in enumerate(gains.items()):
        (folder := tmp_path / "images" / animal).mkdir(parents=True)
        names = {"axes": "CYX", "Channel": {"Name": ["WFA", "PV"]}}
        tifffile.imwrite(folder / "a.ome.tif", field(gain, seed), metadata=names)
    new = ["new", str(tmp_path / "study"), str(tmp_path / "images"), "--kind", "fields"]
    assert main([*new, "--pixel-um", "1", "--channel", "WFA", "--cell-channel", "PV"]) == 0
    with pnn.Study(tmp_path / "study") as study:
        yield study


def mark_all(study):
    for image in study.images():
        review.revise(study, image, add=[(0, *at) for at in NETS])
        review.revise(study, image, add=[(0, *at) for at in CELLS], role=Role.CELL)
        review.mark_complete(study, image)


def test_every_measure_of_the_tissue_is_the_hand_calculation(study):
    mark_all(study)
    tables = pnn.net_tables(study)
    row = tables.regions.iloc[0]
    assert row.region == "whole" and pd.isna(row.nets_automatic)
    assert (row.nets_reviewed, row.cells_reviewed, row.nets_with_cell_percent_reviewed) == (
        4,
        3,
        50,
    )
    ring_share = np.mean(field(1, 0)[0, GLASS_ROWS:] > 600)
    expected = {
        "area_mm2": 0.12,
        "per_mm2_reviewed": 4 / 0.12,
        "cells_with_net_percent_reviewed": 200 / 3,
        "wfa_intensity_reviewed": 800 * GREY,
        "energy_reviewed": 4 * 1010 / 4095 / 0.12,
        "cell_intensity_with_net_reviewed": 800 * GREY,
        "cell_intensity_without_net_reviewed": 400 * GREY,
        "diffuse_wfa": (210 + 800 * ring_share) * GREY,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=0.02)
    assert row.stained_area_percent == pytest.approx(100 * ring_share, abs=0.06)
    assert tables.nets.has_cell[:4].tolist() == [True, False, True, False]
    for table in (tables.animals, tables.animal_regions):
        assert table[list(expected)].iloc[0].tolist() == pytest.approx(row[list(expected)].tolist())


def test_regions_and_the_pia_are_copied_and_give_depths_and_layers(study):
    mark_all(study)
    first, second, *_ = study.images()
    left = [[-5, -5], [-5, 99.5], [500, 99.5], [500, -5]]
    shapes.redraw(study, [], [Shape(image_id=first.id, role=REGION, name="V1", outline=left)])
    pnn.set_pial_surface(study, first, [(99.5, 0), (99.5, 399)])
    pnn.set_pial_surface(study, second, [(109.5, 0), (109.5, 399)])
    pnn.set_layers(study, [("L1", 100), ("L2", 300)])
    for _ in range(2):
        pnn.copy_regions(study, first, study.images())
    assert len(study.shapes(REGION)) == 4

    tables = pnn.net_tables(study)
    assert tables.nets.depth_um[:5].tolist() == [50.5, 150.5, 150.5, 250.5, 40.5]
    assert tables.nets.region[:4].tolist() == ["V1", "V1", "", ""]
    assert tables.nets.layer[:2].tolist() == ["L1", "L2"]
    last = tables.regions.tail(3)
    assert last.region.tolist() == ["V1", "V1 L1", "V1 L2"]
    assert last.nets_reviewed.tolist() == [2, 1, 1]
    assert last.area_mm2.tolist() == pytest.approx([0.03, 0.01, 0.02], rel=0.03)
    bins = tables.depths[tables.depths.image == first.name]
    assert bins.per_mm2_reviewed[:3].tolist() == pytest.approx([100, 100, 0], rel=0.03)


def test_a_batch_is_normalised_to_its_controls(study):
    mark_all(study)
    for image, batch in zip(study.images(), "ABAB", strict=True):
        assign(study, [image], Batch=batch)
    pnn.normalise_to(study, "control")
    analysis = pnn.analyse_nets(study)
    relative = analysis.tables["animals"].wfa_intensity_reviewed_normalised
    assert relative.tolist() == pytest.approx([1, 1, 1.5, 1.5], rel=0.01)
    assert "wfa_intensity_normalised" in set(analysis.findings.results.tests.measure)
    assign(study, study.images()[3:], Batch="C")
    assert "these batches have no intensities: C" in " ".join(pnn.net_tables(study).warnings)


def test_two_commands_give_automatic_counts_and_no_reviewed_ones(study, tmp_path):
    assert main(["pnn", "detect", str(study.folder)]) == 0
    assert main(["pnn", "analyse", str(study.folder), "--out", str(tmp_path / "out")]) == 0
    regions = pd.read_csv(tmp_path / "out/regions.csv")
    assert regions.filter(like="_reviewed").isna().all(axis=None)
    counts = regions[["nets_automatic", "cells_automatic", "nets_with_cell_percent_automatic"]]
    assert counts.to_numpy().tolist() == [[4, 3, 50]] * 4
    assert "density_per_mm2" in set(pd.read_csv(tmp_path / "out/tests.csv").measure)

    review.accept_all_unreviewed(study)
    tables = pnn.net_tables(study)
    assert tables.nets.unreviewed.all() and "Accepted without review: 16" in " ".join(
        tables.warnings
    )
    assert {str(measure.basis) for measure in tables.measures} == {"automatic counts"}


def test_dim_tissue_is_no_glass_but_a_hole_is_also_under_an_offset():
    rows, columns = np.indices((300, 300))
    plane = np.random.default_rng(0).normal(100 + 20 + columns, 3)
    assert tissue.find_glass(plane, 2).is_empty
    plane[np.hypot(rows - 150, columns - 200) < 40] = 100
    assert tissue.find_glass(plane, 2).area == pytest.approx(np.pi * 40**2, rel=0.06)


def test_a_cell_has_at_most_one_net_and_the_nearer_wins():
    cells, nets = np.array([[0, 0], [0, 7], [0, 50]]), np.array([[0, 5], [0, 59.8]])
    assert tissue.pair_cells_with_nets(cells, nets).tolist() == [[1, 0]]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_masks_agree_with_shapely(seed):
    corners = np.random.default_rng(seed).uniform(-5, 25, (7, 2))
    area, grid = shapely.make_valid(shapely.Polygon(corners)), np.arange(20.0)
    expected = shapely.intersects_xy(area, grid[:, None], grid)
    np.testing.assert_array_equal(tissue.mask_within(tissue.rings_of(area), grid, grid), expected)


def test_after_any_changes_every_table_is_that_of_a_fresh_study(study, tmp_path):
    mark_all(study)
    random = np.random.default_rng(0)

    def draw_region(image, right):
        outline = [[120, 10], [120, right], [390, right], [390, 10]]
        with study.history.edit("Draw a region") as edit:
            edit.insert(Shape(image_id=image.id, role=REGION, name="A", outline=outline))

    changes = [
        lambda image: calibrate(study, [image], pixel_um=random.choice([0.8, 1.2])),
        lambda image: review.revise(study, image, add=[(0, 255, random.uniform(75, 90))]),
        lambda image: pnn.exclude_points(study, study.points(image)[:1], "blurred"),
        lambda image: draw_region(image, random.uniform(150, 390)),
        lambda image: pnn.set_pial_surface(
            study, image, [[100, 0], [random.uniform(90, 130), 399]]
        ),
        lambda image: pnn.set_layers(study, [("L1", random.uniform(60, 200))]),
        lambda image: study.history.undo(image.id),
    ]
    for change in random.permutation(len(changes)):
        pnn.net_tables(study)  # so that every cache holds the state before
        changes[change](study.images()[random.integers(2)])

    arguments = ["new", str(tmp_path / "fresh"), str(study.image_folder), "--kind", "fields"]
    assert main([*arguments, "--pixel-um", "1", "--channel", "WFA", "--cell-channel", "PV"]) == 0
    with pnn.Study(tmp_path / "fresh") as fresh:
        with fresh.history.edit("Take over") as edit:
            edit.set(**vars(study.settings_for(RegionSettings)))
            for image in study.images():
                edit.update(image, pixel_um=image.pixel_um, complete=image.complete)
            for record in (*study.records(Point), *study.records(Shape)):
                edit.insert(record)
        expected, found = pnn.net_tables(fresh).by_name(), pnn.net_tables(study).by_name()
    assert found.keys() == expected.keys() >= {"nets", "regions", "cells"}
    for name, table in expected.items():
        ours, theirs = (one.drop(columns="id", errors="ignore") for one in (found[name], table))
        pd.testing.assert_frame_equal(ours, theirs, obj=name)
