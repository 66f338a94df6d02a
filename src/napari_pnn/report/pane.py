"""Sections as the plain HTML that a dialog can show, in the colours of the window's theme."""

import io
from base64 import b64encode
from collections.abc import Callable, Sequence
from html import escape

import numpy as np
import pandas as pd
from matplotlib.collections import Collection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.text import Text

from napari_pnn.progress import Progress, silent
from napari_pnn.report.blocks import Block, Paragraph, Plot, Section, Table
from napari_pnn.report.wording import number

_PIXELS_AN_INCH = 84
_WIDEST_PX = 810
_MOST_ROWS = 200


def pane_of(
    make: Callable[..., Sequence[Section]],
    source: object,
    *,
    ink: str,
    sharpness: float,
    progress: Progress = silent,
) -> str:
    """Make sections and draw them in one job, so that the window has nothing slow to do."""
    return "".join(
        f"<h3>{escape(section.title)}</h3>"
        + "".join(_html(block, ink, sharpness) for block in section.blocks)
        for section in make(source, progress=progress)
    )


def picture_of(figure: Figure, ink: str, dpi: float) -> bytes:
    recolour(figure, ink)
    figure.savefig(file := io.BytesIO(), format="png", dpi=dpi)
    return file.getvalue()


def recolour(figure: Figure, ink: str) -> None:
    """Turn a figure for white paper into one in `ink` on whatever lies behind it."""
    figure.set_facecolor("none")
    for axes in figure.axes:
        axes.set_facecolor("none")
        axes.spines[:].set_color(ink)
        axes.tick_params(colors=ink)
    for text in figure.findobj(Text):
        text.set_color(ink)
    for marks in figure.findobj(Collection):
        if np.array_equal(marks.get_edgecolor(), [to_rgba("black")]):
            marks.set_edgecolor(ink)


def _html(block: Block, ink: str, sharpness: float) -> str:
    match block:
        case Paragraph(text, is_warning):
            return f"<p>{'⚠ ' * is_warning}{escape(text)}</p>"
        case Plot(_, caption, figure):
            picture = picture_of(figure, ink, _PIXELS_AN_INCH * sharpness)
            width = min(round(figure.get_figwidth() * _PIXELS_AN_INCH), _WIDEST_PX)
            address = f"data:image/png;base64,{b64encode(picture).decode()}"
            return f'<p>{escape(caption)}</p><p><img width="{width}" src="{address}"></p>'
        case Table(_, caption, rows, shown):
            return f"<p><b>{escape(caption)}</b></p>{_table(rows if shown is None else shown)}"
    raise TypeError(f"A pane cannot show a {type(block).__name__}.")


def _table(rows: pd.DataFrame) -> str:
    def line(tag: str, values: Sequence[object]) -> str:
        texts = (escape(number(v) if isinstance(v, float) else str(v)) for v in values)
        cells = "".join(f'<{tag} align="left">{text}</{tag}>' for text in texts)
        return f"<tr>{cells}</tr>".replace("\n", "<br>")

    body = "".join(line("td", row) for row in rows.head(_MOST_ROWS).itertuples(index=False))
    style = "border-collapse: collapse; border-color: grey; border-style: solid"
    rest = f"<p>The first {_MOST_ROWS} of {len(rows):,} rows.</p>" * (len(rows) > _MOST_ROWS)
    head = line("th", list(rows))
    return f'<table border="1" cellpadding="4" style="{style}">{head}{body}</table>{rest}'
