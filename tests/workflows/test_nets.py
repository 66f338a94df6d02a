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
from napari_pnn.workflows.nets.patterns import stored_clustering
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


def test_the_scale_follows_a_brighter_image_that_comes_back(tmp_path):
    write_tiff(tmp_path / "a.tif", simulate_net(1, 0.5, size=100), 0.124)
    write_tiff(tmp_path / "b.tif", np.full((100, 100), 60_000, np.uint16), 0.124)
    with study_of(tmp_path, "nets") as study:
        away = (tmp_path / "b.tif").rename(tmp_path / "away")
        assert describe_nets(study, study.images()[0])[0].full_scale == 4095
        away.rename(tmp_path / "b.tif")
        assert describe_nets(study, study.images()[0])[0].full_scale == 65535
