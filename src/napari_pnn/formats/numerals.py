"""Numbers as spreadsheets in different countries write them."""

import math
import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_EITHER_WAY = re.compile(r"[+−-]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[+−-]?[1-9]\d{0,2}([.,\s'’])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_TO_PLAIN = str.maketrans(",−", ".-")


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks, of "." and ",", that some of these texts can only have as a decimal mark."""
    settled = "".join(_ungrouped(text) for text in texts)
    return {mark for mark in ".," if mark in settled}


def parse_number(text: str, decimal_mark: str | None) -> float:
    """A finite number, or ValueError with the cause.

    `decimal_mark` is that of the whole table, if it has just one. It decides what 1,234 means.
    """
    is_plain = decimal_mark == "." and _PLAIN.fullmatch(text)
    number = float(text if is_plain else _made_plain(text, decimal_mark))
    if not math.isfinite(number):
        raise ValueError("is too large a number")
    return number


def _made_plain(text: str, decimal_mark: str | None) -> str:
    either = _EITHER_WAY.fullmatch(text)
    if either and either[1] != decimal_mark:
        raise ValueError(
            f"may mean {text.replace(',', '.')} or {text.replace(either[1], '')}; "
            "save the table with decimal points and no thousands separators"
        )
    plain = (text if either else _ungrouped(text)).translate(_TO_PLAIN)
    if not _PLAIN.fullmatch(plain):
        raise ValueError("is not a number")
    return plain


def _ungrouped(text: str) -> str:
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1], "") if grouped else text
