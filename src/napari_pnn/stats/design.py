"""An experiment's design: which columns are its factors, and which levels its controls."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from natsort import natsorted, ns

_CONTROL_WORDS = re.compile(
    r"(?<![a-z])(controls?|ctrl|ctl|con|wt|wild.?type|saline|veh(icle)?|sham|naive|untreated"
    r"|placebo|baseline|before|pre)(?![a-z])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Design:
    factors: Sequence[str] = ("group",)
    """One or two columns. One that varies within an animal is a repeated measure."""
    controls: Sequence[str] = ()
    """Levels that the others are compared with. A level called "control" or the like is one."""
    by: str | None = None
    """A column for whose values the analysis is run separately."""
    same_animals: bool = False
    """Whether a name that occurs in several groups is one animal, measured in each."""

    @property
    def animal(self) -> list[str]:
        """The columns by which an animal is known."""
        return ["animal"] if self.same_animals else ["group", "animal"]

    @property
    def columns(self) -> list[str]:
        """Those for whose values an animal has a row each."""
        return [*self.factors, *filter(None, [self.by])]

    def control_among(self, levels: Iterable[str]) -> str | None:
        levels = list(levels)
        named = [level for level in levels if level in self.controls]
        likely = named or [level for level in levels if _CONTROL_WORDS.search(level)]
        return likely[0] if len(likely) == 1 else None

    def ordered(self, levels: Iterable[str]) -> list[str]:
        """The control first, and then in natural order."""
        distinct = natsorted(set(levels), alg=ns.IGNORECASE | ns.REAL)
        control = self.control_among(distinct)
        return sorted(distinct, key=lambda level: level != control)
