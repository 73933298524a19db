import numpy as np
import pytest

from lorimer.stats.paired import interval
from lorimer.stats.sequential import error_after, futile


@pytest.mark.parametrize("most", [1, 2, 3, 10])
def test_all_looks_together_keep_93_percent_coverage(most):
    assert error_after(most, most) == 0.025
    assert 2 * sum(error_after(trials, most) for trials in range(1, most + 1)) <= 0.07 + 1e-12


@pytest.mark.parametrize("gain", [0.0, 0.03, 0.06])
def test_a_test_called_futile_would_rarely_have_proved_the_gain(gain):
    trials = np.random.default_rng(0).normal(gain, 0.35, (3, 4000, 100))
    variance = trials[0].var(axis=-1, ddof=1)
    stopped = futile(trials[0].mean(axis=-1), variance, variance, units=100, done=1 / 3)
    proved = interval(trials.mean(axis=0)).low > 0
    assert stopped.any()
    assert np.mean(stopped & proved) < 0.04


def test_with_no_noise_left_only_the_present_lead_counts():
    assert futile([0.06, 0.07], variance=0.1, noise=0, units=100, done=0.5).tolist() == [True, False]
