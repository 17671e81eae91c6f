"""Says what the stored forecasts show: metrics, tests and verdicts.

In: a board's rows. Out: the leaderboard, as a DataFrame.
It may import store and the steps before it.
"""
