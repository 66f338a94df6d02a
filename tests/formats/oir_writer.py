"""A simulated OIR file, which oirfile reads to the same pixels and sizes."""

import struct
from itertools import product

_NAMESPACES = " ".join(f'xmlns:{n}="http://example.org/{n}"' for n in ("lsmimage", "base", "c"))


def _xml(root, content):
    return f'<?xml version="1.0"?>\n<{root} {_NAMESPACES}>{content}</{root}>'.encode()


def write_oir(path, pixels, pixel_um, z_um, part=slice(None)):
    """`pixels` are 16-bit TZCYX. Channel ids sort against the channels' order.

    `part` says which of the planes go into this file.
    """
    times, planes, count, height, width = pixels.shape
    ids = [f"{9 - c}f0e-4a" for c in range(count)]
    blocks = []
    for t, z in product(range(times), range(planes)[part]):
        frame = (
            f"<c:imageDefinition><base:width>{width}</base:width><base:height>{height}"
            "</base:height><base:depth>2</base:depth><base:bitCounts>12</base:bitCounts>"
            "</c:imageDefinition><c:axisValue><c:axisType>ZSTACK</c:axisType>"
            f"<c:position>{100 + z * z_um}</c:position></c:axisValue>"
        )
        blocks.append((1, bytes(8) + _xml("c:frameProperties", frame)))
        for strip, c in product(range(2), range(count)):
            label = f"z{z + 1:03d}t{t + 1:03d}_0_1_{ids[c]}_{strip}".encode()
            rows = pixels[t, z, c, 3:] if strip else pixels[t, z, c, :3]
            blocks.append((3, struct.pack("<III", 0, rows.nbytes, len(label)) + label))
            blocks.append((4, rows.astype("<u2").tobytes()))
    channels = "".join(
        f'<c:channel id="{key}" order="{c + 1}"><c:name>CH{c + 1}</c:name><c:length>'
        f"<c:x>{pixel_um}</c:x><c:y>{pixel_um}</c:y></c:length><c:pixelUnit>"
        "<c:x>MICRO_METER</c:x><c:y>MICRO_METER</c:y></c:pixelUnit></c:channel>"
        f'<c:pmt channelId="{key}"><c:voltage>{500 + c}</c:voltage></c:pmt>'
        for c, key in enumerate(ids)
    )
    axis = f'<c:axis enable="true"><c:axis>ZSTACK</c:axis><c:maxSize>{planes}</c:maxSize></c:axis>'
    properties = _xml("lsmimage:imageProperties", channels + axis)
    blocks.append((0, bytes(12) + properties + b"\x01\0\0\0"))
    body, starts = b"", []
    for kind, content in blocks:
        starts.append(96 + len(body))
        body += struct.pack("<II", len(content), kind) + content
    index = struct.pack(f"<i{len(starts)}Q", -1, *starts)
    sizes = struct.pack("<16xQQ", 96 + len(body) + len(index), 96 + len(body))
    path.write_bytes((b"OLYMPUSRAWFORMAT" + sizes).ljust(96, b"\0") + body + index)
