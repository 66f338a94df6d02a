import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_pnn.detector.augmentation import augment
from napari_pnn.detector.conspicuity import relabel, share_who_mark
from napari_pnn.detector.crops import CropSource
from napari_pnn.detector.dice import Dice
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.loss import loss, targets_for

CPU = torch.device("cpu")
Y, X = np.indices((48, 48))


def spine(away=7, brightness=0.6, noise=0.0):
    """A level shaft of brightness 1, and a head some pixels from its axis."""
    shaft = np.exp(-((Y - 20) ** 2) / 8)
    head = brightness * np.exp(-((Y - 20 - away) ** 2 + (X - 24) ** 2) / 5)
    return shaft + head + np.random.default_rng(0).normal(0, noise, Y.shape), (20 + away, 24)


def share(plane, yx):
    return share_who_mark(torch.tensor(plane).float()[None, None], torch.tensor([[yx]])).item()


def test_most_people_mark_a_bright_head_beside_the_shaft():
    assert share(*spine()) > 0.9


@pytest.mark.parametrize("change", [{"away": 0}, {"brightness": 0.08}, {"noise": 0.5}])
def test_few_mark_one_that_is_over_the_shaft_or_faint_or_lost_in_noise(change):
    assert share(*spine(**change)) < 0.25


@given(gain=st.floats(0.1, 5000), offset=st.floats(-2, 2), turns=st.integers(0, 3))
def test_gain_offset_and_direction_change_nothing(gain, offset, turns):
    plane, yx = spine(brightness=0.25, noise=0.03)
    is_head = np.rot90((yx[0] == Y) & (yx[1] == X), turns)
    changed = share(gain * (np.rot90(plane, turns) + offset), np.argwhere(is_head)[0].tolist())
    assert changed == pytest.approx(share(plane, yx), abs=0.01)


@pytest.mark.parametrize("is_simulated", [False, True])
def test_a_faint_spine_keeps_its_label_only_where_a_person_saw_it(is_simulated):
    plane, yx = spine(brightness=0.04)
    image = LabelledImage(plane[None], 0.2, None, np.array([[0, *yx]]), is_simulated=is_simulated)
    dice = Dice(64, 0, CPU)
    crops = augment(CropSource([image], 0.2, CPU).draw(dice, 48, 1), dice)
    assert (crops.shares == 1).all()  # Nets are augmented too, and are not judged as spines.
    shares, as_labelled = relabel(crops).shares[:, 0], crops.as_labelled.flatten()
    assert as_labelled.any() != is_simulated
    assert (shares[as_labelled] == 1).all()
    assert shares[~as_labelled].median() < 0.1


def test_out_of_focus_a_spine_may_score_less_than_its_share_but_not_more():
    plane, yx = spine()
    image = LabelledImage(plane[None], 0.2, None, np.array([[1.0, *yx]]))
    dice = Dice(1, 0, CPU)
    crops = CropSource([image], 0.2, CPU).draw(dice, 48, 1)
    crops.shares.fill_(0.5)
    targets = targets_for(crops, 1, unknown_weight=0)

    def push_on(logit):
        output = torch.full((1, 4, 48, 48), logit, requires_grad=True)
        loss(output, targets, dice, None).backward()
        return output.grad[:, :1][targets.is_ceiling]

    assert len(push_on(-1.0)) > 20
    assert (push_on(-1.0) == 0).all()
    assert (push_on(1.0) > 0).all()
