import numpy as np
import pytest
from scipy.stats import t

from napari_pnn.stats.spot_checks import FEWEST_UNITS, checking_order, estimate, in_sample

NAN = np.nan


def cohort(rng, animals=4, units=50, found=0.7):
    stratum, size = np.repeat(np.arange(animals), units), rng.uniform(7, 13, animals * units)
    truth = rng.poisson(0.6 * size * rng.gamma(8, 1 / 8, len(size)))
    return stratum, size, rng.binomial(truth, found) + rng.poisson(0.3, len(size)), truth


def test_a_constant_miss_is_added_to_the_unchecked_units():
    automatic, counted = np.array([2, 5, 3, 4, 9.0]), np.array([3, 6, 4, NAN, NAN])
    result = estimate(np.zeros(5, int), np.ones(5), automatic, counted)
    assert result.counts == pytest.approx([3, 6, 4, 5, 10])
    # No residual, so one presumed error. The slope takes 14/26 of the 2 degrees of freedom, and the
    # units that were not checked have 19/3 more proposals than the sample suggests.
    df, leverage = 2 - 14 / 26, 5**2 * (1 / 3 - 1 / 5) + (19 / 3) ** 2 / (26 / 3)
    assert result.margin == pytest.approx(t.ppf(0.975, df) * np.sqrt(leverage / df))


def test_too_small_a_sample_gives_nothing_and_a_whole_one_the_count():
    counted = np.array([1, 2, NAN, NAN, NAN, 7, 8])
    result = estimate(np.array([0, 0, 0, 1, 1, 2, 3]), np.ones(7), np.ones(7), counted)
    np.testing.assert_array_equal(result.total, [NAN, NAN, 7, 8])
    np.testing.assert_array_equal(result.margin, [NAN, NAN, 0, 0])


def test_estimates_are_unbiased_covered_and_halved_as_promised():
    rng = np.random.default_rng(0)
    stratum, size, automatic, truth = cohort(rng)
    full = np.bincount(stratum, truth)

    def draws(units):
        for _ in range(300):
            is_drawn = rng.permuted(np.tile(np.arange(50) < units, (4, 1)), axis=1).ravel()
            yield estimate(stratum, size, automatic, np.where(is_drawn, truth, NAN))

    fifth = list(draws(10))
    errors, margins = np.array([[each.total - full, each.margin] for each in fifth]).swapaxes(0, 1)
    assert np.abs(errors.mean(axis=0) / full).max() < 0.015
    assert 0.92 < (np.abs(errors) <= margins).mean() < 0.98
    more = list(draws(10 + round(np.mean([each.more_to_halve for each in fifth]))))
    assert np.mean([each.margin for each in more]) == pytest.approx(margins.mean() / 2, rel=0.12)


@pytest.mark.parametrize("seed", range(5))
def test_all_that_is_dealt_is_sample_and_what_a_person_chose_is_not(seed):
    rng = np.random.default_rng(seed)
    stratum, rank = rng.permutation(np.repeat([0, 1, 2], [10, 40, 150])), rng.random(200)
    order = checking_order(stratum, rank)
    is_checked = np.isin(np.arange(200), order[:41])
    assert (in_sample(stratum, rank, is_checked) == is_checked).all()
    assert np.bincount(stratum, is_checked) == pytest.approx([FEWEST_UNITS, 8, 30], abs=1)
    chosen = np.arange(200) == order[-1]
    assert (in_sample(stratum, rank, is_checked | chosen) == is_checked).all()
