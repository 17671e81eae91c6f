"""Scores posts.

In: posts and a scorer. Out: a cached score for each post, and their summary by bar.
It may import read and the steps before it.
"""
