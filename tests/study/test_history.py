import random

import pytest

from napari_pnn import Study
from napari_pnn.study.records import Status
from napari_pnn.workflows.cohort import animals
from napari_pnn.workflows.points import review
from napari_pnn.workflows.points.detection import propose
from tests.builders import state


def random_edit(study, rng):
    image = rng.choice(study.images())
    points = study.points(image)

    def place():
        return float(rng.randrange(8)), rng.uniform(0, 99), rng.uniform(0, 99)

    edits = [
        lambda: review.revise(study, image, add=[place(), place()]),
        lambda: propose(study, image, [[*place(), rng.random()] for _ in range(4)], "m"),
        lambda: review.set_threshold(study, rng.random()),
        lambda: review.mark_complete(study, image, Status.ACCEPTED),
        lambda: animals.assign(study, study.images(), group=str(rng.random())),
    ]
    if points:
        edits += [
            lambda: review.revise(study, image, move={rng.choice(points): place()}),
            lambda: review.revise(study, image, delete=[rng.choice(points)]),
            lambda: review.decide(study, [rng.choice(points)], Status.ACCEPTED),
        ]
    rng.choice(edits)()


@pytest.mark.parametrize("seed", range(4))
def test_undo_and_redo_revisit_every_state_after_a_restart(spines, seed):
    rng, states = random.Random(seed), [state(spines)]
    for _ in range(30):
        random_edit(spines, rng)
        if state(spines) != states[-1]:
            states.append(state(spines))
    with Study(spines.folder) as reopened:
        for earlier in reversed(states[:-1]):
            assert reopened.history.undo()
            assert state(reopened) == earlier
        assert reopened.history.undo() is None
    with Study(spines.folder) as reopened:
        for later in states[1:]:
            assert reopened.history.redo()
            assert state(reopened) == later


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_undo_from_either_image_leads_back_to_the_start(spines, seed):
    rng, start = random.Random(seed), state(spines)
    for _ in range(80):
        move = rng.choice([None, None, spines.history.undo, spines.history.redo])
        move(rng.choice(spines.images()).id) if move else random_edit(spines, rng)
    while spines.history.undo():
        pass
    assert state(spines) == start


def test_work_on_another_image_does_not_get_between_a_user_and_their_last_click(spines):
    a, b = spines.images()
    review.revise(spines, a, add=[(1, 2, 3)])
    with Study(spines.folder) as batch_job:
        propose(batch_job, b, [[1, 5, 5, 0.9]], "m")
        spines.history.undo(a.id)
        assert [point.image_id for point in spines.points()] == [b.id]
        propose(batch_job, b, [[1, 50, 50, 0.9]], "m")
    spines.history.redo(a.id)
    assert [point.position for point in spines.points(a)] == [(1, 2, 3)]


def test_a_new_edit_ends_redo_but_stays_in_the_log_with_its_author(spines, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: "tester")
    a, _ = spines.images()
    (first,) = review.revise(spines, a, add=[(1, 2, 3)])
    spines.history.undo(a.id)
    (second,) = review.revise(spines, a, add=[(4, 5, 6)])
    assert spines.history.redo(a.id) is None
    assert second.id != first.id
    assert [(entry["author"], entry["action"]) for entry in spines.history.entries()[1:]] == [
        ("tester", "Add 1 point"),
        ("tester", "Undo: Add 1 point"),
        ("tester", "Add 1 point"),
    ]


def test_an_edit_that_fails_halfway_leaves_nothing(spines):
    before = state(spines), spines.history.revision
    with pytest.raises(ZeroDivisionError), spines.history.edit("Half") as edit:
        edit.update(spines.images()[0], animal="changed")
        raise ZeroDivisionError
    assert (state(spines), spines.history.revision) == before
