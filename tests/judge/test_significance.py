import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from coinbench.judge import significance


def by_the_formulas(difference, step, lags):
    """Diebold and Mariano 1995 with Bartlett's weights, and the correction of Harvey, Leybourne and Newbold 1997."""
    n, centred = len(difference), difference - difference.mean()
    covariances = [sum(centred[t] * centred[t - lag] for t in range(lag, n)) / n for lag in range(lags + 1)]
    variance = covariances[0] + 2 * sum((1 - lag / (lags + 1)) * covariances[lag] for lag in range(1, lags + 1))
    statistic = difference.mean() / np.sqrt(variance / n) * np.sqrt((n + 1 - 2 * step + step * (step - 1) / n) / n)
    return 2 * stats.t.sf(abs(statistic), n - 1)


@given(
    seed=st.integers(0, 999), step=st.integers(1, 6), targets=st.integers(60, 200), scale=st.sampled_from([1e-9, 1.0])
)
def test_diebold_mariano_agrees_with_the_papers_formulas(seed, step, targets, scale):
    one, other = scale * np.random.default_rng(seed).standard_t(4, (2, targets)) ** 2
    expected = by_the_formulas(one - other, step, significance.lags(targets, step))
    assert significance.diebold_mariano(one, other, step).p_value == pytest.approx(expected)


@pytest.mark.parametrize("step", [1, 5])
def test_diebold_mariano_agrees_with_another_library(step, monkeypatch):
    from dieboldmariano import dm_test

    # That library ends Bartlett's weights at the horizon.
    monkeypatch.setattr(significance, "lags", lambda targets, step: step - 1)
    actual, one, other = np.random.default_rng(step).normal(size=(3, 150))
    expected = dm_test(actual, one, 0.7 * other, h=step, variance_estimator="bartlett")[1]
    found = significance.diebold_mariano((actual - one) ** 2, (actual - 0.7 * other) ** 2, step)
    assert found.p_value == pytest.approx(expected, rel=1e-5)


def test_holm_multiplies_the_sorted_p_values_and_skips_undefined_ones():
    corrected = significance.holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected, [0.03, 0.06, np.nan, 0.06, 0.02])


@pytest.mark.slow
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
@settings(max_examples=8)
def test_holm_agrees_with_statsmodels(p_values):
    np.testing.assert_allclose(significance.holm(np.array(p_values)), multipletests(p_values, method="holm")[1])


def test_the_detectable_difference_is_found_about_four_times_in_five():
    noise = np.random.default_rng(0).normal(size=(400, 300))
    tests = [significance.diebold_mariano(10 + row, np.full(300, 10.0), 1) for row in noise[:20]]
    difference = np.mean([test.detectable(comparisons=4) for test in tests])
    p_values = [significance.diebold_mariano(10 - difference + row, np.full(300, 10.0), 1).p_value for row in noise]
    assert 0.72 < np.mean(np.array(p_values) < 0.05 / 4) < 0.88


def test_the_bootstrap_allows_for_overlap():
    overlapping = np.convolve(np.random.default_rng(0).normal(size=4004), np.ones(5), "valid")
    true_error = 5 / np.sqrt(len(overlapping))
    assert significance.resampled_means(overlapping[:, None], 5).std() == pytest.approx(true_error, rel=0.2)


def test_the_confidence_set_keeps_equals_and_drops_the_clearly_worse():
    good, also_good, bad = np.random.default_rng(0).chisquare(1, (3, 500)) * [[1], [1], [2]]
    assert significance.confidence_set(np.column_stack([good, bad, also_good, good]), 1).tolist() == [1, 0, 1, 1]


def test_calling_every_move_up_in_a_rising_market_is_no_skill_at_direction():
    actual = np.random.default_rng(0).normal(0.5, 1, 300)
    assert np.isnan(significance.direction_p_value(actual, np.ones(300), 1))
    assert significance.direction_p_value(actual, actual, 1) < 1e-9
    assert significance.direction_p_value(actual, -actual, 1) > 0.99
