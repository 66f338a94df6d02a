"""Random editing through the real layer, checked against a model that fits on one screen."""

from itertools import count

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from napari_pnn import Study
from napari_pnn.workflows.points.detection import propose
from tests.builders import blank_study

PLANE = 3.0
# 2 µm apart, so that two places are either the same spine or plainly not.
places = st.tuples(st.just(PLANE), *[st.sampled_from([10.0, 30.0, 50.0, 70.0])] * 2)
rows = st.integers(0, 99)


class Model:
    """A state is a list of (position, first position, origin, status), oldest first."""

    def __init__(self):
        self.now, self.past, self.future, self.last_found = [], [], [], None

    @property
    def drawn(self):
        return [point for point in self.now if point[3] != "rejected"]

    def become(self, points, found=None):
        found = self.last_found if found is None else found
        if (points, found) != (self.now, self.last_found):
            self.past.append((self.now, self.last_found))
            self.now, self.last_found, self.future = points, found, []

    def travel(self, source, target):
        if source:
            target.append((self.now, self.last_found))
            self.now, self.last_found = source.pop()

    def add(self, at):
        others = [p for p in self.now if (p[0], p[3]) != (at, "proposed")]
        self.become([*others, (at, at, "manual", "accepted")])

    def replace(self, point, *new):
        place = self.now.index(point)
        self.become([*self.now[:place], *new, *self.now[place + 1 :]])

    def detect(self, found):
        decided = [p for p in self.now if p[3] != "proposed"]
        wanted = [at for at in found if not any(at in p[:2] for p in decided)]
        kept = [p for p in self.now if p in decided or p[0] in wanted]
        new = [(at, at, "model", "proposed") for at in wanted]
        self.become(kept + [p for p in new if p not in kept], found)


def test_random_editing_agrees_with_the_model(window, tmp_path):
    w, numbers = window(), count()

    class Editing(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            with blank_study(tmp_path / str(next(numbers))) as study:
                self.folder = study.folder
            self.model = Model()
            self.reopen()

        def pick(self, row):
            drawn = self.model.drawn
            return (row % len(drawn), drawn[row % len(drawn)]) if drawn else (None, None)

        def is_free(self, at):
            return all(p[3] == "proposed" or at not in p[:2] for p in self.model.now)

        @rule()
        def reopen(self):
            w.workspace.open(self.folder)
            w.settle()
            w.viewer.dims.set_current_step(0, PLANE)

        @rule(at=places)
        def add(self, at):
            if self.is_free(at):
                w.layer.add(at)
                self.model.add(at)

        @rule(row=rows)
        def move(self, row):
            row, point = self.pick(row)
            if point:
                to = (PLANE, 90.0, next(numbers) % 900 / 10)  # where nothing is detected
                data = w.layer.data.copy()
                data[row] = to
                w.layer.data = data
                self.model.replace(point, (to, *point[1:3], "accepted"))

        @rule(row=rows)
        def delete(self, row):
            row, point = self.pick(row)
            if point:
                w.layer.selected_data = {row}
                w.press("Del")
                self.model.replace(point, *[(*point[:3], "rejected")] * (point[2] == "model"))

        @rule(row=rows)
        def paste(self, row):
            row, point = self.pick(row)
            if point and (to := (7.0, *point[0][1:])) not in [p[0] for p in self.model.drawn]:
                w.layer.selected_data = {row}
                w.press("Ctrl+C")
                w.viewer.dims.set_current_step(0, 7)
                w.press("Ctrl+V")
                w.viewer.dims.set_current_step(0, PLANE)
                self.model.add(to)

        @rule(found=st.lists(places, min_size=1, max_size=6, unique=True))
        def detect(self, found):
            with Study(self.folder) as job:
                propose(job, job.images()[0], [[*at, 0.9] for at in found], "m")
            w.workspace.refresh()
            self.model.detect(found)

        @rule()
        def undo(self):
            w.press("Ctrl+Z")
            self.model.travel(self.model.past, self.model.future)

        @rule()
        def redo(self):
            w.press("Ctrl+Shift+Z")
            self.model.travel(self.model.future, self.model.past)

        @invariant()
        def disk_and_layer_agree_with_the_model(self):
            with Study(self.folder) as study:
                stored = [
                    (p.position, p.first_position, p.origin, p.status) for p in study.points()
                ]
            assert stored == self.model.now
            drawn = self.model.drawn
            np.testing.assert_array_equal(w.layer.data, np.reshape([p[0] for p in drawn], (-1, 3)))
            assert w.layer.features["status"].tolist() == [p[3] for p in drawn]

    run_state_machine_as_test(Editing, settings=settings(max_examples=6, stateful_step_count=30))
