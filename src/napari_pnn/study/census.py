"""A quick way to tell whether a study's nets have changed."""

from dataclasses import dataclass

from napari_pnn.study.records import Record


@dataclass(frozen=True, kw_only=True)
class NetCensus(Record):
    """The one row of a view: text that differs whenever the images or the analysed nets do."""

    table = "net_census"

    images: str | None
    nets: str | None
