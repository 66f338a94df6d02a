import gzip
import json

import numpy as np
import pytest
import tifffile

from napari_pnn.errors import InputError
from napari_pnn.formats.images import find_images, fingerprint, image_name, image_path, list_series
from tests.formats.makers import noise, scanimage_header, whole, write_ome_set, write_pages

TRUTH = noise(2, 5, 2, 6, 8)
SLOW = TRUTH.swapaxes(0, 1).reshape(-1, 6, 8)  # both frames of a slice, then the next slice
AVERAGED = TRUTH[0].reshape(-1, 6, 8)
FAST = np.pad(TRUTH, [(0, 0), (0, 1), (0, 0), (0, 0), (0, 0)]).reshape(-1, 6, 8)  # with flyback
SI_3 = {"acq.numberOfZSlices": 5, "acq.zStepSize": -0.5, "acq.numberOfFrames": 2}
SI_3 |= {"acq.savingChannel1": 1, "acq.savingChannel2": 0, "acq.savingChannel3": 1}
SI_4 = {"stackNumSlices": 5, "stackZStepSize": 0.5, "channelsSave": "[1;2]", "acqNumFrames": 2}
SI = {"hStackManager.numSlices": 5, "hStackManager.stackZStepSize": 0.5}
SI |= {"hChannels.channelSave": [1, 2], "hStackManager.framesPerSlice": 2}
PIEZO = {"hFastZ.enable": "true", "hFastZ.numDiscardFlybackFrames": 1}
SI_2020 = {"hStackManager.stackMode": "'fast'", "hStackManager.framesPerSlice": 1}
SI_2020 |= {"hStackManager.numFramesPerVolume": 5, "hStackManager.numFramesPerVolumeWithFlyback": 6}


@pytest.mark.parametrize(
    ("release", "settings", "pages", "expected"),
    [
        (3, SI_3 | {"acq.averaging": 0, "acq.numAvgFramesSave": 1}, SLOW, TRUTH),
        (3, SI_3 | {"acq.averaging": 1}, AVERAGED, TRUTH[:1]),
        (4, SI_4, SLOW, TRUTH),
        (4, SI_4 | {"acqNumAveragedFrames": 2}, AVERAGED[:7], TRUTH[:1, :3]),  # stopped early
        (2015, SI | PIEZO, FAST, TRUTH),
        (2016, SI | {"hScan2D.logAverageFactor": 2}, AVERAGED, TRUTH[:1]),
        (2020, SI | SI_2020, FAST[:-2], TRUTH),
        (2020, SI | {"hStackManager.stackMode": "'slow'", "hFastZ.enable": "true"}, SLOW, TRUTH),
        (2020, SI | {"hStackManager.enable": "false"}, AVERAGED, TRUTH[0][:, None]),
        ("json", SI, SLOW, TRUTH),
    ],
)
def test_scanimage_s_pages_are_sorted_by_its_settings(tmp_path, release, settings, pages, expected):
    write_pages(tmp_path / "a.tif", pages, **scanimage_header(release, settings))
    np.testing.assert_array_equal(whole(tmp_path / "a.tif"), expected)
    assert list_series(tmp_path / "a.tif")[0].z_um == (0.5 if expected.shape[1] > 1 else None)


def test_scanimage_s_field_of_view_names_and_uneven_depths(tmp_path):
    settings = SI | {
        "hRoiManager.imagingFovUm": "[-0.4 -0.3;0.4 -0.3;0.4 0.3;-0.4 0.3]",
        "hChannels.channelSave": "[1;3]",
        "hChannels.channelName": "{'GFP' 'unused' 'tdTomato'}",
        "hPmts.gains": "[600 0 700]",
        "hStackManager.zs": "[0 1 2 10 20]",
    }
    write_pages(tmp_path / "a.tif", SLOW, **scanimage_header(2020, settings))
    [series] = list_series(tmp_path / "a.tif")
    assert (series.pixel_um, series.y_um, series.z_um) == pytest.approx((0.1, 0.1, None))
    assert (series.channels, series.acquisition[1]) == (("GFP", "tdTomato"), {"gain": 700})


def test_scanimage_files_that_are_not_one_whole_stack_say_so(tmp_path):
    path = tmp_path / "cell_00001_00001.tif"
    write_pages(path, SLOW[:8], **scanimage_header(2020, SI | {"hScan2D.logFramesPerFile": 4}))
    assert "split over several files" in list_series(path)[0].obstacle
    fields = json.dumps({"RoiGroups": {"imagingRoiGroup": {"rois": [{}, {}]}}})
    header = scanimage_header(2020, SI | {"hRoiManager.mroiEnable": 1})
    write_pages(path, SLOW, extratags=[(315, "s", 0, fields)], **header)
    assert "mROI" in list_series(path)[0].obstacle
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="cut short"):
        list_series(path)


