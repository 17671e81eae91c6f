from unittest import mock

import numpy as np
import pytest
from arch.bootstrap import MCS
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from coinbench.judge import bootstrap, power, significance
from coinbench.plugins.losses import LOSSES


def by_the_formulas(difference, step, lags):
    """Diebold and Mariano 1995 with Bartlett's weights, and the correction of Harvey, Leybourne and Newbold 1997."""
    n, centred = len(difference), difference - difference.mean()
    covariances = [sum(centred[t] * centred[t - lag] for t in range(lag, n)) / n for lag in range(lags + 1)]
    variance = covariances[0] + 2 * sum((1 - lag / (lags + 1)) * covariances[lag] for lag in range(1, lags + 1))
    statistic = difference.mean() / np.sqrt(variance / n) * np.sqrt((n + 1 - 2 * step + step * (step - 1) / n) / n)
    return 2 * stats.t.sf(abs(statistic), min(n - 1, 1.5 * n / (3 * step - 2)))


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
    expected = dm_test(actual, one, 0.7 * other, h=step, variance_estimator="bartlett")[0]
    found = significance.diebold_mariano((actual - one) ** 2, (actual - 0.7 * other) ** 2, step)
    assert found.mean / found.standard_error == pytest.approx(expected, rel=1e-5)


def test_holm_multiplies_the_sorted_p_values_and_skips_undefined_ones():
    corrected = significance.holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected, [0.03, 0.06, np.nan, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
@settings(max_examples=8)
def test_holm_agrees_with_statsmodels(p_values):
    # statsmodels collects the garbage at each call, which takes seconds once torch is loaded.
    with mock.patch("gc.collect"):
        expected = multipletests(p_values, method="holm")[1]
    np.testing.assert_allclose(significance.holm(np.array(p_values)), expected)


@pytest.mark.parametrize("targets", [452, 1945])
def test_an_effect_of_the_detectable_size_is_found_at_least_four_times_in_five_by_one_who_knows_it(targets):
    gain = power.ACCURACY.detectable_gain(targets, 1, 21)
    known, noise = np.random.default_rng(0).normal(size=(2, 300, targets))
    actual = known * np.sqrt((1 - gain) ** -2 - 1) + noise
    p_values = [significance.diebold_mariano(*losses, 1).p_value for losses in zip(noise**2, actual**2, strict=True)]
    assert 0.8 < np.mean(np.array(p_values) < 0.05 / 21) < 0.93
    assert gain == pytest.approx({452: 0.062, 1945: 0.016}[targets], rel=0.15)


def test_the_bootstrap_allows_for_overlap():
    overlapping = np.convolve(np.random.default_rng(0).normal(size=4004), np.ones(5), "valid")
    true_error = 5 / np.sqrt(len(overlapping))
    assert bootstrap.resampled_means(overlapping[:, None], 5).std() == pytest.approx(true_error, rel=0.2)


def confidence_set(losses):
    return bootstrap.confidence_set(losses.mean(axis=0), bootstrap.resampled_means(losses, 1)).tolist()


def test_the_confidence_set_keeps_equals_and_drops_the_clearly_worse():
    good, also_good, bad = np.random.default_rng(0).chisquare(1, (3, 500)) * [[1], [1], [2]]
    assert confidence_set(np.column_stack([good, bad, also_good, good])) == [1, 0, 1, 1]


@given(seed=st.integers(0, 999), rows=st.integers(2, 7))
@settings(max_examples=10)
def test_the_confidence_set_is_that_of_archs_range_statistic(seed, rows):
    losses = np.random.default_rng(seed).chisquare(1, (200, rows)) * np.linspace(1, 1.6, rows)
    theirs = MCS(losses, 0.1, 1000, significance.lags(200, 1) + 1, method="R", seed=0)
    theirs.compute()
    assert np.flatnonzero(confidence_set(losses)).tolist() == sorted(theirs.included)


@pytest.mark.parametrize(("share", "is_missed"), [(0.0, True), (0.05, False), (0.06, False), (0.11, True)])
def test_a_tail_is_tested_against_its_promise(share, is_missed):
    breaches = np.random.default_rng(0).permutation(np.arange(500) < share * 500).astype(float)
    assert (significance.breach_p_value(breaches, 0.05, 1) < 0.05) == is_missed


def test_calling_every_move_up_in_a_rising_market_is_no_skill_at_direction():
    actual = np.random.default_rng(0).normal(0.5, 1, 300)
    assert np.isnan(significance.direction_p_value(actual, np.ones(300), 1))
    assert significance.direction_p_value(actual, actual, 1) < 1e-9
    assert significance.direction_p_value(actual, -actual, 1) > 0.99


@given(seed=st.integers(0, 999), loss=st.sampled_from(list(LOSSES.values())))
def test_the_loss_by_chance_is_the_mean_against_every_return_of_either_sign(seed, loss):
    actual, point, *quantiles = np.random.default_rng(seed).normal(size=(13, 20))
    forecasts = point, np.transpose(quantiles)
    each = [loss.by_target(*forecasts, np.full(20, outcome)) for outcome in (*actual, *-actual)]
    np.testing.assert_allclose(loss.by_chance(*forecasts, actual), np.mean(each, axis=0))
