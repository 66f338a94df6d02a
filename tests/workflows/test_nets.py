import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_pnn import ReadOptions, Study, analyse_nets, describe_nets, new_study
from napari_pnn.errors import InputError
from napari_pnn.formats.images import write_tiff
from napari_pnn.pnn.keypoints import find_keypoints
from napari_pnn.simulation.nets import simulate_field, simulate_net
from napari_pnn.workflows.cohort.studies import change_settings
from napari_pnn.workflows.nets.describing import matched_descriptors
from napari_pnn.workflows.nets.patterns import sort_into_patterns, stored_clustering
from napari_pnn.workflows.nets.tables import net_tables
from napari_pnn.workflows.points import review, tags
from tests.builders import net_study


def study_of(folder, kind, **options):
    new_study(folder / "study", folder, kind, options=ReadOptions(**options))
    return Study(folder / "study")


def test_a_dim_net_is_not_brightened_to_match_the_others(tmp_path):
    bright = simulate_net(1, 0.9)
    dim = bright // 16  # on its own it would pass for an 8-bit image
    for name, pixels in {"bright": bright, "dim": dim}.items():
        write_tiff(tmp_path / f"{name}.tif", pixels, 0.124)
    with study_of(tmp_path, "nets") as study:
        counts = [len(net.keypoints) for net in describe_nets(study)]
    assert counts == [len(find_keypoints(p * np.float32(255 / 4095))) for p in (bright, dim)]
    assert counts[1] < counts[0] / 10


def test_8_bit_and_12_bit_files_of_one_net_agree(tmp_path):
    net = simulate_net(1, 0.7)
    write_tiff(tmp_path / "deep.tif", net, 0.124)
    Image.fromarray((net * (255 / 4095)).round().astype(np.uint8)).save(tmp_path / "flat.png")
    with study_of(tmp_path, "nets", pixel_um=0.124) as study:
        deep, flat = (len(net.keypoints) for net in describe_nets(study))
    assert deep == pytest.approx(flat, rel=0.05)


def test_a_net_marked_in_a_field_has_the_keypoints_of_its_crop(tmp_path):
    field = simulate_field(0, [0.8, 0.8])
    write_tiff(tmp_path / "field.tif", field.pixels, 0.124)
    with study_of(tmp_path, "fields") as study:
        review.revise(study, study.images()[0], add=[(0, 499.5, 599.5), (0, 20, 20)])
        inner, corner = describe_nets(study)
    by_hand = find_keypoints(field.pixels[300:700, 400:800] * np.float32(255 / 4095))[:, :2]
    np.testing.assert_allclose(inner.keypoints, by_hand + np.array([300, 400]), atol=1e-3)
    assert "runs off the field" in corner.flags and "runs off the field" not in inner.flags


def test_results_are_the_same_without_the_cache_and_go_stale_with_a_setting(tmp_path):
    with net_study(tmp_path) as study:
        analyse_nets(study, tmp_path / "first")
        analyse_nets(study, tmp_path / "cached")
        shutil.rmtree(study.cache_folder)
        analyse_nets(study, tmp_path / "again")
        assert stored_clustering(study).is_current(study)
        change_settings(study, peak=4.0)
        assert not stored_clustering(study).is_current(study)
        analyse_nets(study, tmp_path / "stricter")
    first, cached, again, stricter = (
        pd.read_csv(tmp_path / run / "nets.csv") for run in ("first", "cached", "again", "stricter")
    )
    assert first.equals(cached) and first.equals(again)
    assert stricter.keypoints.sum() < first.keypoints.sum()
    assert first.groupby("pattern").keypoints.mean().is_monotonic_increasing


@pytest.mark.parametrize("was_cached", [False, True])
def test_lost_images_are_all_named_and_only_exclusion_leaves_them_out(tmp_path, was_cached):
    with net_study(tmp_path, count=4) as study:
        missing, broken, *others = study.images()
        if was_cached:
            describe_nets(study)
        study.file_of(missing).unlink()
        study.file_of(broken).write_bytes(b"not an image")
        assert len(describe_nets(study, others[0])) == 1
        with pytest.raises(InputError, match=r"net0\.tif.*net1\.tif"):
            describe_nets(study)
        tags.exclude_points(study, study.points(missing) + study.points(broken), "file lost")
        assert [net.image for net in describe_nets(study)] == others


