import json
from pathlib import Path

import pandas as pd
import pytest

from coinbench import InputError, score_posts
from coinbench.read.posts import BROKEN, PostOptions, read_posts
from coinbench.read.stamped import ReadLog

NOON = "2024-01-01T12:00:00Z"


def read(source, log=None, **keys):
    if isinstance(source, str):
        Path("posts.txt").write_text(source)
        source = Path("posts.txt")
    return pd.concat(read_posts([source], PostOptions(**keys), log or ReadLog()))


def times(source, **keys):
    return read(source, **keys)["time"].dt.strftime("%d %H:%M").tolist()


@pytest.mark.parametrize(
    "text",
    [
        "date,time,timezone,tweet\n2024-01-01,22:30:00,-0500,a",
        "created_at,date,time,timezone,tweet\n2024-01-01 22:30:00 Eastern Standard Time,2024-01-01,22:30:00,-500,a",
        "Date (PST),Text\n2024-01-01 19:30,a",
        "Date,Time,Text\n2024-01-01,10:30 PM EST,a",
        '{"date": "2024-01-01T22:30:00", "date_unixtime": "1704166200", "text": "a"}',
    ],
)
def test_a_zone_that_the_file_states_is_used(text):
    assert times(text) == ["02 03:30"]


def test_a_stated_zone_that_is_unclear_is_asked_for():
    for text in ("Date (IST),text\n2024-01-01 10:00,a", "date,tz,text\n2024-01-01 10:00,New Delhi,a"):
        with pytest.raises(InputError) as raised:
            read(text)
        assert raised.value.key == "timezone"
        assert times(text, timezone="Asia/Kolkata") == ["01 04:30"]


def test_local_midnights_are_dates_and_count_from_the_end_of_their_day():
    posts = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=2, tz="America/New_York"), "text": "a"})
    assert times(posts) == times(posts.to_csv()) == ["02 04:59", "03 04:59"]


def test_a_typed_midnight_among_clock_times_may_be_a_date():
    posts = pd.DataFrame({"date": pd.to_datetime(["2024-01-01 00:00", "2024-01-02 10:00"]), "text": "a"})
    posts.to_excel("posts.xlsx")
    assert times(posts) == times(Path("posts.xlsx")) == ["01 23:59", "02 10:00"]
    assert times(posts.to_csv()) == ["01 00:00", "02 10:00"]


@pytest.mark.parametrize(("account", "post"), [("created", "date"), ("created_at", "tweet_created_at")])
def test_two_time_columns_that_disagree_are_asked_about(account, post):
    text = f"{account},{post},text\n2024-01-01 01:00,2024-01-03 10:00,a"
    with pytest.raises(InputError, match="hold different times") as raised:
        read(text)
    assert raised.value.key == "time_column"
    assert times(text, time_column=post) == ["03 10:00"]


@pytest.mark.parametrize(
    ("record", "text"),
    [
        ({"date": NOON, "text": "cut…", "extended_tweet": {"full_text": "whole"}}, "whole"),
        ({"date": NOON, "title": "title", "description": "body", "content": None}, "title\nbody"),
        ({"date": NOON, "text": "post", "description": "bio", "user_description": "bio"}, "post"),
        ({"date": NOON, "text": ["a ", {"type": "bold", "text": "post"}]}, "a post"),
        ({"kind": "Listing", "data": {"children": [{"kind": "t3", "data": {"date": NOON, "title": "post"}}]}}, "post"),
        ([{"tweet": {"created_at": NOON, "full_text": "post"}}], "post"),
    ],
)
def test_a_posts_whole_text_is_found(record, text):
    assert read(json.dumps(record))["text"].tolist() == [text]


def test_likes_as_people_write_them():
    posts = pd.DataFrame({"date": NOON, "text": "a", "likes": ["1,200", "1.200", "1.2K", "1200.0"]})
    assert read(posts)["engagement"].tolist() == [1200] * 4


@pytest.mark.parametrize(
    "text",
    [
        "Mon Jan 01 10:00:00 +0000 2024,SECRET,SECRET text\nMon Jan 01 11:00:00 +0000 2024,SECRET,Time",
        "Mon Jan 01 10:00:00 +0000 2024,SECRET,Date,text\nMon Jan 01 11:00:00 +0000 2024,SECRET,SECRET,x",
        "1 Jan 2024,SECRET,time (to sell SECRET)\n2 Jan 2024,SECRET,SECRET",
        "date,text\n2024-01-02 10:00 secre,SECRET",
    ],
)
def test_no_post_or_name_is_taken_for_a_header_or_a_zone(text):
    with pytest.raises(InputError) as raised:
        read(text)
    assert "SECRE" not in str(raised.value).upper()


@pytest.mark.parametrize("bad", ["null", '{"date": "2024-01-01T12:00:00Z", "te', '{"date":', "not JSON"])
@pytest.mark.parametrize("at", [50, 100])
def test_a_bad_json_line_is_counted(bad, at):
    lines, log = [json.dumps({"date": NOON, "text": "a"})] * 100, ReadLog()
    assert len(read("\n".join([*lines[:at], bad, *lines[at:]]), log)) == 100
    assert log.dropped == {BROKEN: 1}


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("texts", [['"HODL" he said', "b", "c"], ['"open', "b", 'shut"'], ['"open', "b", "c"]])
def test_a_stray_quote_leaves_each_post_on_its_own_day(separator, texts):
    rows = [f"2024-01-0{day} 10:00{separator}{text}\n" for day, text in enumerate(texts, start=1)]
    posts = read(f"date{separator}text\n" + "".join(rows))
    assert posts["time"].dt.day.tolist() == [1, 2, 3]
    assert posts["text"].str.replace('"', "").tolist() == [text.replace('"', "") for text in texts]


def test_days_follow_the_delay_and_the_columns():
    days = score_posts(pd.DataFrame({"date": [NOON], "text": "a"}), delay="12h", columns=["posts"])
    assert days.to_dict() == {"posts": {pd.Timestamp("2024-01-02", tz="UTC"): 1}}
