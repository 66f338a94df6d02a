"""The rules for pixel sizes and z steps, which every layer shares."""

from napari_pnn.errors import InputError

# From electron microscopy to a slide scanner's overview; beyond it the unit must be wrong.
SMALLEST_UM, LARGEST_UM = 0.001, 100.0


def is_plausible(size_um: float) -> bool:
    return SMALLEST_UM <= size_um <= LARGEST_UM


def check_size(what: str, size_um: float) -> None:
    if not is_plausible(size_um):
        raise InputError(
            f"The {what} must lie between {SMALLEST_UM:g} and {LARGEST_UM:g} µm, not {size_um:g}."
        )


def plane_spacing(pixel_um: float, z_um: float | None) -> float:
    """The z step or, if unknown, a typical one: finer pixels go with finer steps.

    It decides which planes count as neighbours. Lengths are never measured with a typical step.
    """
    return min(8 * pixel_um, 1.0) if z_um is None else z_um