def test_a_hot_pixel_or_a_deeper_file_is_named_and_rescales_nothing(tmp_path):
    nets = [simulate_net(seed, 0.7, size=200) for seed in range(4)]
    nets[1][0, 0], nets[2] = 65535, nets[2] * 16
    for number, pixels in enumerate(nets):
        write_tiff(tmp_path / f"{number}.tif", pixels, 0.124)
    with study_of(tmp_path, "nets") as study:
        tables = net_tables(study)
    assert set(tables.nets.full_scale) == {4095}
    assert tables.nets.keypoints[0] == len(find_keypoints(nets[0] * np.float32(255 / 4095)))
    deeper, speckled = tables.warnings
    assert "2.tif" in deeper and "1.tif reaches 65535 of 4095" in speckled


def test_the_depth_is_settled_once(tmp_path):
    write_tiff(tmp_path / "a.tif", simulate_net(1, 0.5, size=100), 0.124)
    write_tiff(tmp_path / "b.tif", np.full((100, 100), 60_000, np.uint16), 0.124)
    with study_of(tmp_path, "nets") as study:
        away = (tmp_path / "b.tif").rename(tmp_path / "away")
        assert describe_nets(study, study.images()[0])[0].full_scale == 4095
        away.rename(tmp_path / "b.tif")
        shutil.rmtree(study.cache_folder)
        assert describe_nets(study)[0].full_scale == 4095
        change_settings(study, bits=16)
        assert describe_nets(study)[0].full_scale == 65535


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_an_offset_that_makes_all_pixels_negative_changes_nothing(tmp_path, dtype):
    net, tables = simulate_net(1, 0.7, size=300).astype(dtype), []
    for name, pixels in {"plain": net, "negative": net - 4000}.items():
        write_tiff(tmp_path / name / "a.tif", pixels, 0.124)
        with study_of(tmp_path / name, "nets") as study:
            tables.append(net_tables(study).nets.iloc[0])
    assert tables[1].wfa_intensity == pytest.approx(tables[0].wfa_intensity, rel=1e-3)
    assert tables[1].keypoints == pytest.approx(tables[0].keypoints, abs=2)


def test_a_mesh_that_is_not_resolved_is_not_described(tmp_path):
    field = simulate_field(0, [0.3, 0.5, 0.7, 0.9], size=200, pixel_um=0.8)
    write_tiff(tmp_path / "field.tif", field.pixels, 0.8)
    with study_of(tmp_path, "fields") as study:
        review.revise(study, study.images()[0], add=[(0, y, x) for y, x in field.centres])
        analysis = analyse_nets(study)
        with pytest.raises(InputError, match="cannot resolve the mesh"):
            sort_into_patterns(study)
    nets = analysis.tables["nets"]
    assert nets[["keypoints", "pattern", "hnd_1_1"]].isna().all(axis=None)
    assert (nets.wfa_intensity > 0).all()
    assert "The mesh of 4 nets is not described" in analysis.summary


def test_dimmed_copies_have_their_originals_matched_descriptors(tmp_path):
    for seed in range(4):
        net = simulate_net(seed, 0.7, size=300)
        write_tiff(tmp_path / f"bright{seed}.tif", net, 0.124)
        write_tiff(tmp_path / f"dim{seed}.tif", (0.7 * net).round().astype(np.uint16), 0.124)
    with study_of(tmp_path, "nets") as study:
        change_settings(study, normalise=False)
        nets = describe_nets(study)
        plain, matched = (
            np.reshape([hnd.sum() for hnd in hnds], (2, 4)).sum(axis=1)
            for hnds in ([net.hnd for net in nets], matched_descriptors(study, nets))
        )
    assert plain[1] < 0.7 * plain[0]
    assert matched[1] == pytest.approx(matched[0], rel=0.06)
