"""Small files laid out as microscopes' programs write them. All pixels are TZCYX."""

import json
import struct
from urllib.parse import quote

import numpy as np
import tifffile

from napari_pnn.formats.images import list_series, read_stack


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, 120, shape).astype(dtype)


def whole(path, index=0):
    series = list_series(path)[index]
    channels, times = range(len(series.channels)), range(series.times)
    stacks = [[read_stack(path, index, c, t) for c in channels] for t in times]
    return np.array(stacks).swapaxes(1, 2)


def write_pages(path, planes, description="", **more):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as tiff:
        for plane in planes:
            tiff.write(plane, description=description, metadata=None, **more)


def ome_xml(own, content):
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<OME xmlns="{schema}" UUID="{own}">{content}</OME>'


def write_ome_set(folder, pixels, name, described_in):
    """A file for each plane. The description is in the "first", in "every" one or a "companion"."""
    times, planes, channels, height, width = pixels.shape
    names = {
        at: name.format(t=at[0] + 1, z=at[1] + 1, c=at[2] + 1)
        for at in np.ndindex(*pixels.shape[:3])
    }
    listed = "".join(
        f'<TiffData FirstT="{t}" FirstZ="{z}" FirstC="{c}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{file}">urn:{file}</UUID></TiffData>'
        for (t, z, c), file in names.items()
    )
    image = (
        f'<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="{width}" '
        f'SizeY="{height}" SizeZ="{planes}" SizeC="{channels}" SizeT="{times}" '
        f'PhysicalSizeX="0.1" PhysicalSizeY="0.1" PhysicalSizeZ="0.5">{listed}</Pixels></Image>'
    )
    master = "set.companion.ome" if described_in == "companion" else names[0, 0, 0]
    for at, file in names.items():
        is_full = described_in == "every" or file == master
        content = image if is_full else f'<BinaryOnly MetadataFile="{master}" UUID="urn:{master}"/>'
        write_pages(folder / file, [pixels[at]], ome_xml(f"urn:{file}", content))
    if described_in == "companion":
        (folder / master).write_text(ome_xml("urn:companion", image))
    return [folder / file for file in names.values()]


def write_imaris(path, pixels, voxel_um):
    """With a second level at half the size, and arrays padded as Imaris pads them."""
    import h5py
    import hdf5plugin

    def describe(group, **values):
        for name, value in values.items():
            group.attrs[name] = np.frombuffer(str(value).encode(), "S1")

    with h5py.File(path, "w") as file:
        for level, (t, c) in (
            (n, at) for n in (0, 1) for at in np.ndindex(len(pixels), pixels.shape[2])
        ):
            stack = pixels[t, :, c][(slice(None, None, 2**level),) * 3]
            group = file.create_group(f"DataSet/ResolutionLevel {level}/TimePoint {t}/Channel {c}")
            group.create_dataset("Data", data=np.pad(stack, (0, 3)), **hdf5plugin.LZ4())
            describe(group, **{f"ImageSize{a}": n for a, n in zip("ZYX", stack.shape, strict=True)})
            describe(file.require_group(f"DataSetInfo/Channel {c}"), Name=f"Dye {c}")
        image = file.create_group("DataSetInfo/Image")
        describe(image, Unit="um")
        for axis, extent in enumerate((pixels[0, :, 0].shape * np.array(voxel_um))[::-1]):
            describe(image, **{f"ExtMin{axis}": -7, f"ExtMax{axis}": extent - 7})


def write_ome_zarr(path, pixels, voxel_nm, zarr_format):
    import zarr

    space = [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}, *space]
    scale = {"type": "scale", "scale": [1, 1, *voxel_nm]}
    described = {
        "multiscales": [
            {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": [scale]}]}
        ],
        "omero": {"channels": [{"label": f"Dye {c}"} for c in range(pixels.shape[2])]},
    }
    attributes = described if zarr_format == 2 else {"ome": described}
    group = zarr.open_group(path, mode="w", zarr_format=zarr_format, attributes=attributes)
    stored = pixels.swapaxes(1, 2)
    group.create_array("0", shape=stored.shape, dtype=stored.dtype)[:] = stored


def _leica_element(stack, memory):
    """Of a ZYX stack of bytes, 0.2 µm a pixel and 0.5 µm a plane."""
    steps = zip((3, 2, 1), stack.shape, stack.strides, (5e-7, 2e-7, 2e-7), strict=True)
    axes = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="{count}" Origin="0" '
        f'Length="{step * (count - 1)}" Unit="m" BitInc="0" BytesInc="{stride}"/>'
        for axis, count, stride, step in steps
    )
    channel = (
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity="" '
        'Min="0" Max="255" Unit="" LUTName="Green" IsLUTInverted="0" BytesInc="0" BitInc="0"/>'
    )
    return (
        '<LMSDataContainerHeader Version="2"><Element Name="Series001"><Data><Image>'
        f"<ImageDescription><Channels>{channel}</Channels><Dimensions>{axes}</Dimensions>"
        f'</ImageDescription></Image></Data><Memory Size="{stack.nbytes}" MemoryBlockID="M1">'
        f"{memory}</Memory></Element></LMSDataContainerHeader>"
    )


def write_lof(path, stack):
    def text(content):
        head = struct.pack("<IIBI", 0x70, 2 * len(content) + 5, 0x2A, len(content))
        return head + content.encode("utf-16-le")

    sizes = struct.pack("<BIBIBQ", 0x2A, 2, 0x2A, 1, 0x2A, stack.nbytes)
    path.write_bytes(
        text("LMS_Object_File") + sizes + stack.tobytes() + text(_leica_element(stack, ""))
    )


def write_xlef(path, stack):
    """A project with one series, whose pixels are in a LOF."""
    head = '<?xml version="1.0" encoding="utf-8"?>'
    write_lof(path.with_name("Series 001.lof"), stack)
    block = f'<Block File="{quote("../Series 001.lof")}" Offset="0" Size="{stack.nbytes}"/>'
    (path.parent / "Metadata").mkdir()
    (path.parent / "Metadata/Series001.xlif").write_text(head + _leica_element(stack, block))
    path.write_text(
        f'{head}<LMSDataContainerHeader Version="2"><Element Name="Project"><Data><Experiment/>'
        '</Data><Children><Reference File=".%5CMetadata%5CSeries001.xlif"/></Children></Element>'
        "</LMSDataContainerHeader>"
    )


def scanimage_header(release, settings):
    """The arguments of `write_pages` that put the settings where that release keeps them."""
    if release == "json":
        tree = {}
        for name, value in settings.items():
            tree.setdefault(name.split(".")[0], {})[name.split(".")[1]] = value
        return {"software": json.dumps({"SI": tree})}
    form = {3: "state.{}={}\r", 4: "scanimage.SI4.{} = {}\n", 2015: "scanimage.SI.{} = {}\n"}
    text = "".join(form.get(release, "SI.{} = {}\n").format(*item) for item in settings.items())
    return {"description" if release in form else "software": text}
