"""Puts a dataset together from its file: downloads, reads, aligns and audits it.

In: a dataset file, or the flags that stand for one. Out: a `Dataset`, whose rows hold only what was known by
the close of each.
It may import sentiment and the steps before it.
"""
