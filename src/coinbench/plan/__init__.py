"""Turns a suite into cells, and finds every fault in the input before any training.

In: a suite file and its overrides. Out: `Cell`s, each with its data and its split.
It may import data and the steps before it.
"""
