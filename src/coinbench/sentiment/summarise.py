"""Sums scored posts up for each bar."""

import pandas as pd

COLUMNS = ["posts", "score", "positive", "negative"]


def summarise(posts: pd.DataFrame, bar_of_post: pd.Index, most_liked: int | None = None) -> pd.DataFrame:
    """For each bar that has posts: their number, their mean score, and the positive and negative shares."""
    posts = posts.assign(time=bar_of_post, positive=posts["side"] > 0, negative=posts["side"] < 0)
    counts = posts.groupby("time").size().rename("posts")
    if most_liked is not None:
        posts = posts.sort_values("engagement", ascending=False, kind="stable").groupby("time").head(most_liked)
    return counts.to_frame().join(posts.groupby("time")[COLUMNS[1:]].mean())
