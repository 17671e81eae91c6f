import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import coinbench
from coinbench import InputError, Scorer, register, score_posts
from coinbench.data.align import fill_gaps, join_posts
from coinbench.plugins import registry
from coinbench.read import table
from coinbench.read.formats import json as json_format
from coinbench.sentiment import scoring
from helpers import ROOT, evaluate_suite, market, plan, skill, write_coin, write_suite

GOOD, BAD = "what a great and happy day", "this is a terrible awful loss"
HOUR = pd.Timedelta(hours=1)


def write_posts(posts, name="posts.jsonl"):
    Path(name).write_text("".join(json.dumps({"created_at": time, "text": text}) + "\n" for time, text in posts))
    return name


def counts(source, **keys):
    return {f"{day:%Y-%m-%d}": count for day, count in score_posts(source, **keys)["posts"].items()}


@pytest.mark.parametrize(
    ("time", "day"),
    [
        ("2024-01-01T23:59:59Z", 1),
        ("2024-01-01T23:59:59.9999999Z", 1),
        ("2024-01-02T00:00:00Z", 2),
        ("2024-01-01T20:00-05:00", 2),
        ("2024-01-01 18:59:59 EST", 1),
        ("2024-01-02 05:29:59+05:30", 1),
        ("2024-01-02 00:30:00+01", 1),
        ("Mon Jan 01 19:00:00 -0500 2024", 2),
        ("Tue, 02 Jan 2024 00:59:00 +0100", 1),
        ("Tue Jan 02 2024 00:30:00 GMT+0100 (Central European Standard Time)", 1),
        ("January 1, 2024 at 11:59 PM", 1),
        (1704153599, 1),
        ("1704153600.0", 2),
    ],
)
def test_a_post_around_midnight_lands_in_its_utc_day(time, day):
    assert counts(write_posts([(time, GOOD)])) == {f"2024-01-0{day}": 1}


def test_an_ambiguous_zone_takes_its_meaning_from_the_setting():
    posts = write_posts([("2024-07-02 03:00:00 IST", GOOD)])
    assert counts(posts, timezone="Asia/Kolkata") == {"2024-07-01": 1}
    assert counts(posts, timezone="Europe/Dublin") == {"2024-07-02": 1}
    with pytest.raises(InputError, match="'IST' is not used in Asia/Tokyo"):
        counts(posts, timezone="Asia/Tokyo")


def by_bar(times, scores, bars=12, delay=0 * HOUR):
    grid = pd.date_range("2024-01-01", periods=bars, freq="12h", tz="UTC")
    posts = pd.DataFrame({"time": grid[0] + pd.to_timedelta(times, "min"), "score": scores, "side": np.sign(scores)})
    history = fill_gaps(pd.DataFrame({"close": 1.0}, grid), 12 * HOUR, "")
    return join_posts(history, history.bars.index + 12 * HOUR, posts, delay, None, None)


def test_a_bar_sums_up_its_own_posts_and_an_empty_one_carries_them_for_three_days():
    bars = by_bar([720, 730, 800, 1439], [0.5, 0.25, -0.25, 0.0]).fillna(-9).to_numpy().tolist()
    assert bars == [[-9] * 4, [4, 0.125, 0.5, 0.25], *[[0, 0.125, 0.5, 0.25]] * 6, *[[-9] * 4] * 4]
    assert by_bar([700], [1.0], delay=HOUR)["posts"].fillna(-9).tolist()[:2] == [-9, 1]


