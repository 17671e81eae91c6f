"""Runs the cells' tasks side by side, on this machine or on Dask.

In: cells, and a journal of finished tasks. Out: each cell's result, as soon as it is known.
It may import backtest and the steps before it.
"""
