"""How each program's table of points is recognised, and what its numbers mean."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from napari_pnn.formats.labels.label import Units

_POSITION_WORD = r"(?:pos(?:ition)?|coord(?:inate)?|centroid|cent(?:er|re)|location)"


@dataclass(frozen=True)
class Dialect:
    """Columns are given as patterns for their keys, of which the first that is present serves."""

    program: str
    x: str
    y: str
    plane: str = ""  # a plane's number
    depth: str = ""  # in the units of x and y
    time: str = ""
    tag: str = "tag"
    sign: str = ""  # a column without which the table is not this program's
    order: str = ""  # a pattern for its keys with commas between, where no name is telling
    ignored: str = ""  # columns that only repeat the position
    units: Units | None = None
    units_can_differ: bool = False  # so the user's word goes before `units`
    first_plane: int | None = None
    first_time: int = 0
    from_corner: bool = False  # 0 is the first voxel's corner, and not its centre
    zero_means_flat: bool = False  # it writes a z of 0 for every point of a projection

    def fits(self, keys: Collection[str]) -> bool:
        if not re.search(self.order, ",".join(keys)):
            return False
        return all(column(pattern, keys) for pattern in (self.x, self.y, self.sign) if pattern)


def column(pattern: str, keys: Collection[str]) -> str | None:
    """The key that fits the pattern. Spaces separate its alternatives, the preferred first."""
    return next((key for one in pattern.split() for key in keys if re.fullmatch(one, key)), None)


def dialect_of(keys: Collection[str]) -> Dialect | None:
    return next((dialect for dialect in DIALECTS if dialect.fits(keys)), None)


def wordy(axis: str, unit: str = "") -> str:
    """The pattern for `x`, `Position X`, `x coordinate` and the like."""
    return rf"{axis}{unit} (?:{_POSITION_WORD}_?)?{axis}(?:_?{_POSITION_WORD})?{unit}"


def _imaris(what: str) -> Dialect:
    x, y, z = (f"{what}position_{axis}" for axis in "xyz")
    signs = "category collection unit"
    return Dialect("Imaris", x, y, depth=z, time="time", sign=signs, first_time=1, from_corner=True)


def _qupath_measurements(units: Units) -> Dialect:
    return Dialect(
        "QuPath",
        f"centroid_x_{units}",
        f"centroid_y_{units}",
        plane="z_index",
        time="time_index timepoint",
        tag="classification class",
        sign="object_type object_id roi parent",
        units=units,
        first_plane=0,
        from_corner=True,
    )


def _scikit_image(*zyx: int) -> Dialect:
    *z, y, x = (rf"centroid_{n} (weighted_centroid|centroid_weighted)_{n}" for n in zyx)
    return Dialect(
        "scikit-image",
        x,
        y,
        depth="".join(z),
        sign="".join(z),
        units="px",
        units_can_differ=True,
        first_plane=0,
    )


def _plain(units: Units | None) -> Dialect:
    suffix = f"_{units}" if units else ""
    return Dialect("", wordy("x", suffix), wordy("y", suffix), units=units)


FIJI = Dialect("Fiji", "x xm", "y ym", plane="slice", time="frame", first_plane=1, first_time=1)
"""Its Results have no column of their own, so `dialect_of` leaves it to the reader to tell."""

DIALECTS = (
    Dialect(
        "Cell Counter",
        "x",
        "y",
        plane="z_pos",
        time="t_pos",
        sign="c_pos",
        ignored="slice [xyz]_(um|px)",
        units="px",
        first_plane=1,
        first_time=1,
    ),
    Dialect("", "x_px", "y_px", units="px"),
    Dialect("", "x_um", "y_um", units="um"),
    _qupath_measurements("um"),
    _qupath_measurements("px"),
    Dialect(
        "QuPath",
        "x",
        "y",
        plane="z",
        time="t",
        tag="class",
        order="^x,y(,[czt])*(,class)?(,name)?,color",
        ignored="color c",
        units="px",
        first_plane=0,
        from_corner=True,
    ),
    Dialect(
        "TrackMate",
        "position_x",
        "position_y",
        depth="position_z",
        time="frame",
        sign="quality position_t frame",
        first_plane=0,
        zero_means_flat=True,
    ),
    _imaris("spine_"),
    _imaris(""),
    _imaris("spine_terminal_pt_"),
    Dialect("NeuronStudio", "x", "y", depth="z", sign="section_number max_dts", units="um"),
    Dialect("DeepD3", "x", "y", plane="pos", order="(^|,)pos,y,x(,|$)", units="px", first_plane=0),
    Dialect(
        "CellProfiler",
        "(location|areashape)_center_x",
        "(location|areashape)_center_y",
        plane="(location|areashape)_center_z",
        units="px",
        first_plane=0,
        zero_means_flat=True,
    ),
    _scikit_image(0, 1, 2),
    _scikit_image(0, 1),
    Dialect(
        "3D Objects Counter",
        "x xm",
        "y ym",
        plane="z zm",
        sign="zm nb_of_obj_voxels",
        units="px",
        first_plane=1,
    ),
    Dialect(
        "RESPAN",
        "x",
        "y",
        depth="z",
        sign="spine_vol",
        units="px",
        units_can_differ=True,
        first_plane=0,
    ),
    _plain("px"),
    _plain("um"),
    _plain(None),
    Dialect("", "xm", "ym"),
)
"""The first that fits a table is its dialect. Those without a program are anybody's."""
