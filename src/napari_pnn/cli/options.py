"""Arguments that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import napari_pnn as api
from napari_pnn.cli.terminal import complain
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome

if TYPE_CHECKING:
    import pandas as pd

    from napari_pnn.study.store import Study
    from napari_pnn.workflows.cohort.images import ReadOptions

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run: TypeAlias = "Callable[[argparse.Namespace, Progress], Outcome | None]"


def add_command(commands: Commands, name: str, run: Run) -> argparse.ArgumentParser:
    """A command whose help is the docstring of the function that runs it."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_group(commands: Commands, name: str, about: str) -> Commands:
    parser = commands.add_parser(name, help=about, description=about)
    return parser.add_subparsers(metavar="COMMAND", required=True)


def add_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", type=Path, help="the study's folder")


def add_out_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="where to write")


def add_model_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="M", help="a model's name or folder")
    parser.add_argument(
        "--min-score", metavar="S", type=float, help="in place of the model's own threshold"
    )


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    """`main` acts on it."""
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_channel_and_series(parser: argparse.ArgumentParser) -> None:
    planes = "`planes` takes them as the planes of a z-stack"
    parser.add_argument("--channel", help=f"by name, or by number from 1; {planes}")
    each = "`all` takes each as an image of its own"
    parser.add_argument("--series", help=f"by name, or by number from 1; {each}")
    parser.add_argument("--time", help=f"the time point, by number from 1; {each}; {planes}")


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add_channel_and_series(parser)
    overrules = "in µm; overrides the files' own"
    parser.add_argument("--pixel-um", metavar="X", type=float, help=f"pixel size {overrules}")
    parser.add_argument("--z-um", metavar="X", type=float, help=f"z step {overrules}")


def add_contrast(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dark-on-light",
        action=argparse.BooleanOptionalAction,
        help="whether dendrites are dark, as in a Golgi stain (default: as each image shows)",
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    names = ["channel", "cell_channel", "series", "time", "stack", "levels"]
    names += ["pixel_um", "z_um", "dark_on_light"]
    given: dict[str, Any] = {name: vars(args).get(name) for name in names}
    return api.ReadOptions(**given)


def open_study(path: Path, args: argparse.Namespace) -> Study:
    """The study, unless the arguments ask for its images to be read in another way than it does."""
    from napari_pnn.workflows.cohort.images import check_agreement

    study = api.Study(path)
    if warning := study.sync_warning():
        complain(warning)
    check_agreement(study, read_options(args))
    return study


def write_table(out: Path, make: Callable[[], tuple[pd.DataFrame, Outcome]]) -> Outcome:
    """Check the name before the work: `--out *.tif` must not cost the first of those images."""
    from napari_pnn.formats.images import SUFFIXES
    from napari_pnn.formats.tables import write_csv
    from napari_pnn.workflows.common.output import output_file

    if out.suffix.lower() in (*SUFFIXES, ".sqlite", ".xlsx", ".xls"):
        raise InputError(f"{out}: --out is the table to write, so its name should end in .csv")
    table, outcome = make()
    with output_file(out) as output:
        write_csv(output.draft, table)
    return Outcome(outcome.summary + output.remark, outcome.problems)