def test_a_real_scanimage_file_is_thirty_frames_of_one_plane(shared):
    path = shared / "data/formats/scanimage/frames.tif"
    np.testing.assert_array_equal(whole(path)[:, 0, 0], tifffile.imread(path))


@pytest.mark.parametrize("described_in", ["first", "every", "companion"])
@pytest.mark.parametrize("name", ["Z-1_Cycle{t:05}_Ch{c}_{z:06}.ome.tif", "Z-1_{t}{z}{c}.ome.tif"])
def test_a_set_of_ome_files_is_one_image_through_any_of_them(tmp_path, name, described_in):
    files = write_ome_set(tmp_path, TRUTH, name, described_in)
    assert find_images(tmp_path) == [image_path(files[7])] == files[:1]
    assert (image_name(files[7]), list_series(files[7])[0].z_um) == ("Z-1", 0.5)
    for path in (tmp_path, files[7]):
        np.testing.assert_array_equal(whole(path), TRUTH)
    before = fingerprint(files[0])
    files[3].unlink()
    assert fingerprint(files[0]) != before
    with pytest.raises(InputError, match=f"{files[3].name} is missing"):
        list_series(files[0])


@pytest.mark.parametrize(("kind", "axes"), [("ZSeries", "ZCYX"), ("TSeries Timed Element", "TCYX")])
def test_prairie_view_s_xml_gives_the_sizes_and_tells_planes_from_frames(tmp_path, kind, axes):
    for z, c in np.ndindex(5, 2):
        name = f"a_Cycle001_CurrentSettings_Ch{c + 1}_{z + 1:06}.tif"
        write_pages(tmp_path / name, [TRUTH[0, z, c]])
    write_pages(tmp_path / "References/a-Window1-Ch1-8bit-Reference.tif", AVERAGED[:1])
    sizes = "".join(f'<IndexedValue index="{a}Axis" value="0.25"/>' for a in "XYZ")
    (tmp_path / "a.xml").write_text(
        '<PVScan><PVStateShard><PVStateValue key="pixelsPerLine" value="8"/>'
        f'<PVStateValue key="micronsPerPixel">{sizes}</PVStateValue></PVStateShard>'
        f'<Sequence type="{kind}"/></PVScan>'
    )
    [path] = find_images(tmp_path)
    assert (list_series(path)[0].axes, list_series(path)[0].pixel_um) == (axes, 0.25)
    np.testing.assert_array_equal(whole(path).squeeze(), TRUTH[0])


def test_thorimage_s_planes_are_one_calibrated_image(tmp_path):
    for t, z, c in np.ndindex(2, 5, 2):
        name = f"Chan{'AB'[c]}_0001_0001_{z + 1:04}_{t + 1:04}.tif"
        write_pages(tmp_path / name, [TRUTH[t, z, c]])
    write_pages(tmp_path / "ChanA_Preview.tif", AVERAGED[:1])
    (tmp_path / "Experiment.xml").write_text(
        '<ThorImageExperiment><ZStage steps="5" stepSizeUM="-0.4"/><LSM pixelX="8" pixelY="6" '
        'widthUM="1.6" heightUM="1.2" pixelSizeUM="2.93"/></ThorImageExperiment>'
    )
    [path] = find_images(tmp_path)
    [series] = list_series(path)
    assert (series.pixel_um, series.y_um, series.z_um) == pytest.approx((0.2, 0.2, 0.4))
    assert series.channels == ("ChanA", "ChanB")
    np.testing.assert_array_equal(whole(path), TRUTH)


def test_a_real_micromanager_data_set_is_one_file_s_four_positions(shared, tmp_path):
    for packed in (shared / "data/formats/micromanager").glob("*.gz"):
        (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    [path] = find_images(tmp_path)
    found = list_series(path)
    assert [(one.pixel_um, one.z_um, one.channels) for one in found] == [
        (1, 5, ("Cy5", "DAPI"))
    ] * 4
    for series in found:  # against the pages of that position's own file, whose order is TCZ
        pages = tifffile.imread(next(tmp_path.glob(f"*_{series.name}.ome.tif")), key=range(8))
        expected = pages.reshape(2, 2, 2, 64, 64).swapaxes(1, 2)
        np.testing.assert_array_equal(whole(path, series.index), expected)


def test_micromanager_s_plane_files_are_in_microns(tmp_path):
    for z, c in np.ndindex(5, 2):
        header = {"resolution": (1e4, 1e4), "resolutionunit": "CENTIMETER"}
        name = f"img_000000000_{['DAPI', 'GFP'][c]}_{z:03}.tif"
        write_pages(tmp_path / name, [TRUTH[0, z, c]], "ImageJ=1.48v\nunit=um\n", **header)
    (tmp_path / "metadata.txt").write_text('{"Summary": {"Width": 8, "z-step_um": 0.7,')
    [series] = list_series(tmp_path)
    assert (series.pixel_um, series.z_um, series.channels) == (1, 0.7, ("DAPI", "GFP"))
