import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinbench import InputError
from coinbench.base.intervals import DAY
from coinbench.data.align import fill_gaps, join_series

HOUR = pd.Timedelta(hours=1)


def stamped(values, step, column="score"):
    return pd.DataFrame(
        {column: values}, pd.date_range("2024-01-01", periods=len(values), freq=step, tz="UTC"), dtype=float
    )


def joined(bars, interval, rows, period, delay=0 * HOUR, max_age=None):
    history = fill_gaps(stamped([1] * bars, interval, "close"), interval, "coin")
    return (
        join_series(
            history, history.bars.index + interval, rows.dropna(), rows.index.to_series() + period, delay, max_age
        )["score"]
        .fillna(-1)
        .tolist()
    )


def test_a_gap_is_filled_forward_and_marked():
    history = fill_gaps(stamped([3, np.nan, 100], DAY, "close").dropna(), DAY, "coin")
    assert history.bars["close"].tolist() == [3, 3, 100]
    assert history.observed.tolist() == [True, False, True]


def test_a_stray_date_cannot_blow_up_the_grid():
    bars = pd.DataFrame({"close": 1.0}, pd.to_datetime(["1970-01-01", "2024-01-01"], utc=True))
    with pytest.raises(InputError, match="over 10,000,000 bars of 1m"):
        fill_gaps(bars, pd.Timedelta(minutes=1), "coin")


def test_a_days_value_first_joins_the_bar_that_closes_at_the_end_of_that_day():
    assert joined(2, DAY, stamped([1, 2], DAY), DAY) == [1, 2]
    assert joined(8, 6 * HOUR, stamped([1, 2], DAY), DAY) == [-1, -1, -1, 1, 1, 1, 1, 2]


def test_a_delay_holds_a_value_back():
    assert joined(3, DAY, stamped([1, 2, 3], DAY), DAY, delay=2 * HOUR) == [-1, 1, 2]


def test_finer_rows_are_averaged_within_their_bar():
    assert joined(2, DAY, stamped([1, 3, 10, 20], 12 * HOUR), 12 * HOUR) == [2, 15]


def test_a_value_is_carried_for_three_days_or_two_periods_and_is_then_missing():
    assert joined(6, DAY, stamped([7], DAY), DAY) == [7, 7, 7, 7, -1, -1]
    assert joined(6, DAY, stamped([7], DAY), DAY, max_age=DAY) == [7, 7, -1, -1, -1, -1]
    assert joined(23, DAY, stamped([7], 7 * DAY), 7 * DAY) == [-1] * 6 + [7] * 15 + [-1] * 2


def test_a_months_value_is_known_when_the_month_ends():
    month = pd.DateOffset(months=1)
    assert joined(61, DAY, stamped([1, 2], month), month) == [-1] * 30 + [1] * 29 + [2] * 2


@given(
    bar_hours=st.sampled_from([1, 3, 24]),
    row_hours=st.sampled_from([1, 5, 24, 168]),
    delay_hours=st.integers(0, 30),
    changed=st.integers(0, 19),
)
def test_a_row_never_reaches_a_bar_that_closed_before_it_was_known(bar_hours, row_hours, delay_hours, changed):
    rows = stamped(range(20), row_hours * HOUR)
    other = rows.copy()
    other.iloc[changed:] += 100

    before, after = (joined(60, bar_hours * HOUR, r, row_hours * HOUR, delay_hours * HOUR) for r in (rows, other))

    known_at = (changed + 1) * row_hours + delay_hours
    first_bar = -(-known_at // bar_hours) - 1
    assert before[:first_bar] == after[:first_bar]
    assert first_bar >= 60 or before[first_bar] != after[first_bar]
