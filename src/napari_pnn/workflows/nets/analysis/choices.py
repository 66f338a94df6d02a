"""The groups and columns that an analysis can be asked for. None is ever picked for the user."""

from collections.abc import Sequence

from natsort import natsorted

from napari_pnn.errors import InputError
from napari_pnn.study.store import Study
from napari_pnn.workflows.cohort.animals import column_named
from napari_pnn.workflows.common.outcome import some_of

TAG = "tag"
MOST_SUBSETS = 20


def study_groups(study: Study) -> list[str]:
    return natsorted({image.group for image in study.images() if image.group and image.animal})


def splitting_columns(study: Study) -> dict[str, set[str]]:
    """The values of each of the lab's columns and, if any net has one, of the tag."""
    tags = {tag for (tag,) in study.accepted_values("tag")}
    columns: dict[str, set[str]] = {}
    for image in study.images():
        for name, value in image.extras.items():
            columns.setdefault(name, set()).add(value)
    return {TAG: tags} | columns if any(tags) else columns


def check_groups(study: Study, groups: Sequence[str] | None) -> None:
    if groups is None:
        return
    if isinstance(groups, str) or len(groups) != 2 or groups[0] == groups[1]:
        raise InputError(f"{study.folder}: name two different groups to tell apart")
    known = study_groups(study)
    for group in groups:
        if group not in known:
            have = some_of(known, 10) or "none"
            raise InputError(f"{study.folder}: has no group {group!r}; its groups: {have}")


def find_column(study: Study, name: str) -> str:
    columns = splitting_columns(study)
    found = column_named(name, columns)
    if found is None:
        have = some_of(list(columns), 10) or "none"
        raise InputError(f"{study.folder}: has no column {name!r}; its extra columns: {have}")
    if len(columns[found]) > MOST_SUBSETS:
        raise InputError(
            f"{study.folder}: the column {name!r} has {len(columns[found])} values, and an "
            f"analysis can be run separately for at most {MOST_SUBSETS}"
        )
    return found


def why_no_pair(groups: Sequence[str]) -> str:
    if len(groups) > 2:
        return (
            f"Animals were not classified, as there are {len(groups)} groups "
            f"({some_of(groups, 10)}). Name the two to train on, in the dock or with --groups A B."
        )
    return "Animals were not classified: that takes two groups of named animals, and there is " + (
        f"only {groups[0]}." if groups else "none. Name them in the Study dock."
    )
