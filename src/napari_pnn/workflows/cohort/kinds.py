"""Refusing work that was meant for the other kind of study."""

from napari_pnn.errors import InputError
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study


def require_spines(study: Study) -> None:
    if study.kind is not Kind.SPINES:
        raise InputError(f"{study.folder}: this is a study of nets, not of spines")


def require_nets(study: Study) -> None:
    if study.kind is Kind.SPINES:
        raise InputError(f"{study.folder}: this is a study of spines, not of nets")
