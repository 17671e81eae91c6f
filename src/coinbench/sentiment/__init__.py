"""Turns posts into sentiment: scores them, and sums the scores up for each bar."""
