"""Knows the layouts of files: CSV, JSON, Parquet, spreadsheets and their compressions.

In: a path or a DataFrame. Out: a `Table` of raw cells, each of which knows its place in the file.
It may import base, and read's options, names, table and values.
"""
