"""Lengths as microscopes write them."""

import math
import re

_MICRONS_PER_UNIT = {
    unit.casefold(): microns
    for microns, units in {
        1e-6: ("pm",),
        1e-4: ("Å", "angstrom"),
        1e-3: ("nm", "nanometer", "nanometre"),
        1.0: ("µm", "um", "micron", "micrometer", "micrometre"),
        1e3: ("mm", "millimeter", "millimetre"),
        1e4: ("cm", "centimeter", "centimetre"),
        1e6: ("m", "meter", "metre"),
        25400.0: ("inch", "inche", "in"),
    }.items()
    for unit in units
}
# Microscopes write steps such as 1e-13 where there is none.
_SMALLEST_UM = 1e-5


def microns(length: float | str | None, unit: str) -> float | None:
    """A length in µm, or None if it or its unit means nothing, as "pixel" does."""
    unescaped = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), unit)
    try:
        factor = _MICRONS_PER_UNIT[unescaped.strip().casefold().replace("_", "").removesuffix("s")]
        length_um = abs(float(length or 0)) * factor
    except (KeyError, ValueError):
        return None
    return length_um if _SMALLEST_UM < length_um < math.inf else None
