"""The command that rebuilds the shipped weights."""

import argparse
from dataclasses import replace
from pathlib import Path

from napari_pnn.detector.card import ModelCard
from napari_pnn.errors import InputError
from napari_pnn.progress import Progress
from napari_pnn.workflows.common.outcome import Outcome


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "pretrain",
        help="rebuild a shipped model from labelled planes and simulation",
        description="Train a model from scratch. The defaults are the recipes of the shipped ones, "
        "and take minutes on a large GPU and hours on a CPU. A stopped run resumes.",
    )
    layout = "a folder with images/, points.csv and scoring.json"
    parser.add_argument("training", type=Path, help=f"{layout}, to learn from")
    parser.add_argument("validation", type=Path, help="another, on which the threshold is chosen")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="folder to write")
    parser.add_argument("--architecture", default="unet", help="unet (default), window3 or window7")
    parser.add_argument("--steps", type=int, help="training steps")
    parser.add_argument("--simulated", type=int, metavar="N", help="stacks to simulate")
    parser.add_argument("--device", help="cpu or cuda (default: the fastest)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace, progress: Progress) -> Outcome:
    from napari_pnn.pretraining.spines import default_plan, pretrain

    plan = default_plan(args.architecture)
    if (args.steps is not None and args.steps < 1) or (args.simulated or 0) < 0:
        raise InputError("--steps must be at least 1, and --simulated at least 0")
    if args.steps is not None:
        plan = plan.with_steps(args.steps)
    if args.simulated is not None:
        plan = replace(plan, simulated=args.simulated)
    card = pretrain(
        args.training,
        args.validation,
        args.out,
        args.architecture,
        plan,
        device=args.device,
        progress=progress,
    ).card
    return saved(card, args.out)


def saved(card: ModelCard, out: Path) -> Outcome:
    scores = ", ".join(f"{name} {score:.3f}" for name, score in card.scores.items())
    return Outcome(f"Saved {out}: threshold {card.threshold:.2f}, {scores}")
