"""Rounds of blind rating.

A round keeps the pixels that it shows, so its ratings stay tied to them whatever happens to the
images or the patterns later. What would unblind a rater leaves only through `Round.key`.
"""

import io
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from napari_pnn.errors import InputError
from napari_pnn.study.database import Database
from napari_pnn.study.history import ActionKind, History, now

STRENGTHS = ("weak", "medium", "strong")
ANSWERS = (*STRENGTHS, "unsure")


class Scope(StrEnum):
    """Which nets a round shows."""

    TYPICAL = "typical"  # each pattern's representatives
    SAMPLE = "sample"  # a random sample from each animal
    ALL = "all"
    GUEST = "guest"  # those of a file from another computer, which alone has the key


@dataclass(frozen=True)
class NetIdentity:
    """What a rater must not know about a net."""

    point_id: int = 0
    image: str = ""
    animal: str = ""
    group: str = ""
    pattern: int = 0


def random_code() -> str:
    """From the system's randomness, so that no seed can repeat it."""
    return secrets.token_hex(8)


@dataclass(frozen=True)
class ShownNet:
    identity: NetIdentity
    tile: np.ndarray  # 8 bits over the round's display range
    in_gallery: bool = False
    code: str = field(default_factory=random_code)


class Rounds:
    def __init__(self, database: Database, history: History) -> None:
        self._database = database
        self._history = history

    def all(self) -> list["Round"]:
        rows = self._database.query("SELECT id FROM rounds ORDER BY id")
        return [Round(self._database, self._history, row["id"]) for row in rows]

    def open(self) -> "Round | None":
        """The round that is not yet unblinded. There is at most one."""
        return next((round_ for round_ in self.all() if not round_.is_unblinded), None)

    @property
    def hide_study(self) -> bool:
        """Whether the window must show nothing that tells files, animals or groups."""
        return bool(self._database.value("SELECT max(hides_study) FROM rounds"))

    def require_none_open(self) -> None:
        if self.open():
            raise InputError("A round of rating is under way. Unblind it before the next.")

    def start(
        self,
        code: str,
        scope: Scope,
        nets: Sequence[ShownNet],
        pixel_um: float,
        display_range: tuple[float, float],
        settings: Mapping[str, Any],
    ) -> "Round":
        with self._database.transaction():
            self.require_none_open()
            low, high = display_range
            row = {"code": code, "scope": scope, "settings": json.dumps(settings), "hides_study": 1}
            row |= {"pixel_um": pixel_um, "display_low": low, "display_high": high}
            round_id = self._database.insert("rounds", row)
            # In the order of their codes, or the order of the stored nets would tell their source.
            for net in sorted(nets, key=lambda net: net.code):
                packed = io.BytesIO()
                np.save(packed, net.tile)
                shown = {"code": net.code, "in_gallery": net.in_gallery, **asdict(net.identity)}
                shown |= {"round_id": round_id, "pixels": packed.getvalue()}
                self._database.insert("round_nets", shown)
            self._history.log(f"Start round {round_id} of blind rating")
        return Round(self._database, self._history, round_id)


