"""Looks for look-ahead and other faults in the data, before any forecaster sees it.

In: bars and a feed's columns. Out: the copies of prices, and the causes of `leaked` and `suspect`.
It may import base and plugins.
"""
