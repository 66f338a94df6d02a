import pandas as pd
import pytest

from napari_pnn.stats.confounds import category_imbalances, measure_imbalances


def animals(values):
    half = len(values) // 2
    return pd.DataFrame(
        {
            "group": ["a"] * half + ["b"] * half,
            "animal": [f"m{n}" for n in range(2 * half)],
            "x": list(values),
        }
    )


@pytest.mark.parametrize(
    ("gains", "goes_with_group"),
    [
        ([600, 600, 700, 700], True),
        ([600, 600, 600, 600], False),
        ([600, 700, 600, 700], False),
        ([600, 600, 601, 601], False),
        ([600, 600, None, None], False),
        ([600] * 6 + [700] * 5 + [600], True),
    ],
)
def test_a_setting(gains, goes_with_group):
    assert bool(measure_imbalances(animals(gains), "x", 0.01)) == goes_with_group


@pytest.mark.parametrize(
    ("batches", "goes_with_group"),
    [
        ("1122", True),
        ("1212", False),
        ("1234", False),
        ("111112222221", True),
        ("111111", False),
        ([""] * 4, False),
    ],
)
def test_batches(batches, goes_with_group):
    assert bool(category_imbalances(animals(batches), "x")) == goes_with_group
