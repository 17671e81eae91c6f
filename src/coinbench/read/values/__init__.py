"""Knows the spellings of numbers, dates, times and zones.

In: raw cells. Out: floats and UTC times.
It may import base, and read's options, names and table.
"""
