"""Keeps results on disk: the source of truth, from which verdicts, reports and MLflow runs derive.

In: planned runs, tasks' outcomes and cells' results. Out: stored runs, and the current rows of each board.
It may import backtest and the steps before it.
"""
