import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinbench.show import wording


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [(-0.002, -0.00004, "-0.20 to -0.00"), (-0.02, -0.0004, "-2.0 to -0.0"), (-1e-16, 0.3, "+0 to +30"), (0, 0, "")],
)
def test_an_interval_keeps_the_true_sign_of_each_bound(low, high, text):
    assert wording.interval(low, high) == text


def test_a_tiny_share_keeps_its_sign_but_rounding_has_none():
    assert list(map(wording.percent, [-0.00004, 0.00004, -1e-16])) == ["-0.00%", "+0.00%", "+0.00%"]


@given(st.floats(-1, 5))
def test_a_bound_is_never_rounded_down(share):
    assert max(share, 0) - 1e-12 <= float(wording.at_most(share)[:-1]) / 100 <= max(share, 0) + 0.001 + 1e-12
