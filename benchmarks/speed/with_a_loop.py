"""Scores tweets in a loop over VADER and TextBlob, cleaned as coinbench cleans them, and averages each day's."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from textblob import TextBlob
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from coinbench.sentiment import scorers


def tweets(work: dict[str, Any]) -> dict[str, float]:
    vader, for_vader, for_textblob, rows = SentimentIntensityAnalyzer(), scorers.Vader(), scorers.TextBlob(), []
    with Path(work["tweets"]).open(encoding="utf-8") as lines:
        for post in map(json.loads, lines):
            text = post["tweet"]
            is_long = len(text.split()) >= for_textblob.min_words
            polarity = TextBlob(for_textblob.cleaned(text)).sentiment.polarity if is_long else None
            rows.append((post["created_at"][:19], vader.polarity_scores(for_vader.cleaned(text))["compound"], polarity))
    scores = pd.DataFrame(rows, columns=["time", "vader", "textblob"])
    days = pd.to_datetime(scores.pop("time")).dt.tz_localize("Asia/Kolkata").dt.tz_convert("UTC").dt.floor("D")
    return {"quality": float(scores.groupby(days).mean().mean().mean())}


if __name__ == "__main__":
    print(json.dumps(tweets(json.loads(sys.argv[1]))))