@given(
    posts=st.lists(st.tuples(st.integers(-700, 9000), st.sampled_from([-1, -0.5, 0, 0.25, 1.0])), min_size=1),
    later_by=st.integers(1, 3000),
)
def test_moving_a_post_later_never_changes_an_earlier_bar(posts, later_by):
    times, scores = map(list, zip(*posts, strict=True))
    own_bar = max(times[0] // 720, 0)
    before, after = by_bar(times, scores), by_bar([times[0] + later_by, *times[1:]], scores)
    pd.testing.assert_frame_equal(before[:own_bar], after[:own_bar])


def test_a_post_with_only_a_date_is_known_when_that_day_ends():
    hours = pd.date_range("2024-01-01", periods=100, freq="h")
    pd.DataFrame({"close": 1.0}, hours).to_csv("hours.csv")
    Path("hours.toml").write_text(
        f'prices = "hours.csv"\n[sentiment.a]\nposts = "{write_posts([("2024-01-02", GOOD)])}"'
    )
    sentiment = plan(write_suite(["hours.toml"], forecasters=[]))["hours", "naive", "none"].dataset.feeds["a"].table
    assert sentiment.first_valid_index() == pd.Timestamp("2024-01-02 23:00", tz="UTC")


@pytest.mark.slow
@pytest.mark.parametrize("interval", ["1h", "4h"])
def test_an_hourly_series_that_mirrors_the_same_hours_return_gives_no_skill(interval):
    close = market(days=6000, volatility=0.005)[0]["close"].set_axis(
        pd.date_range("2023-01-01", periods=6000, freq="h")
    )
    close.to_csv("hours.csv", index_label="time")
    np.log(close).diff().rename("mirror").to_csv("mirror.csv", index_label="time")
    Path("hours.toml").write_text(f'prices = "hours.csv"\ninterval = "{interval}"\nsentiment.a.series = "mirror.csv"')
    results = evaluate_suite(write_suite(["hours.toml"], forecasters=["ridge", "arima"]))
    assert [abs(skill(result)) < 0.02 for result in results.values()] == [True] * 5


def test_what_was_read_dropped_cut_and_scored_zero_is_reported(capsys):
    noon = "2024-01-01T12:00:00Z"
    texts = [GOOD, GOOD, None, "[deleted]", " [removed] ", "so good", "to the moon we go, bullish", "good " * 100_000]
    posts = write_posts([*((noon, text) for text in texts), ("2024-01-01T13:00:00Z", GOOD), (None, GOOD)])
    assert counts(posts, scorer="textblob") == {"2024-01-01": 4}
    assert capsys.readouterr().err.splitlines()[-1] == (
        "posts.jsonl with textblob: read 10 posts; dropped 1 (broken row or no time), 3 (no text, or deleted), "
        "1 (repeated), 1 (too short, or refused by the scorer); scored 4 (25.0% as zero, 1 cut short)"
    )


def test_emoji_count_toward_the_cut():
    seen = []

    @register("spy")
    class Spy(Scorer):
        def score(self, text):
            seen.append(text)
            return 0

    score_posts(write_posts([(1704067201, "🚀" * 4000), (1704067202, "half an emoji \ud83d")]), scorer="spy")
    assert seen == ["🚀" * 500, "half an emoji"]


@pytest.mark.parametrize("month", ["2024-02", "02/2024", "Feb-24", "February 2024"])
def test_a_post_with_only_a_month_is_known_when_that_month_ends(month):
    assert score_posts(write_posts([(month, GOOD)])).index.strftime("%Y-%m-%d").tolist() == ["2024-02-29"]


def test_the_recipes_clean_as_the_papers_describe():
    vader, textblob = registry.scorers()["vader"], registry.scorers()["textblob"]
    post = "RT @great_user: it isn't an AMAZING day &amp; #win 🚀 https://example.com/happy 100%"
    assert textblob().cleaned(post) == "not amazing day"
    assert textblob(stop_words="drop", stem=True).cleaned(post) == "amaz day"
    assert textblob().score(post) < 0 == textblob(stop_words="drop", stem=True).score(post)
    assert vader().score("@great https://example.com/happy") == 0
    posts = ["this coin 😁", "this coin :("]
    assert list(map(vader().score, posts)) == pytest.approx([0.46, -0.44], abs=0.005)
    assert list(map(vader(strip_symbols=True).score, posts)) == [0, 0]
    assert vader().score("it isn\u2019t good") < 0
    assert [vader(classes=True).score(text) for text in (GOOD, "a day", BAD)] == [1, 0, -1]


def test_most_liked_takes_each_days_top_posts():
    posts = pd.DataFrame({"time": [1704070000, 1704070001, 1704070002], "text": [GOOD, BAD, BAD], "likes": [9, 1, 2]})
    assert score_posts(posts, most_liked=2).iloc[0][["posts", "positive", "negative"]].tolist() == [3, 0.5, 0.5]
    with pytest.raises(InputError, match="needs a column of likes"):
        score_posts(posts.drop(columns="likes"), most_liked=2)


def test_every_layout_and_container_gives_the_same_days():
    posts = [{"id": "1", "created_at": "2024-01-01T10:00:00Z", "text": f'{GOOD},\n"truly"'}]
    posts += [{"id": "2", "created_at": "2024-01-02T10:00:00Z", "text": BAD}]
    frame = pd.DataFrame(posts)
    frame.to_csv("a.csv.gz", sep=";")
    frame.rename(columns={"text": "Tweet", "created_at": "Date"}).to_csv("a.tsv", sep="\t")
    frame.to_parquet("a.parquet")
    frame.to_json("a.json", orient="records", indent=2)
    frame.to_json("a.ndjson.zst", orient="records", lines=True)
    pages = [{"data": [post], "includes": {"tweets": posts}, "meta": {}} for post in posts] + [{"meta": {}}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, pages)))
    Path("folder/deeper").mkdir(parents=True)
    frame.to_csv("folder/both.csv")
    frame[1:].to_json("folder/deeper/again.json", orient="records")
    Path("folder/empty.json").touch()
    Path("folder/README.md").write_text("about")

    expected = score_posts(frame)
    assert expected[["positive", "negative"]].to_numpy().tolist() == [[1, 0], [0, 1]]
    for source in [*Path().glob("a.*"), "folder"]:
        pd.testing.assert_frame_equal(score_posts(source), expected)


