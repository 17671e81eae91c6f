"""Uses a benchmarked forecaster on fresh data.

In: a dataset and the store. Out: the next closes, and a model for MLflow.
It may import track and the steps before it.
"""
