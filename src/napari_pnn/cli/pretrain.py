"""The command that rebuilds the shipped weights."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome

if TYPE_CHECKING:
    from napari_pnn.detector.card import ModelCard


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "pretrain",
        help="rebuild a shipped model from labelled planes and simulation",
        description="The defaults are the recipes of the shipped models. From --start, the U-Net "
        "takes about an hour on one CPU core; from scratch it needs a GPU. A stopped run resumes.",
    )
    layout = "a folder with images/, points.csv and scoring.json"
    parser.add_argument("training", type=Path, help=f"{layout}, to learn from")
    parser.add_argument("validation", type=Path, help="another, on which the model is scored")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="folder to write")
    parser.add_argument("--architecture", default="unet", help="unet (default), window3 or window7")
    parser.add_argument("--start", type=Path, metavar="MODEL", help="weights to begin from")
    parser.add_argument("--cut-out", type=Path, metavar="DIR", help="planes of dendrites on black")
    parser.add_argument("--traced", type=Path, metavar="DIR", help="stacks with dendrites.csv")
    parser.add_argument("--segment", type=int, default=2, help="the one of --traced to learn from")
    parser.add_argument("--steps", type=int, help="training steps")
    parser.add_argument("--simulated", type=int, metavar="N", help="stacks to simulate")
    parser.add_argument("--device", help="cpu or cuda (default: the fastest)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from napari_pnn.pretraining.spines import Folders, default_plan, pretrain

    plan = default_plan(args.architecture, args.start)
    if (args.steps is not None and args.steps < 1) or (args.simulated or 0) < 0:
        raise InputError("--steps must be at least 1, and --simulated at least 0")
    if args.steps is not None:
        plan = plan.with_steps(args.steps)
    if args.simulated is not None:
        plan = replace(plan, simulated=args.simulated)
    folders = Folders(args.training, args.validation, args.cut_out, args.traced, args.segment)
    card = pretrain(folders, args.out, plan, device=args.device, progress=progress).card
    return saved(card, args.out)


def saved(card: "ModelCard", out: Path) -> Outcome:
    scores = ", ".join(f"{name} {score:.3f}" for name, score in card.scores.items())
    return Outcome(f"Saved {out}: threshold {card.threshold:.2f}, {scores}")