class Round:
    def __init__(self, database: Database, history: History, round_id: int) -> None:
        self._database = database
        self._history = history
        self.id = round_id
        (row,) = database.query("SELECT * FROM rounds WHERE id = ?", round_id)
        self.code: str = row["code"]
        self.scope = Scope(row["scope"])
        self.pixel_um: float = row["pixel_um"]
        self.display_range: tuple[float, float] = row["display_low"], row["display_high"]

    @property
    def is_unblinded(self) -> bool:
        return self._column("unblinded") is not None

    @property
    def times_revealed(self) -> int:
        """How often the study was shown while this round was open."""
        return self._column("times_revealed")

    def codes(self) -> dict[int, str]:
        """Each net's random code, by its id in this round."""
        rows = self._database.query("SELECT id, code FROM round_nets WHERE round_id = ?", self.id)
        return dict(map(tuple, rows))

    def tile(self, net_id: int) -> np.ndarray:
        packed = self._database.value("SELECT pixels FROM round_nets WHERE id = ?", net_id)
        return np.load(io.BytesIO(packed))

    def pixels(self, net_id: int) -> np.ndarray:
        """The tile on the study's scale of brightness."""
        return np.linspace(*self.display_range, 256, dtype=np.float32)[self.tile(net_id)]

    def net_sets(self) -> list[list[int]]:
        """The ids of the nets that share a gallery, for shuffling into a rater's plan."""
        rows = self._database.query(
            "SELECT json_group_array(id) FROM round_nets WHERE round_id = ? AND in_gallery"
            " GROUP BY pattern",
            self.id,
        )
        return [self._database.decode(ids) for (ids,) in rows]

    def raters(self) -> list["Rater"]:
        rows = self._database.query("SELECT * FROM raters WHERE round_id = ? ORDER BY id", self.id)
        return [Rater(self, self._database, self._history, row) for row in rows]

    def add_rater(
        self, name: str, sequence: Sequence[int], galleries: Mapping[str, Sequence[int]]
    ) -> "Rater":
        plan = {"sequence": json.dumps(sequence), "galleries": json.dumps(galleries)}
        with self._database.transaction():
            self.require_blind()
            self._database.insert("raters", {"round_id": self.id, "name": name, **plan})
            self._history.log(f"Add rater {name} to round {self.id}")
            return self.raters()[-1]

    def hide_study(self) -> None:
        with self._database.transaction():
            self.require_blind()
            if not self._column("hides_study"):
                self._database.update("rounds", self.id, {"hides_study": 1})
                self._history.log(f"Hide the study for round {self.id}")

    def reveal_study(self) -> None:
        """Let work on the study go on. The round stays open, and its key stays shut."""
        with self._database.transaction():
            columns = {"hides_study": 0, "times_revealed": self.times_revealed + 1}
            self._database.update("rounds", self.id, columns)
            self._history.log(f"Show the study while round {self.id} is open")

    def unblind(self) -> None:
        """End the round for good, and open its key."""
        with self._database.transaction():
            self.require_blind()
            if self.scope is Scope.GUEST:
                raise InputError("Only the study that this round came from can unblind it.")
            entry = self._history.log(f"Unblind round {self.id}")
            self._database.update("rounds", self.id, {"unblinded": entry, "hides_study": 0})

    def key(self) -> dict[int, NetIdentity]:
        if not self.is_unblinded:
            raise InputError("This round of rating is still blind. Unblind it first.")
        rows = self._database.query(
            'SELECT id, point_id, image, animal, "group", pattern FROM round_nets'
            " WHERE round_id = ?",
            self.id,
        )
        return {net_id: NetIdentity(*identity) for net_id, *identity in rows}

    def require_blind(self) -> None:
        if self.is_unblinded:
            raise InputError("This round has been unblinded, so its ratings can no longer change.")

    def _column(self, name: str) -> Any:
        return self._database.value(f"SELECT {name} FROM rounds WHERE id = ?", self.id)


class Rater:
    """One person's way through a round: nets one at a time, then the galleries."""

    def __init__(
        self, round_: Round, database: Database, history: History, row: Mapping[str, Any]
    ) -> None:
        self._database = database
        self._history = history
        self.round = round_
        self.id: int = row["id"]
        self.name: str = row["name"]
        self.sequence: list[int] = self._database.decode(row["sequence"])
        self.galleries: dict[str, list[int]] = self._database.decode(row["galleries"])

    @property
    def finished(self) -> bool:
        return bool(self._database.value("SELECT finished FROM raters WHERE id = ?", self.id))

    def ratings(self) -> list[tuple[str, str]]:
        """The answer and its time for each place in the sequence that has been rated."""
        rows = self._database.query(
            "SELECT answer, time FROM ratings WHERE rater_id = ? ORDER BY position", self.id
        )
        return [tuple(row) for row in rows]

    def rate(self, position: int, answer: str) -> None:
        if answer not in ANSWERS:
            raise InputError(f"A rating is one of {', '.join(ANSWERS)}, not {answer!r}.")
        if not 0 <= position <= min(len(self.ratings()), len(self.sequence) - 1):
            raise InputError("Nets are rated in the order in which they are shown.")
        row = {"position": position, "net_id": self.sequence[position], "answer": answer}
        self._save("ratings", row)

    def take_over(self, ratings: Sequence[tuple[str, str]]) -> None:
        """Answers and their times from another computer. None replaces a later one."""
        with self._database.transaction():
            self.round.require_blind()
            known = self.ratings()
            for position, (answer, time) in enumerate(ratings):
                if position >= len(known) or time >= known[position][1]:
                    row = {"position": position, "net_id": self.sequence[position]}
                    self._save("ratings", {**row, "answer": answer, "time": time})
            self._history.log(
                f"Merge the answers of {self.name} into round {self.round.id}", ActionKind.RATING
            )

    def descriptions(self) -> dict[str, dict[str, str]]:
        rows = self._database.query(
            "SELECT gallery, answers FROM descriptions WHERE rater_id = ?", self.id
        )
        return {gallery: self._database.decode(answers) for gallery, answers in rows}

    def describe(self, gallery: str, answers: Mapping[str, str]) -> None:
        self._save("descriptions", {"gallery": gallery, "answers": json.dumps(answers)})

    def finish(self) -> None:
        with self._database.transaction():
            self.round.require_blind()
            self._database.update("raters", self.id, {"finished": 1})
            self._history.log(
                f"Rater {self.name} finishes round {self.round.id}", ActionKind.RATING
            )

    def _save(self, table: str, row: Mapping[str, object]) -> None:
        with self._database.transaction():
            self.round.require_blind()
            self._database.insert(table, {"rater_id": self.id, "time": now(), **row}, replace=True)