def test_a_reddit_submission_is_its_title_and_whatever_is_left_of_its_body():
    rows = [{"created_utc": 1704070000, "created": 1, "title": GOOD, "selftext": "[removed]"}]
    rows += [{"created_utc": "1704170000", "title": "a day", "selftext": BAD}]
    assert np.sign(score_posts(pd.DataFrame(rows))["score"]).tolist() == [1, -1]


@pytest.mark.slow
def test_a_large_file_is_read_in_pieces_and_scored_by_workers_to_the_same_result(monkeypatch):
    times = pd.date_range("2024-01-01 01:00", periods=300, freq="2h").strftime("%d/%m/%Y %H:%M")
    Path("posts.json").write_text(
        json.dumps([{"date": t, "text": (GOOD, BAD)[at % 3 == 0]} for at, t in enumerate(times)], indent=1)
    )
    whole = score_posts("posts.json")
    monkeypatch.setenv("COINBENCH_CACHE", "another")
    monkeypatch.setattr(json_format, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(json_format, "CHUNK_ROWS", 40)
    monkeypatch.setattr(table, "CHUNK_ROWS", 40)
    monkeypatch.setattr(scoring, "BATCH_POSTS", 7)

    # The first chunks cannot tell day from month; a later one can.
    pd.testing.assert_frame_equal(score_posts("posts.json", jobs=2), whole)
    assert whole["posts"].tolist() == [12] * 25


def test_the_guides_local_scorer_runs_in_workers():
    [source] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "sentiment.md").read_text(encoding="utf-8"), re.S)
    Path("forecasters").mkdir()
    Path("forecasters/slang.py").write_text(source)
    posts = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=5001, freq="s"), "text": "so bullish"})
    assert score_posts(posts, scorer="slang", jobs=2).iloc[0].tolist() == [5001, 0.5, 1, 0]


