"""The command that rebuilds the shipped net model."""

from argparse import Namespace
from pathlib import Path

from napari_pnn.cli import options
from napari_pnn.cli.pretrain import saved
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(group: options.Commands) -> None:
    parser = options.add_command(group, "pretrain", _pretrain)
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="folder to write")
    parser.add_argument("--stain", choices=("nets", "cells"), default="nets")


def _pretrain(args: Namespace, progress: Progress) -> Outcome:
    """Rebuild the shipped model of nets or cells from simulated fields, in minutes on one core."""
    from napari_pnn.pretraining.nets import pretrain_nets

    return saved(pretrain_nets(args.out, args.stain, progress=progress).card, args.out)
