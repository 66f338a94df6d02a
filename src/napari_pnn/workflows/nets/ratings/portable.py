"""Having a round rated on a computer that has no study, and merging the answers back."""

import random
from datetime import UTC
from pathlib import Path

from napari_pnn.errors import InputError
from napari_pnn.formats.portable_round import Answers, PortableRound, RaterAnswers
from napari_pnn.progress import Progress, silent, track
from napari_pnn.study.ratings import NetIdentity, Rater, Round, Scope, ShownNet
from napari_pnn.study.records import Kind
from napari_pnn.study.store import Study, is_study
from napari_pnn.workflows.common.outcome import Outcome, counted
from napari_pnn.workflows.common.output import output_file
from napari_pnn.workflows.nets.ratings.rounds import rater_named, shuffled_galleries


def export_round(study: Study, path: str | Path, *, progress: Progress = silent) -> Outcome:
    """Write the open round as bare pixels under random codes."""
    round_ = _open_round(study)
    nets = track(round_.codes().items(), progress, "Packing the nets")
    tiles = {code: round_.tile(net_id) for net_id, code in nets}
    with output_file(path, study) as output:
        PortableRound(round_.code, round_.pixel_um, tiles).write(output.draft)
    saved = f"Saved {counted(len(tiles), 'net')}.{output.remark}"
    return Outcome(f"{saved} Merge the answers before you unblind.")


def open_round_file(path: str | Path, *, progress: Progress = silent) -> Path:
    """The folder beside the file in which its ratings are kept: a study of just this round.

    Opening the file again leads to the same folder, so that a rater can stop and go on.
    """
    path = Path(path)
    portable = PortableRound.read(path)
    folder = path.with_name(f"ratings-{portable.code}")
    with Study(folder) if is_study(folder) else Study.create(folder, Kind.NETS, folder) as study:
        if round_ := study.rounds.open():
            round_.hide_study()
        else:
            progress(0.5, "Unpacking the nets")
            nets = [ShownNet(NetIdentity(), t, code=code) for code, t in portable.tiles.items()]
            study.rounds.start(portable.code, Scope.GUEST, nets, portable.pixel_um, (0, 255), {})
    return folder


def save_answers(study: Study, path: str | Path, *, progress: Progress = silent) -> Outcome:
    """Write what has been rated so far, for the study that the round came from."""
    round_ = _open_round(study)
    codes = round_.codes()
    raters = [
        RaterAnswers.model_validate(
            {"name": r.name, "sequence": [codes[net] for net in r.sequence], "answers": r.ratings()}
        )
        for r in round_.raters()
        if r.ratings()
    ]
    if not raters:
        raise InputError("Nothing has been rated yet.")
    with output_file(path, study) as output:
        Answers(round=round_.code, raters=raters).write(output.draft)
    saved = f"Saved the answers of {counted(len(raters), 'rater')}."
    return Outcome(f"{saved} Send that file back.{output.remark}")


def merge_answers(study: Study, path: str | Path, *, progress: Progress = silent) -> Outcome:
    """Add raters from a file of answers. Merging it again, or a later one, only adds the news."""
    answers = Answers.read(Path(path))
    round_ = next((r for r in study.rounds.all() if r.code == answers.round), None)
    if round_ is None:
        raise InputError(f"{path}: these answers belong to a round of another study")
    if round_.is_unblinded:
        raise InputError(f"{path}: round {round_.id} has been unblinded, so it takes no answers")
    id_of = {code: net_id for net_id, code in round_.codes().items()}
    if any(set(guest.sequence) != set(id_of) for guest in answers.raters):
        raise InputError(f"{path}: it is damaged (its codes are not those of the round)")
    merged = []
    for guest in track(answers.raters, progress, "Merging answers"):
        rater = _seat(round_, guest.name, [id_of[code] for code in guest.sequence])
        times = (time.astimezone(UTC).isoformat(timespec="seconds") for _, time in guest.answers)
        rater.take_over(list(zip((answer for answer, _ in guest.answers), times, strict=True)))
        if len(rater.ratings()) == len(rater.sequence) and not rater.finished:
            rater.finish()
        merged.append(f"{rater.name}, {len(rater.ratings())} of {len(rater.sequence)}")
    return Outcome(f"Merged the answers of {'; '.join(merged) or 'nobody'}.")


def _seat(round_: Round, name: str, sequence: list[int]) -> Rater:
    """A rater is known by name and order of nets, so that a namesake overwrites nobody."""
    wanted, number = name, 1
    while rater := rater_named(round_, wanted):
        if rater.sequence == sequence:
            return rater
        number += 1
        wanted = f"{name} ({number})"
    return round_.add_rater(wanted, sequence, shuffled_galleries(round_, random.Random()))


def _open_round(study: Study) -> Round:
    if (round_ := study.rounds.open()) is None:
        raise InputError(f"{study.folder}: no round of rating is open; start one first")
    return round_
