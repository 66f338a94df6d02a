"""Turnover on mapmanager-test after a review of all days, with the labels standing in for the user.

Both dendrites are traced on day 0 and carried. The stand-in rejects the proposals that match no
label, accepts the rest, and answers each question. Last, it adds the spines that no day showed.

python benchmarks/turnover_review.py
"""

import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import napari_pnn as pnn
from napari_pnn.study.records import Status
from napari_pnn.workflows.points.review import decide, revise
from napari_pnn.workflows.spines.days import review
from napari_pnn.workflows.spines.days.sites import SiteStacks, make_site, register_site, sites_of
from napari_pnn.workflows.spines.days.time_series import TimeSeries, correct_link
from napari_pnn.workflows.spines.days.turnover import turnover_rows

SET = Path(__file__).resolve().parents[2] / "shared" / "data" / "spines" / "mapmanager-test"
VOXEL = np.array([1.0, 0.12, 0.12])
RADIUS_UM, RADIUS_Z_UM = 1.2, 2.5  # as in its scoring.json


def matches(positions, labels):
    """By a position's row, the track of the label that it hits."""
    one, other = np.reshape(positions, (-1, 3)) * VOXEL, labels[["z", "y", "x"]].to_numpy() * VOXEL
    apart = cdist(one[:, 1:], other[:, 1:])
    is_near = (apart <= RADIUS_UM) & (cdist(one[:, :1], other[:, :1]) <= RADIUS_Z_UM)
    pairs = zip(*linear_sum_assignment(np.where(is_near, apart, 100)), strict=True)
    return {row: labels.index[column] for row, column in pairs if is_near[row, column]}


class StandIn:
    """Knows each accepted point's track, and counts what it does."""

    def __init__(self, study):
        self.study, self.images = study, study.images()
        table = pd.read_csv(SET / "points.csv", index_col="track")
        self.labels = [table[table.image == image.name] for image in self.images]
        (site,) = sites_of(self.images)
        self.registered, self.stacks = register_site(study, site), SiteStacks.of(study, site)
        self.points = [{} for _ in self.images]  # by day and track
        self.actions, self.offers = Counter(), Counter()

    def show(self, dendrite):
        return review.DendriteOverDays.of(self.study, self.registered, self.stacks, dendrite)

    def trace(self):
        for _, line in (
            pd.read_csv(SET / "dendrites.csv").query("image == 'day0.tif'").groupby("segment")
        ):
            ends = line[["z", "y", "x"]].to_numpy()[[0, -1]]
            dendrite = pnn.trace_dendrite(self.study, self.images[0], ends)
            pnn.carry_dendrite(self.study, dendrite)
            self.actions.update({"clicks to trace": 2, "keys to carry and accept": 1})
            yield dendrite

    def settle_proposals(self, dendrite):
        shown, right = self.show(dendrite), []
        for day, there in shown.days.items():
            proposals = [one.point for one in there.undecided]
            free = self.labels[day].drop(list(self.points[day]))
            hits = matches([point.position for point in proposals], free)
            self.points[day] |= {track: proposals[row] for row, track in hits.items()}
            wrong = [point for row, point in enumerate(proposals) if row not in hits]
            decide(self.study, wrong, Status.REJECTED)
            right += [proposals[row] for row in hits]
            self.actions["clicks to reject"] += len(wrong)
        review.accept_days(self.study, shown, right)
        self.actions["keys to carry and accept"] += 1

    def answer_all(self, dendrite):
        shown = self.show(dendrite)
        strips = {day: shown.project(day) for day in shown.days}
        while True:
            searches = shown.searches(strips)
            if not (due := [one for one in searches if one.spine.awaits_check]):
                return
            self.answer(shown, due[0], searches)
            shown = self.show(dendrite)

    def answer(self, shown, search, searches):
        spine, day = search.spine.point, search.spine.other_day
        (track,) = (t for t, point in self.points[search.spine.day].items() if point.id == spine.id)
        labels = self.labels[day][self.labels[day].index == track]
        if labels.empty:
            review.confirm_absence(self.study, shown, search, searches)
            self.actions["keys for absent"] += 1
            self.offers["absent", search.is_found] += 1
        elif partner := self.points[day].get(track):
            correct_link(self.study, *(spine, partner)[:: day - search.spine.day], is_same=True)
            self.actions["drags to link"] += 1
        else:
            is_hit = bool(matches([shown.offer(search)], labels))
            at = (search.near_miss or shown.offer(search)) if is_hit else _position(labels.iloc[0])
            self.points[day][track] = review.add_partner(self.study, shown, spine, day, at)
            self.actions["keys for present" if is_hit else "clicks for present"] += 1
            self.offers["present", search.is_found] += 1

    def add_the_rest(self):
        for image, labels, points in zip(self.images, self.labels, self.points, strict=True):
            for track, label in labels.drop(list(points)).iterrows():
                (points[track],) = revise(self.study, image, add=[_position(label)])
                self.actions["clicks to add"] += 1

    def turnover(self):
        series = TimeSeries.of(self.study, self.registered, self.stacks)
        return [row["turnover"] for _, row in turnover_rows(series)]


def _position(label):
    return float(label.z), float(label.y), float(label.x)


def replay(study):
    """The turnover of each interval at each stage, the actions up to it, and what was offered."""
    user = StandIn(study)
    tracks = [set(labels.index) for labels in user.labels]
    stages = {"labeller": [len(a ^ b) / (len(a) + len(b)) for a, b in pairwise(tracks)]}
    actions, dendrites = {}, list(user.trace())
    for dendrite in dendrites:
        user.settle_proposals(dendrite)
    for stage in ("proposals decided", "questions answered", "the rest added"):
        if stage == "the rest added":
            user.add_the_rest()
        for dendrite in dendrites if stage != "proposals decided" else ():
            user.answer_all(dendrite)
        stages[stage], actions[stage] = user.turnover(), dict(user.actions)
    return pd.DataFrame(stages).T, pd.DataFrame(actions).fillna(0).astype(int), user.offers


def detected_study(folder):
    pnn.new_study(folder, SET / "images", "spines")
    study = pnn.Study(folder)
    make_site(study, study.images())
    pnn.detect_study(study)
    return study


def report(turnover, actions, offers):
    errors = (turnover - turnover.loc["labeller"]).abs().max(axis=1)
    print(turnover.assign(worst=errors).round(3), actions, actions.sum(), sep="\n\n")
    for truth in ("present", "absent"):
        found, total = offers[truth, True], offers[truth, True] + offers[truth, False]
        print(f"Something was found for {found} of the {total} spines that were {truth}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, detected_study(Path(scratch, "s")) as study:
        report(*replay(study))
