import json

import pandas as pd
import pytest

import coinbench
from coinbench.base.settings import named_files
from coinbench.data.spec import find_dataset
from coinbench.judge.returns import score
from helpers import evaluate_suite, plan, write_coin, write_suite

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
    forecasts = evaluate_suite(write_suite([dataset], forecasters=[], test=test))[dataset, "naive", "none"].period(
        "test"
    )
    assert forecasts["target"][0] == pd.Timestamp(first_target, tz="UTC")
    assert score(forecasts).loc[1, ["targets", "rmse", "mae"]].tolist() == pytest.approx([targets, rmse, mae], abs=5e-5)


def test_naive_equals_the_reference_on_investing_com():
    bars = coinbench.read_prices("btc-investing", end="2022-01-06")
    forecasts = evaluate_suite(write_suite([write_coin("coin", bars)], forecasters=[]))["coin", "naive", "none"].period(
        "test"
    )
    assert forecasts["target"][0] == pd.Timestamp("2021-10-24", tz="UTC")
    assert score(forecasts).loc[1, ["targets", "rmse", "mae"]].tolist() == pytest.approx([75, 1758.2887, 1332.1227])


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in named_files("datasets") if name != "btc-tweets"])
def test_each_catalog_entry_is_credited_and_its_sentiment_covers_it(name):
    cells = plan(write_suite([name], forecasters=["ridge"]))
    spec = find_dataset(name).spec
    assert len(cells) > 2
    assert not any(cell.skipped for cell in cells.values())
    assert spec.simulate or (spec.source and spec.terms and spec.weaknesses)


def test_every_sample_of_prices_reads_as_listed(shared):
    for sample in pd.read_csv(shared / "formats/prices.tsv", sep="\t").itertuples():
        bars = coinbench.read_prices(shared / "formats/prices" / sample.file)
        found = len(bars), bars.index[0], bars["close"].iloc[0]
        assert found == (sample.rows, pd.Timestamp(sample.first_bar_open), sample.first_close), sample.file


def test_every_sample_of_posts_reads_as_listed(shared, capsys):
    undecided = {
        "cryptop12_day.jsonl": {"timezone": "Asia/Kolkata"},
        "news_cryptonews_semicolon.csv": {"date_order": "dmy"},
    }
    for sample in pd.read_csv(shared / "formats/posts.tsv", sep="\t").itertuples():
        path, setting = shared / "formats/posts" / sample.file, undecided.get(sample.file, {})
        days = coinbench.score_posts(path, **setting)
        assert f"read {sample.records} posts" in capsys.readouterr().err
        assert days["posts"].sum() == sample.records - 4 * (sample.file == "pushshift_comments.ndjson")
        for key in setting:
            with pytest.raises(coinbench.InputError, match=key):
                coinbench.score_posts(path)


def test_with_cleaning_off_scores_equal_the_libraries_own(mirror):
    from textblob import TextBlob
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    files = sorted(mirror.glob("am15h/*/*/tweet/raw/btc/*.json"))[::150]
    texts = [json.loads(line)["tweet"] for file in files for line in file.open(encoding="utf-8")]
    one_a_day = pd.DataFrame({"text": texts, "time": pd.date_range("2000-01-01", periods=len(texts))})
    vader = SentimentIntensityAnalyzer()

    def scores(scorer):
        return coinbench.score_posts(one_a_day, scorer=scorer, options={"clean": False})["score"].tolist()

    assert len(texts) > 1000
    assert scores("vader") == [vader.polarity_scores(text)["compound"] for text in texts]
    assert scores("textblob") == [TextBlob(text).sentiment.polarity for text in texts]


def test_quick_skips_no_cell():
    assert [cell.skipped for cell in plan("quick").values()] == [None] * 46


def test_the_3_hour_datasets_hold_every_bar_of_the_paper():
    cells = plan(write_suite(["btc-3h", "eth-3h"], forecasters=[]))
    assert [cell.history.observed.sum() for cell in cells.values()] == [18_454, 14_200]
