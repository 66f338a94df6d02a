"""The arguments that name an experiment's design, for every command that compares groups."""

from argparse import ArgumentParser, Namespace
from typing import Any


def add_design(parser: ArgumentParser) -> None:
    about = "one or two columns of the animal table; by default, group"
    parser.add_argument("--factors", metavar=("A", "B"), nargs="+", help=about)
    about = "the level of each factor that the others are compared with"
    parser.add_argument("--control", metavar="LEVEL", nargs="+", default=(), help=about)
    parser.add_argument("--by", metavar="COLUMN", help="stratify by this column")
    about = "a name that occurs in several groups is one animal, measured in each"
    parser.add_argument("--same-animals", action="store_true", help=about)


def design_of(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("factors", "control", "by", "same_animals")}
