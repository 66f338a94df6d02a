import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_pnn.detector.crops import CropSource
from napari_pnn.detector.labels import LabelledImage
from napari_pnn.detector.loss import loss, targets_for
from napari_pnn.detector.randomness import RandomGenerator
from napari_pnn.pretraining.conspicuity import judge
from napari_pnn.pretraining.spines import Labels, Mix, Source

CPU = torch.device("cpu")
Y, X = np.indices((48, 48))


def spine(away=7, brightness=0.6, noise=0.0):
    """A level shaft of brightness 1, and a head some pixels from its axis."""
    shaft = np.exp(-((Y - 20) ** 2) / 8)
    head = brightness * np.exp(-((Y - 20 - away) ** 2 + (X - 24) ** 2) / 5)
    return shaft + head + np.random.default_rng(0).normal(0, noise, Y.shape), (20 + away, 24)


def judged(plane, yx):
    planes, points = torch.tensor(plane).float()[None, None], torch.tensor([[[0.0, *yx]]])
    return tuple(share.item() for share in judge(planes, points, torch.tensor(False)))


@pytest.mark.parametrize(
    ("change", "is_marked", "is_over_shaft"),
    [({}, 1, 0), ({"away": 0}, 1, 1), ({"brightness": 0.08}, 0, 0)],
)
def test_bright_heads_are_marked_and_those_on_the_ridge_lie_over_it(
    change, is_marked, is_over_shaft
):
    assert judged(*spine(**change)) == pytest.approx((is_marked, is_over_shaft), abs=0.25)


@given(gain=st.floats(0.1, 5000), offset=st.floats(-2, 2), turns=st.integers(0, 3))
def test_gain_offset_and_direction_change_nothing(gain, offset, turns):
    plane, yx = spine(brightness=0.25, noise=0.03)
    is_head = np.rot90((yx[0] == Y) & (yx[1] == X), turns)
    changed = judged(gain * (np.rot90(plane, turns) + offset), np.argwhere(is_head)[0].tolist())
    assert changed == pytest.approx(judged(plane, yx), abs=0.01)


@pytest.mark.parametrize(
    ("labels", "kept"),
    [(Labels.CLEAR_OF_THE_SHAFT, 1), (Labels.EVERY_BUMP, 0.65), (Labels.EVERY_SPINE, 0)],
)
def test_a_faint_spine_keeps_its_label_only_where_a_person_saw_it(labels, kept):
    plane, yx = spine(brightness=0.04)
    image = LabelledImage(plane[None], 0.2, None, np.array([[0, *yx]]))
    mix, rng = Mix([Source([image], labels, 1)]), RandomGenerator(128, 0, CPU)
    crops = mix.augment(CropSource(mix.images, 0.2, CPU).draw(rng, 48, 1), rng)
    assert (crops.shares[:, 0] > 0.5).float().mean() == pytest.approx(kept, abs=0.15)


def test_out_of_focus_a_spine_may_score_less_than_its_share_but_not_more():
    plane, yx = spine()
    image = LabelledImage(plane[None], 0.2, None, np.array([[1.0, *yx]]))
    rng = RandomGenerator(1, 0, CPU)
    crops = CropSource([image], 0.2, CPU).draw(rng, 48, 1)
    crops.shares.fill_(0.5)
    targets = targets_for(crops, 1)

    def push_on(logit):
        output = torch.full((1, 4, 48, 48), logit, requires_grad=True)
        loss(output, targets, rng, None).backward()
        return output.grad[:, :1][targets.is_ceiling]

    assert len(push_on(-1.0)) > 20
    assert (push_on(-1.0) == 0).all()
    assert (push_on(1.0) > 0).all()
