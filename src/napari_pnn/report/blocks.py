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


@dataclass(frozen=True)
class Plot:
    name: str  # also saved as NAME.svg
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Gallery:
    caption: str
    images: Sequence[np.ndarray]
    display_range: tuple[float, float]


Block = Paragraph | Table | Plot | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
