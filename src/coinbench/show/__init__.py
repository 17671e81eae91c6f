"""Presents results to people.

In: a stored run. Out: `Results`, sentences, tables, figures, the report, and a run's progress.
It may import judge and the steps before it.
"""
