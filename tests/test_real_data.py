import pandas as pd
import pytest

from coinbench.metrics import score
from helpers import evaluate_suite, plan, write_suite

pytestmark = pytest.mark.usefixtures("real_data")


@pytest.mark.parametrize(
    ("dataset", "test", "first_target", "targets", "rmse", "mae"),
    [
        ("btc-daily", "2020-02-01", "2020-02-01", 452, 1106.4777, 604.1728),
        ("eth-daily", "2020-02-01", "2020-02-01", 452, 48.3551, 26.9228),
        ("btc-3h", 0.2, "2020-01-22 15:00", 3691, 410.4616, 209.2837),
    ],
)
def test_naive_equals_the_reference_values(dataset, test, first_target, targets, rmse, mae):
    forecasts = evaluate_suite(write_suite([dataset], forecasters=[], test=test))[dataset, "naive", "none"].forecasts
    assert forecasts["target"][0] == pd.Timestamp(first_target, tz="UTC")
    assert score(forecasts).loc[1, ["targets", "rmse", "mae"]].tolist() == pytest.approx([targets, rmse, mae], abs=5e-5)


def test_quick_skips_no_cell():
    assert [cell.skipped for cell in plan("quick").values()] == [None] * 38


def test_the_3_hour_datasets_hold_every_bar_of_the_paper():
    cells = plan(write_suite(["btc-3h", "eth-3h"], forecasters=[]))
    assert [cell.history.observed.sum() for cell in cells.values()] == [18_454, 14_200]
