"""Reads users' files as they really are.

In: files, folders and DataFrames. Out: bars, series and posts, with times in UTC.
It may import base and plugins.
"""
