import math
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from lorimer.stats.paired import best_of, error_rate, gain_interval, interval

quick = settings(derandomize=True, max_examples=50, deadline=None)
differences = st.lists(st.floats(-1, 1), min_size=5, max_size=40)


def test_the_interval_of_a_worked_example():
    # SS is 2.4 and t(9) is 2.2622, so half of it is 2.2622 * sqrt(3.4 / 90).
    assert interval([1] * 4 + [0] * 6) == pytest.approx((0.4, 0.4 - 0.4397, 0.4 + 0.4397), abs=1e-4)


def test_identical_differences_still_leave_doubt():
    assert interval([0.05] * 30).low < 0


def test_all_looks_together_stay_within_five_percent():
    assert error_rate(1) == 0.025
    assert sum(error_rate(look) for look in range(1, 40)) <= 0.05


@quick
@given(differences, st.sampled_from([1, 8, math.inf]))
def test_swapping_the_sides_mirrors_the_interval(values, pairs):
    forward, backward = interval(values, pairs=pairs), interval([-value for value in values], pairs=pairs)
    assert -1 <= forward.low <= forward.mean <= forward.high <= 1
    assert (forward.low, forward.high) == pytest.approx((-backward.high, -backward.low))


@quick
@given(differences, st.floats(0.01, 1000))
def test_a_change_of_scale_changes_nothing(values, scale):
    scaled = interval(np.array(values) * scale, span=scale)
    assert np.array(scaled) / scale == pytest.approx(np.array(interval(values)), abs=1e-9)


@pytest.mark.parametrize("units", [10, 30, 100])
def test_rare_breaks_hidden_by_small_gains_are_rarely_called_better(units):
    rng = np.random.default_rng(0)
    breaks, shape = 2 / (units + 2), (10_000, units)
    values = np.where(rng.random(shape) < breaks, -1, rng.binomial(3, breaks / (1 - breaks), shape) / 3)
    assert values.mean() == pytest.approx(0, abs=0.005)
    assert np.mean(interval(values).low > 0) <= 0.05


@pytest.mark.parametrize("units", [10, 30, 100])
def test_partial_rewards_with_no_noise_hide_no_break(units):
    """The exact rate, over the number of breaks in the sample."""
    broken = np.arange(units + 1)
    for share in np.linspace(0.005, 0.5, 200):
        samples = np.where(np.arange(units) < broken[:, None], -1, share / (1 - share))
        assert binom.pmf(broken, units, share) @ (interval(samples, pairs=math.inf).low > 0) <= 0.05


@pytest.mark.parametrize("units", [41, 58, 59, 77, 93, 109, 124, 139, 153, 200])
def test_a_loss_of_the_margin_is_rarely_ruled_out(units):
    """The exact rate, over the numbers of tasks that break and that are fixed."""
    broken, fixed = np.array([(b, f) for b in range(units // 3) for f in range(units // 3)]).T
    place = np.arange(units)
    samples = (place >= units - fixed[:, None]) * 1.0 - (place < broken[:, None])
    passed = gain_interval(samples).low >= -0.05
    for fixes in np.linspace(0, 0.05, 26):
        breaks = fixes + 0.05
        chances = binom.pmf(broken, units, breaks) * binom.pmf(fixed, units - broken, fixes / (1 - breaks))
        assert 1 - chances @ ~passed <= 0.05


@quick
@given(differences)
def test_the_exact_bounds_change_no_proof_of_a_gain_or_a_loss(values):
    bounded, plain = gain_interval(values), interval(values)
    assert (bounded.low > 0, bounded.high < 0) == (plain.low > 0, plain.high < 0)
    assert -1 <= bounded.low <= plain.low <= plain.high <= bounded.high <= 1


@pytest.mark.parametrize(("units", "breaks"), [(30, 0.07), (60, 0.035), (100, 0.021)])
def test_the_interval_allows_for_a_few_breaks_among_many_fixes(units, breaks):
    broken = np.arange(units + 1)
    _, low, high = gain_interval(np.where(np.arange(units) < broken[:, None], -1, 1))
    assert binom.pmf(broken, units, breaks) @ ((low <= 1 - 2 * breaks) & (1 - 2 * breaks <= high)) >= 0.93


def test_a_larger_even_gain_has_no_lower_bound_nearer_to_zero():
    lows = gain_interval(np.linspace(-0.99, 0.99, 400)[:, None] * np.ones(30)).low
    assert (np.diff(lows) >= 0).all()


@pytest.mark.parametrize("units", [10, 30, 100])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_interval_covers_any_share_of_tasks_that_flip_with_no_noise(units, sign):
    """The exact rate, over the number of flips in the sample."""
    flipped = np.arange(units + 1)
    _, low, high = gain_interval(sign * (np.arange(units) < flipped[:, None]))
    for share in np.linspace(0.001, 0.999, 999):
        assert binom.pmf(flipped, units, share) @ ((low <= sign * share) & (sign * share <= high)) >= 0.93


@quick
@given(differences)
def test_five_trials_of_passes_and_failures_need_no_wider_interval_than_one(values):
    assert interval(values, pairs=5) == interval(values)


@quick
@given(st.lists(st.floats(0, 1), min_size=1, max_size=6), st.integers(1, 6))
def test_best_of_is_the_mean_over_all_ways_to_draw(rewards, attempts):
    attempts = min(attempts, len(rewards))
    assert best_of(rewards, attempts) == pytest.approx(fmean(map(max, combinations(rewards, attempts))))


@pytest.mark.parametrize("seen", [1, 2, 3])
def test_past_the_attempts_seen_best_of_is_an_upper_bound(seen):
    draws = np.random.default_rng(0).random((2000, seen)) < 0.2
    assert fmean(best_of(rewards, 4) for rewards in draws.tolist()) >= 1 - 0.8**4
