"""Writing sections as one HTML page that needs no other file, and its parts as files too."""

import io
import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from unicodedata import normalize

import jinja2
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from napari_pnn.formats.atomic import replacing
from napari_pnn.formats.tables import write_csv
from napari_pnn.report.blocks import Plot, Section, Table
from napari_pnn.report.wording import cell_text

REPORT_FILE = "report.html"
_MOST_ROWS = 200
_THUMBNAIL_PX = 256
_PRINT_DPI = 300


def write_report(out: Path, title: str, sections: Sequence[Section]) -> Path:
    """Write `report.html`, its figures as SVG and PNG and its tables as CSV, in `out`."""
    page, parts = out / REPORT_FILE, _Parts(out)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "cell": cell_text,
        "png": _png,
        "kind": lambda block: type(block).__name__,
    }
    html = templates.get_template("page.html").render(
        title=title,
        written=f"{datetime.now():%Y-%m-%d %H:%M}",
        sections=[section for section in sections if section.blocks],
        parts=parts,
        most_rows=_MOST_ROWS,
    )
    with replacing(page) as temporary:
        temporary.write_text(html, "utf-8", "replace")
    return page


class _Parts:
    """Saves each figure and table as the page comes to it, under a name that no other has."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self.files: set[str] = set()

    def save_table(self, table: Table) -> str:
        file = self._claim("tables", table.name, "csv")
        write_csv(self._out / file, table.rows)
        return file

    def save_plot(self, plot: Plot) -> tuple[str, str]:
        """The file's name, and its content as an address."""
        file, svg = self._claim("figures", plot.name, "svg"), _svg(plot.figure)
        with replacing(self._out / file) as temporary:
            temporary.write_bytes(svg)
        plot.figure.set_layout_engine("none")  # it has just been laid out
        with (
            replacing((self._out / file).with_suffix(".png")) as temporary,
            _without_glyph_warnings(),
        ):
            plot.figure.savefig(
                temporary, format="png", dpi=_PRINT_DPI, pil_kwargs={"compress_level": 3}
            )
        return file, _address("image/svg+xml", svg)

    def _claim(self, folder: str, name: str, suffix: str) -> str:
        stem = "-".join(re.findall(r"\w+", normalize("NFKC", name).lower()))[:80] or "unnamed"
        file, copies = f"{folder}/{stem}.{suffix}", 1
        while file in self.files:
            copies += 1
            file = f"{folder}/{stem}-{copies}.{suffix}"
        self.files.add(file)
        return file


def _svg(figure: Figure) -> bytes:
    # Text stays text, for editing; without a date or random ids, equal figures are equal files.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "napari-pnn"}),
        _without_glyph_warnings(),
    ):
        figure.savefig(file := io.BytesIO(), format="svg", dpi=_PRINT_DPI, metadata={"Date": None})
    return file.getvalue()


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    """In the page and the SVG, the browser's fonts draw what matplotlib's lack."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _png(pixels: np.ndarray, display_range: tuple[float, float]) -> str:
    picture = Image.fromarray(np.interp(pixels, display_range, (0, 255)).round().astype(np.uint8))
    picture.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX))
    picture.save(file := io.BytesIO(), format="png")
    return _address("image/png", file.getvalue())


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"
