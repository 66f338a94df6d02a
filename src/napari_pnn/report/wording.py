"""Numbers and lists as a reader wants them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = "–"


def number(value: float) -> str:
    """Three significant digits, but never fewer than the whole part has."""
    if pd.isna(value):
        return MISSING
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value + 0.0, 3, fractional=False, trim="-")


def cell_text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        return number(float(value))
    return MISSING if value is None or value is pd.NA else str(value)


def p_text(p: float) -> str:
    return "< 0.0001" if p < 0.0001 else number(p)


def p_equals(p: float) -> str:
    return (
        "p < 0.0001"
        if p < 0.0001
        else f"p = {np.format_float_positional(p, 2, fractional=False, trim='-')}"
    )


def listed(names: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *rest, last = map(str, names)
    return f"{', '.join(rest)} and {last}" if rest else last
