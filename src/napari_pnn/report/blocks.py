"""What a report is made of. An analysis builds sections of these; `page` writes them out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Paragraph:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Table:
    name: str  # also saved as NAME.csv
    caption: str
    rows: pd.DataFrame
    shown: pd.DataFrame | None = None  # the same for reading, if the page should not show `rows`
    is_folded: bool = False


@dataclass(frozen=True)
class Plot:
    name: str  # also saved as NAME.svg and NAME.png
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Gallery:
    caption: str
    images: Sequence[np.ndarray]
    display_range: tuple[float, float]


@dataclass(frozen=True)
class Headline:
    """A few key figures in large type, each as (value, what it is)."""

    figures: Sequence[tuple[str, str]]


Block = Paragraph | Table | Plot | Gallery | Headline


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
