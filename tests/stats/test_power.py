import numpy as np
import pytest

from lorimer.stats.paired import error_rate, interval
from lorimer.stats.power import provable_gain, trials_needed, units_needed


def power(mean, variance, units):
    return np.mean(interval(np.random.default_rng(0).normal(mean, variance**0.5, (4000, units))).low > 0)


@pytest.mark.parametrize(("units", "trials"), [(30, 1), (45, 2), (100, 5)])
def test_the_provable_gain_is_proved_about_four_times_in_five(units, trials):
    rng, shape = np.random.default_rng(0), (4000, units)
    before = np.clip((rng.random(shape) - 0.3) / 0.35, 0, 1)
    gain = provable_gain(units, 2 * np.mean(before * (1 - before)) / trials)
    after = np.where(rng.random(shape) < gain / (1 - before.mean()), 1, before)
    differences = (rng.binomial(trials, after) - rng.binomial(trials, before)) / trials
    assert np.mean(interval(differences).low > 0) == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("mean", "variance"), [(0.05, 0.1), (0.2, 0.25), (0.1, 0.02)])
def test_the_units_needed_give_about_80_percent_power(mean, variance):
    assert power(mean, variance, units_needed(mean, variance, error_rate())) == pytest.approx(0.8, abs=0.06)


def test_the_trials_needed_give_about_80_percent_power():
    trials = trials_needed(0.1, variance=0.22, noise=0.2, units=50, trials=2, error=error_rate())
    assert power(0.1, 0.02 + 0.2 * 2 / trials, 50) == pytest.approx(0.8, abs=0.04)


def test_nothing_settles_no_difference_and_trials_cannot_stand_in_for_tasks():
    assert units_needed(0, 0.1, error_rate()) is None
    assert trials_needed(0.1, variance=0.2, noise=0.02, units=30, trials=2, error=error_rate()) is None