def test_scores_are_cached_by_content_and_recipe(capsys):
    def scores_again(name, **keys):
        score_posts(name, **keys)
        return "Scoring" in capsys.readouterr().err

    posts = [(1704070000, GOOD)]
    assert scores_again(write_posts(posts))
    assert not scores_again(write_posts(posts, "copy.jsonl"))
    assert scores_again("copy.jsonl", options={"clean": False})
    assert scores_again(write_posts([(1704070000, BAD)]))
    for cached in Path("cache/scores").iterdir():
        cached.write_bytes(b"damaged")
    assert scores_again("copy.jsonl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "posts.csv: empty"),
        ("date,words\n2024-01-01,SECRET", "posts.csv: no text column among 'date', 'words'"),
        ("user,text\nSECRET,SECRET", "posts.csv: no time column"),
        ("SECRET,SECRET here\nSECRET,SECRET there", "posts.csv: no header names a text column"),
        ("date,text\nSECRET,SECRET", "posts.csv, line 2, column 'date': the value is not a date"),
        ("date,text\n2024-01-01,SECRET,SECRET", "posts.csv, line 2: 3 cells where 2 are expected"),
        ("date,text\n2024-01-01,[deleted]", "none of the 1 post can be scored"),
        ('{"date": 1704070000, "text": "SECRET"}\n{"text": SECRET}\n', "posts.csv, line 2: not valid JSON"),
    ],
)
def test_a_faulty_file_is_refused_without_quoting_a_post(text, message):
    Path("posts.csv").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        score_posts("posts.csv")
    assert "SECRET" not in str(raised.value)


def test_a_fault_in_a_folder_names_its_own_file():
    Path("folder").mkdir()
    write_posts([(1704070000, GOOD)], "folder/1.jsonl")
    write_posts([(1704070000, GOOD), ("2024-01-01 10:00 BST", GOOD)], "folder/2.jsonl")
    with pytest.raises(InputError, match=r"2\.jsonl, record 2, column 'created_at': the zone 'BST'"):
        score_posts("folder")


def test_a_scorer_that_raises_does_not_quote_the_post():
    register("numeric")(type("Numeric", (Scorer,), {"score": lambda self, text: float(text)}))
    with pytest.raises(InputError, match=r"Numeric failed on a post: ValueError \(test_posts.py, line \d+\)$"):
        score_posts(write_posts([(1704070000, "SECRET")]), scorer="numeric")


def test_posts_that_do_not_overlap_the_prices_are_refused():
    write_coin("coin", market()[0])
    with pytest.raises(InputError, match=r"^posts.jsonl: the posts run from 2017-07-14 02:40 .* do not overlap"):
        coinbench.run(prices="coin.csv", posts=write_posts([(1500000000, GOOD)]))


@pytest.mark.slow
def test_a_run_finds_the_effect_in_raw_posts_and_keeps_no_text_or_name(capfd):
    bars, scores = market(days=400, correlation=0.8)
    texts = [f"SECRET {GOOD if score > 0 else BAD}" for score in scores["score"]]
    posts = pd.DataFrame({"time": scores.index + 20 * HOUR, "text": texts, "username": "SECRET"})

    results = coinbench.run(prices=bars, posts=posts, scorer="vader,textblob", forecasters="ridge", trials=0, seeds=1)

    skills = results.leaderboard.query("forecaster == 'ridge'").set_index("sentiment")["skill"]
    assert min(skills["vader"], skills["textblob"]) > 0.1 > skills["none"]
    assert "SECRET" not in "".join(capfd.readouterr())
    assert not any(b"SECRET" in path.read_bytes() for path in Path().rglob("*") if path.is_file())


@given(
    words=st.lists(
        st.sampled_from(
            ["not", "very", "really", "good", "BAD!", "isn't", "a", ":)", "xD", "x", "d", "o_O", "#up", "é"]
        )
        | st.text(max_size=6),
        max_size=12,
    )
)
def test_a_cleaned_post_scores_as_through_textblobs_own_front_door(words):
    import textblob

    scorer, text = registry.scorers()["textblob"](min_words=0, stop_words="keep"), " ".join(words)
    assert scorer.score(text) == textblob.TextBlob(scorer.cleaned(text)).sentiment.polarity
